//! Telling a file's format from its first bytes.

use skep_layout::{Format, TextOptions};

use crate::{Result, Source};

const LONGEST_MARK: u64 = 16;

/// The format that the file's first bytes announce. Whatever announces none may be text.
pub fn sniff(source: &Source) -> Result<Format> {
    let head = source.read_range(0..source.len().min(LONGEST_MARK))?;
    let unsupported = |name: &str| Format::Unsupported(name.to_owned());
    Ok(match &head[..] {
        [b'P', b'A', b'R', b'1', ..] if !is_prose(source)? => Format::Parquet,
        [b'P', b'A', b'R', b'E', ..] if !is_prose(source)? => Format::Parquet,
        [b'O', b'R', b'C', ..] if !is_prose(source)? => Format::Orc,
        [b'R', b'C', b'F', 1, ..] if !is_prose(source)? => unsupported("RCFILE"),
        [b'S', b'E', b'Q', 4..=6, ..] if !is_prose(source)? => unsupported("SEQUENCEFILE"),
        [b'O', b'b', b'j', 1, ..] if !is_prose(source)? => Format::Avro,
        _ => Format::Text(TextOptions::default()),
    })
}

/// A line of text may well start with "ORC". The binary formats soon have a zero byte or one that
/// is not UTF-8.
fn is_prose(source: &Source) -> Result<bool> {
    let start = source.read_range(0..source.len().min(4096))?;
    let broken = str::from_utf8(&start).is_err_and(|error| error.error_len().is_some());
    Ok(!broken && !start.contains(&0))
}
