//! The batches between a query and its readers.
//!
//! A running query holds its tables' read locks, so it must not wait long for a reader: the same
//! program may be about to write. Past a bound in memory it waits a moment, and then spills.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use parking_lot::{Condvar, Mutex};
use skep_engine::{Error, Resources, Result, Sink};

use crate::job::TICK;

/// A result that is no larger can be read any number of times.
const HELD_BYTES: usize = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(1);

/// What a wait of one tick found, if anything.
pub type Step<T> = Option<Result<T, Arc<Error>>>;

pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    resources: Resources,
}

#[derive(Default)]
struct State {
    schema: Option<SchemaRef>,
    slots: Vec<Slot>,
    held_bytes: usize,
    /// How many batches the foremost reader has taken, and how many of those were let go.
    taken: usize,
    released: usize,
    spill: Option<File>,
    end: Option<Result<(), Arc<Error>>>,
}

enum Slot {
    Held(RecordBatch),
    /// At this offset.
    Spilled(u64),
    Gone,
}

impl Queue {
    pub fn new(resources: Resources) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), resources }
    }

    pub fn close(&self, outcome: Result<()>) {
        self.state.lock().end = Some(outcome.map_err(Arc::new));
        self.changed.notify_all();
    }

    pub fn schema(&self) -> Step<SchemaRef> {
        self.poll(|state| match &state.end {
            Some(Err(error)) => Some(Err(error.clone())),
            _ => state.schema.clone().map(Ok),
        })
    }

    /// No batch lies past the end.
    pub fn batch_at(&self, position: usize) -> Step<Option<RecordBatch>> {
        let step = self.poll(|state| {
            let batch = match state.slots.get(position) {
                None => return state.end.clone().map(|end| end.map(|()| None)),
                Some(Slot::Held(batch)) => Ok(batch.clone()),
                Some(&Slot::Spilled(offset)) => state.read_back(offset).map_err(Error::from),
                Some(Slot::Gone) => Err(Error::Invalid(
                    "this result is too large to be read twice; run the query again".to_owned(),
                )),
            };
            state.taken = state.taken.max(position + 1);
            Some(batch.map(Some).map_err(Arc::new))
        });
        self.changed.notify_all();
        step
    }

    fn poll<T>(&self, look: impl Fn(&mut State) -> Step<T>) -> Step<T> {
        let mut state = self.state.lock();
        look(&mut state).or_else(|| {
            self.changed.wait_for(&mut state, TICK);
            look(&mut state)
        })
    }
}

impl State {
    /// Lets go of batches that have been read, until there is room.
    fn make_room(&mut self, bound: usize) -> bool {
        while self.held_bytes > bound && self.released < self.taken {
            if let Slot::Held(batch) = &self.slots[self.released] {
                self.held_bytes -= batch.get_array_memory_size();
                self.slots[self.released] = Slot::Gone;
            }
            self.released += 1;
        }
        self.held_bytes <= bound
    }

    fn read_back(&self, offset: u64) -> Result<RecordBatch, ArrowError> {
        let lost = || ArrowError::IpcError("a spilled batch is missing".to_owned());
        let mut file = self.spill.as_ref().ok_or_else(lost)?;
        file.seek(SeekFrom::Start(offset))?;
        StreamReader::try_new_buffered(file, None)?.next().ok_or_else(lost)?
    }
}

fn append(mut file: &File, batch: &RecordBatch) -> Result<u64, ArrowError> {
    let offset = file.seek(SeekFrom::End(0))?;
    let mut writer = StreamWriter::try_new_buffered(file, batch.schema_ref())?;
    writer.write(batch)?;
    writer.finish()?;
    writer.flush().map(|()| offset)
}

impl Sink for &Queue {
    fn begin(&mut self, schema: &SchemaRef) -> Result<()> {
        self.state.lock().schema = Some(schema.clone());
        self.changed.notify_all();
        Ok(())
    }

    fn batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let (mut state, bound) = (self.state.lock(), HELD_BYTES.min(self.resources.memory() / 8));
        let deadline = Instant::now() + PATIENCE;
        while !state.make_room(bound) && state.spill.is_none() {
            self.resources.check_cancelled()?;
            self.changed.wait_for(&mut state, TICK);
            if Instant::now() > deadline {
                state.spill = Some(self.resources.spill_file()?);
            }
        }
        let slot = match state.spill.as_ref().filter(|_| state.held_bytes > bound) {
            Some(file) => Slot::Spilled(append(file, batch)?),
            None => {
                state.held_bytes += batch.get_array_memory_size();
                Slot::Held(batch.clone())
            }
        };
        state.slots.push(slot);
        self.changed.notify_all();
        Ok(())
    }
}
