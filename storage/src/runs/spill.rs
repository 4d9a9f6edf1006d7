//! Batches set aside, packed: on disk, or in memory that is kept for them.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use skep_runtime::Resources;

use super::packed::{pack, unpack};
use crate::{Error, Location, Result, positioned};

/// A nameless file of blocks, so that one descriptor serves any number of threads and runs, and
/// nothing is left behind however the process ends.
pub(super) struct SpillFile {
    file: File,
    end: AtomicU64,
    directory: Location,
    first_schema: OnceLock<SchemaRef>,
}

/// One packed batch.
#[derive(Clone)]
pub(super) struct Block {
    place: Place,
    rows: usize,
    schema: SchemaRef,
}

#[derive(Clone)]
enum Place {
    Memory(Arc<[u8]>),
    Disk { offset: u64, length: usize },
}

/// The bytes of memory that are left for blocks to stay in.
#[derive(Default)]
pub(super) struct Room(AtomicUsize);

impl Room {
    pub fn new(bytes: usize) -> Self {
        Self(bytes.into())
    }

    fn take(&self, bytes: usize) -> bool {
        let less = |left: usize| left.checked_sub(bytes);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less).is_ok()
    }
}

impl SpillFile {
    pub fn create(resources: &Resources) -> Result<Self> {
        let directory = Location::local(resources.spill_directory()?);
        let file = resources.spill_file()?;
        Ok(Self { file, end: AtomicU64::new(0), directory, first_schema: OnceLock::new() })
    }

    /// The block goes to the file only if it does not fit in `room`.
    pub fn write(&self, batch: &RecordBatch, room: &Room) -> Result<Block> {
        let bytes = pack(batch)?;
        let place = if room.take(bytes.len()) {
            Place::Memory(bytes.into())
        } else {
            let offset = self.end.fetch_add(bytes.len() as u64, Ordering::Relaxed);
            let written = self.file.write_all_at(&bytes, offset);
            written.map_err(Error::io("spill to", &self.directory))?;
            Place::Disk { offset, length: bytes.len() }
        };
        Ok(Block { place, rows: batch.num_rows(), schema: self.shared(batch.schema_ref()) })
    }

    pub fn read(&self, Block { place, rows, schema }: &Block) -> Result<RecordBatch> {
        let unpack = |bytes: &[u8]| unpack(bytes, schema, *rows, &self.directory);
        match place {
            Place::Memory(bytes) => unpack(bytes),
            Place::Disk { offset, length } => {
                let bytes = positioned::read(&self.file, *offset, *length);
                unpack(&bytes.map_err(Error::io("read back the spill in", &self.directory))?)
            }
        }
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.end.load(Ordering::Relaxed) == 0
    }

    /// Closing a large file can wait seconds for the disk to free it, so another thread does that.
    pub fn close_aside(self) {
        const LARGE: u64 = 64 << 20;
        if self.end.load(Ordering::Relaxed) >= LARGE {
            std::thread::Builder::new().spawn(move || drop(self)).ok();
        }
    }

    /// Blocks are many, so they do not each keep a schema of their own.
    fn shared(&self, schema: &SchemaRef) -> SchemaRef {
        let first = self.first_schema.get_or_init(|| Arc::clone(schema));
        Arc::clone(if first == schema { first } else { schema })
    }
}

/// Writes runs, one after another, to one spill file.
pub struct RunWriter {
    file: Arc<SpillFile>,
    blocks: Vec<Block>,
}

impl RunWriter {
    pub fn new(resources: &Resources) -> Result<Self> {
        Ok(Self { file: Arc::new(SpillFile::create(resources)?), blocks: Vec::new() })
    }

    /// Adds `batch` to the current run, which will give it back as it is.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.blocks.push(self.file.write(batch, &Room::default())?);
        Ok(())
    }

    /// Ends the current run and starts the next.
    pub fn finish_run(&mut self) -> SpilledRun {
        SpilledRun {
            file: Arc::clone(&self.file),
            blocks: std::mem::take(&mut self.blocks).into_iter(),
        }
    }
}

/// Spilled batches, read back one at a time. The disk space is freed with the file's last run.
#[derive(Clone)]
pub struct SpilledRun {
    file: Arc<SpillFile>,
    blocks: std::vec::IntoIter<Block>,
}

impl Iterator for SpilledRun {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.blocks.next().map(|block| self.file.read(&block))
    }
}
