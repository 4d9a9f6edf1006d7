//! Open files, kept between the passes over a wide table: each footer describes every column.

use std::collections::HashMap;

use parking_lot::Mutex;
use skep_storage::Location;
use skep_storage::format::FileReader;
use skep_table::{DataFile, TableReader};

use crate::Result;

/// About what a parsed footer takes for one column in its schema, and again in each row group.
const BYTES_PER_COLUMN: usize = 640;
/// The end of an object in S3 is kept with it.
const BYTES_PER_FILE: usize = 512 << 10;
/// Each holds a file descriptor.
const MOST_FILES: usize = 64;

pub(super) struct Footers {
    columns: usize,
    /// With the bytes that are left for more.
    kept: Mutex<(HashMap<Location, FileReader>, usize)>,
}

impl Footers {
    pub fn new(bytes: usize, columns: usize) -> Self {
        Self { columns, kept: Mutex::new((HashMap::new(), bytes)) }
    }

    pub fn open(&self, reader: &TableReader, file: &DataFile) -> Result<FileReader> {
        if let Some(opened) = self.kept.lock().0.get(&file.location) {
            return Ok(opened.clone());
        }
        let opened = reader.open(file)?;
        let bytes = BYTES_PER_FILE + BYTES_PER_COLUMN * self.columns * (1 + opened.blocks().len());
        let (kept, room) = &mut *self.kept.lock();
        if bytes <= *room && kept.len() < MOST_FILES {
            *room -= bytes;
            kept.insert(file.location.clone(), opened.clone());
        }
        Ok(opened)
    }
}
