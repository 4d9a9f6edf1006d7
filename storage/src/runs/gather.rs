//! Copies chosen texts end to end. A call to `memcpy` for each would take longer than most of them do.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::error::ArrowError;

/// As Arrow's `take`.
pub fn take_rows(column: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef, ArrowError> {
    if let Some(texts) = column.as_string_opt::<i32>()
        && texts.null_count() + rows.null_count() == 0
    {
        let ends = texts.value_offsets();
        let span = |row: &u32| ends[*row as usize] as usize..ends[*row as usize + 1] as usize;
        if let Some((offsets, bytes)) = gather(texts.value_data(), rows.values().iter().map(span)) {
            // SAFETY: each value is a whole one of `texts`, and the offsets end where the bytes do.
            return Ok(Arc::new(unsafe {
                StringArray::new_unchecked(offsets, bytes.into(), None)
            }));
        }
    }
    take(column, rows, None)
}

/// These parts of `bytes` with their offsets; `None` if they are too long for those.
pub(crate) fn gather(
    bytes: &[u8],
    parts: impl ExactSizeIterator<Item = Range<usize>> + Clone,
) -> Option<(OffsetBuffer<i32>, Vec<u8>)> {
    let (mut offsets, mut total) = (vec![0; parts.len() + 1], 0);
    for (end, part) in offsets[1..].iter_mut().zip(parts.clone()) {
        total += part.len();
        *end = total as i32;
    }
    i32::try_from(total).ok()?;
    let gathered = match total / parts.len().max(1) {
        ..12 => in_strides::<16>(bytes, parts, total),
        12..28 => in_strides::<32>(bytes, parts, total),
        _ => in_strides::<64>(bytes, parts, total),
    };
    // SAFETY: they start at 0, and are sums of lengths that fit.
    Some((unsafe { OffsetBuffer::new_unchecked(offsets.into()) }, gathered))
}

/// A part of up to `N` bytes is copied as `N`, and the next overwrites the excess.
fn in_strides<const N: usize>(
    bytes: &[u8],
    parts: impl Iterator<Item = Range<usize>>,
    total: usize,
) -> Vec<u8> {
    let (mut gathered, mut end) = (Vec::with_capacity(total + N), 0);
    let room = gathered.spare_capacity_mut();
    for part in parts {
        let length = part.end - part.start;
        match bytes.get(part.start..part.start + N) {
            Some(stride) if length <= N => _ = room[end..end + N].write_copy_of_slice(stride),
            _ => exactly(&bytes[part], &mut room[end..end + length]),
        }
        end += length;
    }
    // SAFETY: the parts were written one after another, up to `end`.
    unsafe { gathered.set_len(end) };
    gathered
}

/// Apart, or the compiler would join both copies into one call.
#[inline(never)]
fn exactly(part: &[u8], room: &mut [std::mem::MaybeUninit<u8>]) {
    room.write_copy_of_slice(part);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_are_taken_as_arrow_takes_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for longest in [0, 3, 20, 40, 70, 300] {
            let text = |_| {
                (0..random.usize(..=longest)).map(|_| random.char('a'..='é')).collect::<String>()
            };
            let all: ArrayRef = Arc::new(StringArray::from_iter_values((0..40).map(text)));
            for count in [0, 1, 200] {
                let rows = UInt32Array::from_iter_values((0..count).map(|_| random.u32(..37)));
                let taken = take_rows(&all.slice(3, 37), &rows).unwrap();
                taken.to_data().validate_full().unwrap();
                assert_eq!(&taken, &take(&all.slice(3, 37), &rows, None).unwrap());
            }
        }
    }
}
