//! ORC.
//!
//! `orc-rust` supplies the footers' messages and the rarer codecs, and is what the tests compare
//! with. Its writer has no decimals, and its reader holds whole stripes in memory and misreads
//! times before 1970, so the streams are encoded and decoded here.

mod read;
mod write;

pub use read::OrcFile;
pub use write::OrcEncoder;

const MAGIC: &str = "ORC";
const SOFTWARE: &str = "skep";

/// Timestamps count seconds from 2015-01-01.
const EPOCH: i64 = 1_420_070_400;

/// The bit widths that the five-bit codes of run-length encoding 2 stand for.
const WIDTHS: [u32; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28,
    30, 32, 40, 48, 56, 64,
];

/// The code of the narrowest width that holds `bits`.
fn width_code(bits: u32) -> usize {
    WIDTHS.partition_point(|&width| width < bits)
}

/// Java's writer found the seconds by dividing milliseconds toward zero, so such a time is stored
/// a second late, and every reader takes that second off again.
fn is_stored_late(seconds: i64, nanos: i64) -> bool {
    seconds < 0 && nanos > 999_999
}
