//! Snappy, as `format_description.txt` of google/snappy has it.
//!
//! Beside the usual compressor's streams, skep writes two forms that are far quicker to undo, and that any
//! reader takes: a single literal, and [`records`] of 64-bit integers.

mod elements;
mod records;
#[cfg(test)]
mod tests;

use bytes::Bytes;

use self::records::{Form, Word};
use super::fault::{Fault, Outcome};
use super::varint;

/// No usual compressor writes it, so it marks both forms.
const LITERAL_WITH_FOUR_LENGTH_BYTES: u8 = 63 << 2;
/// So much of a block tells how well it will shrink.
const SAMPLE_BYTES: usize = 8 << 10;

/// `None` for bytes that Snappy can barely shrink, on which it is at its slowest both ways.
/// The block ends in `words` integers of 64 bits.
pub fn compress(block: &[u8], words: usize) -> std::io::Result<Option<Vec<u8>>> {
    let (head, words) = block.split_at(block.len() - 8 * words);
    let (sample, mut encoder) = (middle(block, SAMPLE_BYTES), snap::raw::Encoder::new());
    let mut packed = encoder.compress_vec(sample)?;
    if packed.len() > sample.len() / 4 * 3 {
        return Ok(None);
    } else if sample.len() < block.len() {
        // Records may take an eighth more room.
        packed = match best_form(words.as_chunks().0, packed.len() / 8 * 9) {
            Some(form) => in_records(block, head.len(), form),
            None => encoder.compress_vec(block)?,
        };
    }
    packed.shrink_to_fit();
    Ok(Some(packed))
}

fn middle<T>(all: &[T], count: usize) -> &[T] {
    let rest = &all[all.len().saturating_sub(count) / 2..];
    &rest[..rest.len().min(count)]
}

/// The smallest form, if it brings a sample within `most` bytes.
fn best_form(words: &[Word], most: usize) -> Option<Form> {
    let sample = Some(middle(words, SAMPLE_BYTES / 8)).filter(|it| it.len() * 8 == SAMPLE_BYTES)?;
    let size = |form: Form| {
        let mut out = Vec::new();
        form.put(&mut out, sample);
        (out.len(), form)
    };
    Form::for_sample(sample).map(size).min().filter(|(size, _)| *size <= most).map(|(_, form)| form)
}

/// `block` as one literal, since a Parquet page of the first version cannot be marked as stored.
pub fn literal(block: &[u8]) -> Vec<u8> {
    start(block, block.len())
}

/// The length of `block`, and a literal of its first bytes.
fn start(block: &[u8], first: usize) -> Vec<u8> {
    let mut out = Vec::with_capacity(first + 10);
    varint::put(&mut out, block.len() as u64);
    if let Some(last) = first.checked_sub(1) {
        out.push(LITERAL_WITH_FOUR_LENGTH_BYTES);
        out.extend_from_slice(&(last as u32).to_le_bytes());
        out.extend_from_slice(&block[..first]);
    }
    out
}

/// The first literal holds the `head` bytes that are no words, and the first word.
fn in_records(block: &[u8], head: usize, form: Form) -> Vec<u8> {
    let mut out = start(block, head + 8);
    form.put(&mut out, block[head..].as_chunks().0);
    out
}

/// Takes any stream. A [`literal`] is not copied.
pub fn decompress(stream: Bytes) -> Outcome<Bytes> {
    if stream.is_empty() {
        return Ok(stream);
    }
    let (length, header) = varint::get(&stream)?;
    // At best, three bytes stand for 64.
    if length > (stream.len() - header) as u64 * 22 {
        return Err(Fault::cut_short());
    }
    if let [LITERAL_WITH_FOUR_LENGTH_BYTES, a, b, c, d, rest @ ..] = &stream[header..]
        && let Some((first, records)) =
            rest.split_at_checked(u32::from_le_bytes([*a, *b, *c, *d]) as usize + 1)
    {
        if records.is_empty() && first.len() as u64 == length {
            return Ok(stream.slice_ref(first));
        } else if let Some(block) = records::decode(first, records, length as usize) {
            return Ok(block.into());
        }
    }
    let block = elements::decode(&stream[header..], length as usize);
    Ok(block.ok_or_else(|| Fault::damaged("its Snappy data is corrupt"))?.into())
}
