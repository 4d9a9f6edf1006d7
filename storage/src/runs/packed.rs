//! The form that rows take while they are set aside: quick to make, and about a third of their size.
//!
//! Numbers and text come first, column by column. An Arrow stream of the other columns follows.
//! Only the process that packed rows reads them, so the form may change freely.

mod numbers;
#[cfg(test)]
mod tests;
mod texts;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::compute::nullif;
use arrow::datatypes::{DataType, SchemaRef};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamEncoder;
use itertools::Itertools;

use super::batch_bytes;
use crate::format::fault::{Fault, Outcome};
use crate::{Location, Result};

/// How the values of one type are packed, and unpacked into so many rows.
struct Packer {
    pack: fn(&mut Vec<u8>, &dyn Array),
    unpack: fn(&mut &[u8], &DataType, usize) -> Outcome<ArrayRef>,
}

impl Packer {
    fn of(data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::Utf8 | DataType::Binary => {
                Some(Self { pack: texts::pack, unpack: texts::unpack })
            }
            other => numbers::packer(other),
        }
    }
}

pub fn pack(batch: &RecordBatch) -> Result<Vec<u8>> {
    let (mut out, mut others) = (Vec::with_capacity(batch_bytes(batch) / 2), Vec::new());
    for (position, column) in batch.columns().iter().enumerate() {
        let Some(packer) = Packer::of(column.data_type()) else {
            others.push(position);
            continue;
        };
        let nulls = column.nulls().filter(|nulls| nulls.null_count() > 0);
        out.push(nulls.is_some().into());
        if let Some(nulls) = nulls {
            out.extend_from_slice(&nulls.inner().sliced()[..column.len().div_ceil(8)]);
        }
        (packer.pack)(&mut out, column);
    }
    if !others.is_empty() {
        let others = batch.project(&others)?;
        let mut encoder = StreamEncoder::try_new(others.schema_ref())?;
        for part in encoder.encode(&others)?.into_iter().chain(encoder.finish()?) {
            out.extend_from_slice(&part);
        }
    }
    Ok(out)
}

/// Undoes [`pack`], given the schema and length of its batch. Damage is blamed on `place`.
pub fn unpack(
    bytes: &[u8],
    schema: &SchemaRef,
    rows: usize,
    place: &Location,
) -> Result<RecordBatch> {
    let columns = columns(bytes, schema, rows).map_err(|fault| fault.reading(place))?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

fn columns(mut bytes: &[u8], schema: &SchemaRef, rows: usize) -> Outcome<Vec<ArrayRef>> {
    let packed = schema.fields().iter().map(|field| column(&mut bytes, field.data_type(), rows));
    let packed: Vec<_> = packed.try_collect()?;
    let others = StreamDecoder::new().decode(&mut Buffer::from(bytes))?;
    let mut others = others.iter().flat_map(RecordBatch::columns).cloned();
    let or_other =
        |column: Option<_>| column.or_else(|| others.next()).ok_or_else(Fault::cut_short);
    packed.into_iter().map(or_other).collect()
}

/// `None` for a column that is in the Arrow stream.
fn column(bytes: &mut &[u8], data_type: &DataType, rows: usize) -> Outcome<Option<ArrayRef>> {
    let Some(packer) = Packer::of(data_type) else { return Ok(None) };
    let has_nulls = take(bytes, 1)? != [0];
    let valid = has_nulls.then(|| take(bytes, rows.div_ceil(8))).transpose()?;
    let values = (packer.unpack)(bytes, data_type, rows)?;
    let Some(valid) = valid else { return Ok(Some(values)) };
    let is_null = BooleanArray::new(!&BooleanBuffer::new(valid.into(), 0, rows), None);
    Ok(Some(nullif(&values, &is_null)?))
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Outcome<&'a [u8]> {
    bytes.split_off(..count).ok_or_else(Fault::cut_short)
}
