//! What a Parquet file says of its row groups and pages.

use std::ops::Range;

use arrow::datatypes::{DataType, TimeUnit};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::page_index::column_index::ColumnIndexMetaData as ColumnIndex;
use parquet::file::statistics::Statistics;

use crate::format::prune::{ColumnStats, Extremes, Scalar};

pub fn of_chunk(chunk: &ColumnChunkMetaData, stored: &DataType) -> ColumnStats {
    let Some(statistics) = chunk.statistics() else { return ColumnStats::UNKNOWN };
    let extremes = match statistics {
        Statistics::Boolean(ends) => integers(ends.min_opt(), ends.max_opt(), stored),
        Statistics::Int32(ends) => integers(ends.min_opt(), ends.max_opt(), stored),
        Statistics::Int64(ends) => integers(ends.min_opt(), ends.max_opt(), stored),
        Statistics::Float(ends) => floats(ends.min_opt(), ends.max_opt()),
        Statistics::Double(ends) => floats(ends.min_opt(), ends.max_opt()),
        // The older pair of fields was found by comparing signed bytes.
        Statistics::ByteArray(_) | Statistics::FixedLenByteArray(_)
            if !statistics.is_min_max_deprecated() =>
        {
            strings(statistics.min_bytes_opt(), statistics.max_bytes_opt(), stored)
        }
        _ => None,
    };
    let nulls = statistics.null_count_opt();
    let has_values = nulls != Some(chunk.num_values() as u64);
    ColumnStats { extremes, has_nulls: nulls != Some(0), has_values, nulls }
}

/// The rows and the summary of each page, if the file has a page index.
pub fn of_pages<'a>(
    metadata: &'a ParquetMetaData,
    block: usize,
    leaf: usize,
    stored: &'a DataType,
) -> Option<impl Iterator<Item = (Range<u64>, ColumnStats)> + 'a> {
    let index = metadata.column_index()?.get(block)?.get(leaf)?;
    let places = metadata.offset_index()?.get(block)?.get(leaf)?.page_locations();
    let whole = places.first()?.first_row_index == 0
        && places.is_sorted_by_key(|place| place.first_row_index);
    if !whole || matches!(index, ColumnIndex::NONE) || index.num_pages() != places.len() as u64 {
        return None;
    }
    let rows = metadata.row_group(block).num_rows() as u64;
    let start = move |page: usize| places.get(page).map_or(rows, |at| at.first_row_index as u64);
    Some((0..places.len()).map(move |page| {
        let extremes = match index {
            ColumnIndex::BOOLEAN(ends) => {
                integers(ends.min_value(page), ends.max_value(page), stored)
            }
            ColumnIndex::INT32(ends) => {
                integers(ends.min_value(page), ends.max_value(page), stored)
            }
            ColumnIndex::INT64(ends) => {
                integers(ends.min_value(page), ends.max_value(page), stored)
            }
            ColumnIndex::FLOAT(ends) => floats(ends.min_value(page), ends.max_value(page)),
            ColumnIndex::DOUBLE(ends) => floats(ends.min_value(page), ends.max_value(page)),
            ColumnIndex::BYTE_ARRAY(ends) | ColumnIndex::FIXED_LEN_BYTE_ARRAY(ends) => {
                strings(ends.min_value(page), ends.max_value(page), stored)
            }
            _ => None,
        };
        let (has_nulls, has_values) =
            (index.null_count(page) != Some(0), !index.is_null_page(page));
        let nulls = index.null_count(page).and_then(|nulls| nulls.try_into().ok());
        (start(page)..start(page + 1), ColumnStats { extremes, has_nulls, has_values, nulls })
    }))
}

fn integers<T>(min: Option<&T>, max: Option<&T>, stored: &DataType) -> Option<Extremes>
where
    T: Copy + Into<i128>,
{
    let (min, max): (i128, i128) = ((*min?).into(), (*max?).into());
    let DataType::Timestamp(unit, _) = stored else { return Some(Extremes::integers(min, max)) };
    let nanos = match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    };
    Some(Extremes::integers(min * nanos, max * nanos))
}

fn floats<T: Copy + Into<f64>>(min: Option<&T>, max: Option<&T>) -> Option<Extremes> {
    Some(Extremes { min: Scalar::Float((*min?).into()), max: Scalar::Float((*max?).into()) })
}

fn strings(min: Option<&[u8]>, max: Option<&[u8]>, stored: &DataType) -> Option<Extremes> {
    match stored {
        DataType::Utf8 | DataType::Binary => Some(Extremes::bytes((min?, max?))),
        DataType::Decimal128(..) => Some(Extremes::integers(big_endian(min?)?, big_endian(max?)?)),
        _ => None,
    }
}

fn big_endian(bytes: &[u8]) -> Option<i128> {
    let (&first, rest) = bytes.split_first().filter(|_| bytes.len() <= 16)?;
    Some(rest.iter().fold((first as i8).into(), |value, &byte| value << 8 | i128::from(byte)))
}
