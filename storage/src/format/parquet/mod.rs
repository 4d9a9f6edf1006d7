//! Parquet.

mod chunk;
mod encoding;
mod flat;
mod hybrid;
mod levels;
mod plain;
mod read;
mod schema;
mod statistics;
mod values;
mod write;

pub use encoding::bit_pack;
pub use read::ParquetFile;
pub use write::ParquetEncoder;

const MAGIC: &[u8] = b"PAR1";
/// How the footer of a file that skep wrote starts to name its writer.
const WRITER: &str = "skep version ";
