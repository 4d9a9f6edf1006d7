//! Batches set aside on disk.

use std::fs::File;
use std::io::IoSlice;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamEncoder;

use super::narrow::{narrowed, widened};
use crate::{Error, Resources, Result, positioned};

/// A nameless file of blocks, so that one descriptor serves any number of threads and runs, and
/// nothing is left behind however the process ends.
pub(super) struct SpillFile {
    file: File,
    end: AtomicU64,
    directory: String,
    first_schema: OnceLock<SchemaRef>,
}

/// Where one batch lies, as an Arrow stream of its own.
#[derive(Clone)]
pub(super) struct Block {
    offset: u64,
    length: usize,
    schema: SchemaRef,
}

impl SpillFile {
    pub fn create(resources: &Resources) -> Result<Self> {
        let directory = resources.spill_directory()?.display().to_string();
        let file = resources.spill_file()?;
        Ok(Self { file, end: AtomicU64::new(0), directory, first_schema: OnceLock::new() })
    }

    pub fn write(&self, batch: &RecordBatch) -> Result<Block> {
        let narrow = narrowed(batch)?;
        let mut encoder = StreamEncoder::try_new(narrow.schema_ref())?;
        let mut parts = encoder.encode(&narrow)?;
        parts.extend(encoder.finish()?);
        let length = parts.iter().map(Buffer::len).sum();
        let offset = self.end.fetch_add(length as u64, Ordering::Relaxed);
        let mut parts: Vec<_> = parts.iter().map(|part| IoSlice::new(part)).collect();
        positioned::write(&self.file, offset, &mut parts)
            .map_err(Error::io("spill to", &self.directory))?;
        Ok(Block { offset, length, schema: self.shared(batch.schema_ref()) })
    }

    pub fn read(&self, block: &Block) -> Result<RecordBatch> {
        let bytes = positioned::read(&self.file, block.offset, block.length)
            .map_err(Error::io("read back the spill in", &self.directory))?;
        let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(bytes))?;
        let batch =
            batch.ok_or_else(|| ArrowError::IpcError("a spilled block holds no rows".into()))?;
        Ok(widened(&batch, &block.schema)?)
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
        self.blocks.push(self.file.write(batch)?);
        Ok(())
    }

    /// Ends the current run and starts the next.
    pub fn finish_run(&mut self) -> Run {
        Run { file: Arc::clone(&self.file), blocks: std::mem::take(&mut self.blocks).into_iter() }
    }
}

/// Spilled batches, read back one at a time. The disk space is freed with the file's last run.
#[derive(Clone)]
pub struct Run {
    file: Arc<SpillFile>,
    blocks: std::vec::IntoIter<Block>,
}

impl Iterator for Run {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.blocks.next().map(|block| self.file.read(&block))
    }
}
