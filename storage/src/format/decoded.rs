//! From decoded values to Arrow arrays, for Parquet and ORC alike.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, DictionaryArray, Int32Array, PrimitiveArray,
    StringArray, UInt32Array, downcast_primitive_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Int32Type};

use super::fault::{Fault, Outcome};
use super::strings::offsets_and_data;
use crate::runs::take_rows;

/// Short strings are copied this many bytes at a time, and the next one overwrites the excess.
pub const STRIDE: usize = 16;

/// The bytes from `at` on, and zeros past the end.
#[inline]
pub fn word_at<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    #[cold]
    fn padded<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
        std::array::from_fn(|index| bytes.get(at + index).copied().unwrap_or(0))
    }
    let whole = bytes.get(at..at + N).and_then(|word| word.try_into().ok());
    whole.unwrap_or_else(|| padded(bytes, at))
}

pub fn check_size(items: u64) -> Outcome<()> {
    match i32::try_from(items) {
        Ok(_) => Ok(()),
        Err(_) => Err(Fault::damaged("a batch of its rows claims to hold over 2 GiB")),
    }
}

/// Text that is not UTF-8 stays binary, for the declared type to accept or refuse.
pub fn strings(offsets: OffsetBuffer<i32>, bytes: Vec<u8>, text: bool) -> Outcome<ArrayRef> {
    let bytes = Buffer::from_vec(bytes);
    if text && bytes.is_ascii() && offsets[offsets.len() - 1] as usize <= bytes.len() {
        // SAFETY: the offsets lie within the bytes, and ASCII is UTF-8 wherever it is cut.
        return Ok(Arc::new(unsafe { StringArray::new_unchecked(offsets, bytes, None) }));
    }
    let binary = BinaryArray::try_new(offsets, bytes, None)?;
    Ok(match text.then(|| StringArray::try_from_binary(binary.clone())) {
        Some(Ok(text)) => Arc::new(text),
        _ => Arc::new(binary),
    })
}

/// Puts values that have no NULLs into the valid rows of `nulls`.
pub fn spread(values: ArrayRef, nulls: NullBuffer) -> Outcome<ArrayRef> {
    if nulls.null_count() == 0 {
        return Ok(values);
    }
    if let Some(dictionary) = values.as_dictionary_opt::<Int32Type>() {
        let keys = spread_primitive(dictionary.keys(), nulls);
        return Ok(Arc::new(DictionaryArray::try_new(keys, dictionary.values().clone())?));
    }
    let values = values.as_ref();
    Ok(downcast_primitive_array! {
        values => Arc::new(spread_primitive(values, nulls)),
        _ if values.is_empty() => arrow::array::new_null_array(values.data_type(), nulls.len()),
        _ => {
            let places = UInt32Array::from_iter_values(0..values.len() as u32);
            take(values, &spread_primitive(&places, nulls), None)?
        }
    })
}

fn spread_primitive<T: ArrowPrimitiveType>(
    values: &PrimitiveArray<T>,
    nulls: NullBuffer,
) -> PrimitiveArray<T> {
    PrimitiveArray::new(spread_slice(values.values(), &nulls).into(), Some(nulls))
        .with_data_type(values.data_type().clone())
}

/// A NULL row repeats a neighbour's value, which spares a branch that could not be guessed.
fn spread_slice<T: Copy + Default>(values: &[T], nulls: &NullBuffer) -> Vec<T> {
    let Some(last) = values.len().checked_sub(1) else { return vec![T::default(); nulls.len()] };
    let (mut spread, mut next) = (Vec::with_capacity(nulls.len()), 0);
    for mut word in nulls.inner().bit_chunks().iter_padded() {
        let (rows, mut at) = ((nulls.len() - spread.len()).min(64), next);
        next += word.count_ones() as usize;
        spread.extend((0..rows).map(move |_| {
            let value = values[at.min(last)];
            (at, word) = (at + (word & 1) as usize, word >> 1);
            value
        }));
    }
    spread
}

/// Of some rows, the places that the valid ones have among all valid rows, and which they are.
pub fn among_valid(rows: &[u32], nulls: &NullBuffer) -> (Vec<u32>, NullBuffer) {
    let with_start = |start: &mut u32, word: u64| {
        Some((std::mem::replace(start, *start + word.count_ones()), word))
    };
    let words: Vec<_> = nulls.inner().bit_chunks().iter_padded().scan(0, with_start).collect();
    let (mut places, mut count) = (vec![0; rows.len()], 0);
    let valid = BooleanBuffer::collect_bool(rows.len(), |index| {
        let ((start, word), bit) = (words[rows[index] as usize / 64], rows[index] % 64);
        places[count] = start + (word & ((1 << bit) - 1)).count_ones();
        count += (word >> bit & 1) as usize;
        word >> bit & 1 == 1
    });
    places.truncate(count);
    (places, valid.into())
}

fn check_ids(ids: &[u32], entries: usize) -> Outcome<()> {
    match ids.iter().copied().max() {
        Some(id) if id as usize >= entries => {
            Err(Fault::damaged("a value is not in its dictionary"))
        }
        _ => Ok(()),
    }
}

/// The dictionary of a column chunk or stripe.
pub struct Lookup {
    entries: ArrayRef,
    kept: bool,
    pub widest: usize,
    /// Each entry's bytes and length, if all are short and they are to be copied out.
    short: Vec<([u8; STRIDE], u8)>,
}

impl Lookup {
    /// With `keep`, text is handed on as keys into the entries.
    pub fn new(entries: ArrayRef, keep: bool) -> Self {
        let kept = keep && entries.as_string_opt::<i32>().is_some();
        let widest = crate::runs::widest_value(&entries);
        if !matches!(entries.data_type(), DataType::Utf8 | DataType::Binary) {
            return Self { entries, kept, widest, short: Vec::new() };
        }
        let (offsets, bytes) = offsets_and_data(&entries);
        let padded = |ends: &[i32]| {
            let (entry, mut padded) = (&bytes[ends[0] as usize..ends[1] as usize], [0; STRIDE]);
            padded.get_mut(..entry.len()).filter(|_| !kept)?.copy_from_slice(entry);
            Some((padded, entry.len() as u8))
        };
        let short = offsets.windows(2).map(padded).collect::<Option<_>>().unwrap_or_default();
        Self { entries, kept, widest, short }
    }

    /// The ids are those of the valid rows.
    pub fn look_up_among(&self, ids: Vec<u32>, nulls: Option<NullBuffer>) -> Outcome<ArrayRef> {
        let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else {
            return self.look_up(ids);
        };
        if ids.is_empty() || !(self.kept || self.entries.data_type().is_primitive()) {
            return spread(self.look_up(ids)?, nulls);
        }
        // Ids are narrower than most values, and so cheaper to spread.
        let values = self.look_up(spread_slice(&ids, &nulls))?;
        Ok(arrow::compute::nullif(&values, &arrow::array::BooleanArray::new(!nulls.inner(), None))?)
    }

    pub fn look_up(&self, ids: Vec<u32>) -> Outcome<ArrayRef> {
        check_ids(&ids, self.entries.len())?;
        if self.kept {
            let keys = Int32Array::new(Buffer::from_vec(ids).into(), None);
            // SAFETY: every key was just checked to be an entry's.
            return Ok(Arc::new(unsafe {
                DictionaryArray::new_unchecked(keys, self.entries.clone())
            }));
        }
        if self.short.is_empty() {
            return Ok(take_rows(&self.entries, &ids.into())?);
        }
        check_size((ids.len() * STRIDE) as u64)?;
        let (mut bytes, mut end) = (vec![0; ids.len() * STRIDE], 0);
        let mut offsets = vec![0; ids.len() + 1];
        for (offset, &id) in offsets[1..].iter_mut().zip(&ids) {
            let (entry, length) = &self.short[id as usize];
            bytes[end..end + STRIDE].copy_from_slice(entry);
            end += usize::from(*length);
            *offset = end as i32;
        }
        bytes.truncate(end);
        bytes.shrink_to_fit();
        let text = self.entries.as_string_opt::<i32>().is_some();
        strings(OffsetBuffer::new(offsets.into()), bytes, text)
    }
}

/// One array of several, which keeps a dictionary only if they all share it.
pub fn join(mut parts: Vec<ArrayRef>) -> Outcome<ArrayRef> {
    if parts.len() == 1 {
        return Ok(parts.remove(0));
    }
    let shared = parts.first().and_then(|first| first.as_dictionary_opt::<Int32Type>());
    let keys = shared.and_then(|shared| {
        let keys = parts.iter().map(|part| {
            let part = part.as_dictionary_opt::<Int32Type>()?;
            Some(part.keys() as &dyn Array).filter(|_| Arc::ptr_eq(part.values(), shared.values()))
        });
        Some((keys.collect::<Option<Vec<_>>>()?, shared.values()))
    });
    if let Some((keys, entries)) = keys {
        let keys = arrow::compute::concat(&keys)?.as_primitive::<Int32Type>().clone();
        return Ok(Arc::new(DictionaryArray::try_new(keys, entries.clone())?));
    }
    for part in &mut parts {
        if let Some(dictionary) = part.as_dictionary_opt::<Int32Type>() {
            *part = take(dictionary.values(), dictionary.keys(), None)?;
        }
    }
    Ok(arrow::compute::concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}
