//! Rows on their way between the nodes of a cluster.
//!
//! A unit packs its rows into one file, part after part, each as compressed Arrow streams. Other
//! units read single parts of many such files. The rows are counted at both ends.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek};
use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::ipc::CompressionType;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_runtime::Resources;

use super::{Scatter, Scattered, batch_bytes, cells_of};
use crate::{Error, Location, Outbox, Result, Sent};

const NAME: &str = "run";

pub struct RunPacker<'a> {
    outbox: Outbox<'a>,
    file: BufWriter<File>,
    parts: Vec<Part>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PackedRun {
    file: Sent,
    parts: Vec<Part>,
}

/// Where a part ends in the file, its rows, and about their bytes in memory.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Part(u64, u64, u64);

/// Neighbouring parts of one run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Extent {
    file: Sent,
    range: Range<u64>,
    pub rows: u64,
}

impl<'a> RunPacker<'a> {
    pub fn new(shared: &Location, resources: &'a Resources) -> Result<Self> {
        let outbox = Outbox::for_attempt(shared, resources)?;
        let file = File::create(outbox.path().join(NAME)).map_err(Error::io("write to", shared))?;
        Ok(Self { outbox, file: BufWriter::with_capacity(256 << 10, file), parts: Vec::new() })
    }

    pub fn add_part<E: From<Error>>(
        &mut self,
        batches: impl Iterator<Item = Result<RecordBatch, E>>,
    ) -> Result<(), E> {
        let (mut rows, mut bytes) = (0, 0);
        let written = batches.process_results(|batches| {
            let batches = batches.filter(|batch| batch.num_rows() > 0);
            for (schema, batches) in &batches.chunk_by(RecordBatch::schema) {
                let options = IpcWriteOptions::default()
                    .try_with_compression(Some(CompressionType::LZ4_FRAME))?;
                let mut stream =
                    StreamWriter::try_new_with_options(&mut self.file, &schema, options)?;
                for batch in batches {
                    (rows, bytes) =
                        (rows + batch.num_rows() as u64, bytes + batch_bytes(&batch) as u64);
                    stream.write(&batch)?;
                }
                stream.finish()?;
            }
            Ok(self.file.stream_position()?)
        })?;
        self.parts.push(Part(
            written.map_err(failure("write to", self.outbox.path().display()))?,
            rows,
            bytes,
        ));
        Ok(())
    }

    pub fn finish(self) -> Result<PackedRun> {
        Ok(PackedRun { file: self.outbox.send(NAME)?, parts: self.parts })
    }
}

impl PackedRun {
    pub fn parts(&self) -> u32 {
        self.parts.len() as u32
    }

    /// The rows of a part, and about their bytes in memory.
    pub fn size(&self, part: u32) -> (u64, u64) {
        let Part(_, rows, bytes) = self.parts[part as usize];
        (rows, bytes)
    }

    /// `None` if they have no rows.
    pub fn extent(&self, parts: Range<u32>) -> Option<Extent> {
        let start_of =
            |part: u32| part.checked_sub(1).map_or(0, |before| self.parts[before as usize].0);
        let rows = parts.clone().map(|part| self.size(part).0).sum();
        (rows > 0).then(|| Extent {
            file: self.file.clone(),
            range: start_of(parts.start)..start_of(parts.end),
            rows,
        })
    }

    /// For each part, its extents in all the runs.
    pub fn by_part(runs: &[Self]) -> Vec<Vec<Extent>> {
        let parts = 0..runs.first().map_or(0, Self::parts);
        parts
            .map(|part| runs.iter().filter_map(|run| run.extent(part..part + 1)).collect())
            .collect()
    }
}

impl Extent {
    pub fn read(&self) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let (Self { file, range, rows }, mut stream, mut received) =
            (self.clone(), None::<StreamReader<_>>, 0);
        let mut next = move || loop {
            let unread = || failure("read", &file.location);
            let reader = match &mut stream {
                Some(reader) => reader,
                None => stream.insert(
                    StreamReader::try_new(
                        BufReader::new(file.open()?.reader_of(range.clone())),
                        None,
                    )
                    .map_err(unread())?,
                ),
            };
            if let Some(batch) = reader.next().transpose().map_err(unread())? {
                received += batch.num_rows() as u64;
                return Ok(Some(batch));
            }
            if reader.get_mut().fill_buf().map_err(Error::io("read", &file.location))?.is_empty() {
                let miscount = || {
                    Error::damaged(
                        &file.location,
                        format!("{rows} rows were sent, and {received} came"),
                    )
                };
                return if received == rows { Ok(None) } else { Err(miscount()) };
            }
            let rest = std::mem::replace(
                reader.get_mut(),
                BufReader::with_capacity(0, file.open()?.reader_of(0..0)),
            );
            *reader = StreamReader::try_new(rest, None).map_err(unread())?;
        };
        std::iter::from_fn(move || next().transpose()).fuse().take_while_inclusive(Result::is_ok)
    }
}

impl Scattered {
    /// A part for each range of cells. The rows keep their cell as a last column.
    pub fn pack(
        &self,
        parts: impl Iterator<Item = Range<u32>>,
        shared: &Location,
        resources: &Resources,
    ) -> Result<PackedRun> {
        let mut packer = RunPacker::new(shared, resources)?;
        for cells in parts {
            resources.check_cancelled()?;
            packer.add_part(joined(self.read(cells)))?;
        }
        packer.finish()
    }

    /// Takes back what [`Self::pack`] gave, spilling past `budget`.
    pub fn unpack(extents: &[Extent], budget: usize, resources: &Resources) -> Result<Self> {
        let mut scatter = None;
        for (sequence, batch) in (0..).zip(extents.iter().flat_map(Extent::read)) {
            resources.check_cancelled()?;
            let mut batch = batch?;
            let cells = cells_of(&batch).to_vec();
            batch.remove_column(batch.num_columns() - 1);
            scatter
                .get_or_insert_with(|| Scatter::new(batch.schema_ref(), budget, resources))
                .add(sequence, &batch, cells)?;
        }
        Ok(scatter
            .unwrap_or_else(|| Scatter::new(&arrow::datatypes::Schema::empty(), 0, resources))
            .finish())
    }
}

/// A cell's rows come a few at a time, and each batch of a stream has a header.
fn joined(
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> impl Iterator<Item = Result<RecordBatch>> {
    batches.batching(|batches| {
        let mut bytes = 0;
        let held = batches.take_while_inclusive(|batch| {
            bytes += batch.as_ref().map_or(0, batch_bytes);
            bytes < 1 << 20
        });
        let join = |held: Vec<RecordBatch>| {
            Ok(held
                .first()
                .map(|first| arrow::compute::concat_batches(first.schema_ref(), &held))
                .transpose()?)
        };
        held.try_collect().and_then(join).transpose()
    })
}

fn failure(
    action: &'static str,
    place: impl std::fmt::Display,
) -> impl FnOnce(ArrowError) -> Error {
    move |cause| match cause {
        ArrowError::IoError(_, cause) => cause.downcast().unwrap_or_else(Error::io(action, place)),
        other => Error::io(action, place)(std::io::Error::other(other)),
    }
}
