//! JSON that lists every file of a commit. It is streamed into its row, as bound text is held three times.

use std::io::{self, BufWriter, Write};

use rusqlite::blob::ZeroBlob;
use serde::Serialize;

use super::Rows;
use crate::Result;

/// What to insert in the value's place.
pub(crate) fn room_for(value: &impl Serialize) -> Result<ZeroBlob> {
    let mut length = Length(0);
    serde_json::to_writer(&mut length, value)?;
    Ok(ZeroBlob(length.0))
}

impl Rows<'_> {
    /// Of the row that was inserted last.
    pub fn fill_room(&self, table: &str, column: &str, value: &impl Serialize) -> Result<()> {
        let row = self.sql.last_insert_rowid();
        let mut room = BufWriter::new(self.sql.blob_open("main", table, column, row, false)?);
        serde_json::to_writer(&mut room, value)?;
        let room = room.into_inner().map_err(|error| serde_json::Error::io(error.into_error()))?;
        Ok(room.close()?)
    }
}

struct Length(u64);

impl Write for Length {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
