//! Parquet.

mod chunk;
mod encoding;
mod flat;
mod hybrid;
mod levels;
mod marks;
mod plain;
mod quirks;
mod read;
mod schema;
mod statistics;
mod values;
mod write;

pub use encoding::bit_pack;
pub use read::ParquetFile;
pub use write::ParquetEncoder;

const MAGIC: &[u8] = b"PAR1";
