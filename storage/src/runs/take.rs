//! Picks rows of a column in a new order.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::error::ArrowError;

/// Short text is copied this many bytes at a time, and the next value overwrites the excess.
const STRIDE: usize = 16;

/// Every row of `column` once, in the order of `rows`.
pub(super) fn permute(column: &dyn Array, rows: &UInt32Array) -> Result<ArrayRef, ArrowError> {
    match column.as_string_opt::<i32>().filter(|text| text.null_count() == 0) {
        Some(text) => Ok(Arc::new(permute_text(text, rows.values()))),
        None => arrow::compute::take(column, rows, None),
    }
}

/// Arrow's `take` calls `memcpy` for each value, which costs more than a short one's bytes.
fn permute_text(text: &StringArray, rows: &[u32]) -> StringArray {
    let (starts, source) = (text.value_offsets(), text.value_data());
    let total = (starts[text.len()] - starts[0]) as usize;
    let (mut bytes, mut offsets, mut end) = (vec![0; total + STRIDE], vec![0; rows.len() + 1], 0);
    for (offset, &row) in offsets[1..].iter_mut().zip(rows) {
        let start = starts[row as usize] as usize;
        let length = starts[row as usize + 1] as usize - start;
        match source.get(start..start + STRIDE) {
            Some(wide) if length <= STRIDE => bytes[end..end + STRIDE].copy_from_slice(wide),
            _ => bytes[end..end + length].copy_from_slice(&source[start..start + length]),
        }
        end += length;
        *offset = end as i32;
    }
    bytes.truncate(end);
    // SAFETY: the offsets rise from 0 to the end, and each value is a whole value of `text`.
    unsafe {
        StringArray::new_unchecked(OffsetBuffer::new_unchecked(offsets.into()), bytes.into(), None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_permuted_as_arrow_does_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let values = (0..300).map(|_| ["a", "é"][random.usize(..2)].repeat(random.usize(..20)));
        let all = StringArray::from_iter_values(values);
        for text in [all.slice(0, 0), all.slice(7, 200), all] {
            let mut rows = Vec::from_iter(0..text.len() as u32);
            random.shuffle(&mut rows);
            let rows = UInt32Array::from(rows);
            let plain = arrow::compute::take(&text, &rows, None).unwrap();
            assert_eq!(&permute(&text, &rows).unwrap(), &plain);
        }
    }
}
