//! Tables with a row on each line: the text of Hive's `LazySimpleSerDe`, CSV and JSON.

mod codec;
mod csv;
mod json;
mod lines;
mod parse;
mod read;
mod spelling;
mod write;

pub use read::TextFile;
use skep_layout::TextOptions;
pub use write::TextEncoder;

use super::fault::{Fault, Outcome};

/// The byte that divides values at each level of nesting. A map takes two levels.
fn separator(options: &TextOptions, level: usize) -> Outcome<u8> {
    const DEEPER: [u8; 21] =
        [4, 5, 6, 7, 8, 11, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 28, 29];
    let declared =
        [options.field_delimiter, options.collection_delimiter, options.map_key_delimiter];
    (declared.into_iter().chain(DEEPER).nth(level))
        .ok_or_else(|| Fault::Refused("Hive's text format cannot nest values so deep".into()))
}
