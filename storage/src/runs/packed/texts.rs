//! Text and bytes: by a dictionary where values repeat, and otherwise as lengths and contents.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use itertools::Itertools;

use super::{numbers, take};
use crate::format::decoded::{self, Lookup};
use crate::format::dictionary::Dictionary;
use crate::format::fault::Outcome;
use crate::format::strings::offsets_and_data;
use crate::format::varint;

/// In place of a count of dictionary entries.
const NO_DICTIONARY: u64 = 0;
/// Longer values seldom repeat, and the attempt would copy them.
const LONGEST_CODED: usize = 256;

pub fn pack(out: &mut Vec<u8>, column: &dyn Array) {
    let (offsets, data) = offsets_and_data(column);
    let (start, end) = (offsets[0] as usize, offsets[column.len()] as usize);
    let mut dictionary = Dictionary::new(None);
    if end - start < LONGEST_CODED * column.len()
        && let Some(ids) =
            dictionary.encode_ends(data, start, offsets[1..].iter().map(|&end| end as usize))
    {
        let entries = &dictionary.entries;
        varint::put(out, entries.len() as u64);
        pack_each(out, entries.lengths().map(|length| length as u32), &entries.bytes);
        numbers::pack(out, &ids);
    } else {
        varint::put(out, NO_DICTIONARY);
        let lengths = offsets.windows(2).map(|ends| (ends[1] - ends[0]) as u32);
        pack_each(out, lengths, &data[start..end]);
    }
}

fn pack_each(out: &mut Vec<u8>, lengths: impl Iterator<Item = u32>, contents: &[u8]) {
    numbers::pack(out, &lengths.collect_vec());
    out.extend_from_slice(contents);
}

pub fn unpack(bytes: &mut &[u8], data_type: &DataType, rows: usize) -> Outcome<ArrayRef> {
    let (entries, length) = varint::get(bytes)?;
    take(bytes, length)?;
    if entries == NO_DICTIONARY {
        return unpack_each(bytes, data_type, rows);
    }
    let entries = unpack_each(bytes, data_type, entries.min(rows as u64) as usize)?;
    Lookup::new(entries, false).look_up(numbers::unpack(bytes, rows)?)
}

fn unpack_each(bytes: &mut &[u8], data_type: &DataType, count: usize) -> Outcome<ArrayRef> {
    let lengths = numbers::unpack::<u32>(bytes, count)?;
    let total: u64 = lengths.iter().map(|&length| u64::from(length)).sum();
    decoded::check_size(total)?;
    let contents = take(bytes, total as usize)?.to_vec();
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|&length| length as usize));
    decoded::strings(offsets, contents, *data_type == DataType::Utf8)
}
