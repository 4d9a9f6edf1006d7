//! How much memory rows take.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::DataType;

/// The bytes that a copy of `batch` would take. Unlike Arrow's measures, it leaves out the parts
/// of shared buffers that a slice does not cover.
pub fn batch_bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| array_bytes(column)).sum()
}

fn array_bytes(array: &dyn Array) -> usize {
    let span =
        |offsets: &[i32]| (offsets[0] as usize, (offsets[array.len()] - offsets[0]) as usize);
    let nested = |offsets: &[i32], items: &dyn Array| {
        let (start, count) = span(offsets);
        size_of_val(offsets) + array_bytes(&items.slice(start, count))
    };
    let bytes = |offsets: &[i32]| size_of_val(offsets) + span(offsets).1;
    match array.data_type() {
        DataType::Boolean => array.len().div_ceil(8),
        DataType::Utf8 => bytes(array.as_string::<i32>().value_offsets()),
        DataType::Binary => bytes(array.as_binary::<i32>().value_offsets()),
        DataType::List(_) => {
            nested(array.as_list::<i32>().value_offsets(), array.as_list::<i32>().values())
        }
        DataType::Map(..) => nested(array.as_map().value_offsets(), array.as_map().entries()),
        // Its entries are shared with other batches.
        DataType::Dictionary(..) => {
            let entries = array.as_any_dictionary().values();
            array.len() * (4 + array_bytes(entries).div_ceil(entries.len().max(1)))
        }
        DataType::Struct(_) => {
            array.as_struct().columns().iter().map(|field| array_bytes(field)).sum()
        }
        other => other
            .primitive_width()
            .map_or_else(|| array.get_buffer_memory_size(), |width| width * array.len()),
    }
}

/// The most bytes that one value takes.
pub fn widest_value(array: &dyn Array) -> usize {
    let longest = |offsets: &[i32]| {
        offsets.iter().zip(&offsets[1..]).map(|(start, end)| end - start).max().unwrap_or(0)
            as usize
    };
    match array.data_type() {
        DataType::Utf8 => longest(array.as_string::<i32>().value_offsets()),
        DataType::Binary => longest(array.as_binary::<i32>().value_offsets()),
        DataType::Dictionary(..) => widest_value(array.as_any_dictionary().values()),
        nested if nested.is_nested() => {
            (0..array.len()).map(|row| array_bytes(&array.slice(row, 1))).max().unwrap_or(0)
        }
        other => other.primitive_width().unwrap_or(0),
    }
}

/// Cuts `batch` into slices of about `bytes` each, and of at least one row.
pub fn slices(batch: RecordBatch, bytes: usize) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    let (step, mut start) =
        (rows.div_ceil(batch_bytes(&batch).div_ceil(bytes.max(1)).max(1)).max(1), 0);
    std::iter::from_fn(move || {
        let mut slice = (start < rows).then(|| batch.slice(start, step.min(rows - start)))?;
        // Long values may lie together.
        while slice.num_rows() > 1 && step < rows && batch_bytes(&slice) > 2 * bytes {
            slice = slice.slice(0, slice.num_rows() / 2);
        }
        start += slice.num_rows();
        Some(slice)
    })
}
