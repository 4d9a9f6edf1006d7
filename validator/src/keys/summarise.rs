//! The unit that makes summaries.

use serde::{Deserialize, Serialize};
use skep_keystore::{Listed, SegmentBuilder};
use skep_runtime::{Resources, Unit};
use skep_storage::{Location, Outbox};
use skep_table::DataFile;

use super::reader::KeyReader;
use crate::trouble::{Attempt, attempt};
use crate::{Error, Result};

/// Reads the keys of some files and writes their hashes as one segment.
#[derive(Serialize, Deserialize)]
pub struct SummariseUnit {
    pub(super) reader: KeyReader,
    /// Each with its id.
    pub(super) files: Vec<(u64, DataFile)>,
    pub(super) directory: Location,
}

#[derive(Serialize, Deserialize)]
pub struct Summarised {
    pub(super) segment: Location,
    pub(super) attempts: Vec<Attempt<Listed>>,
    /// The size of the data files.
    pub(super) bytes: u64,
}

impl Unit for SummariseUnit {
    const KIND: &'static str = "key-summary";
    type Output = Summarised;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Summarised> {
        let outbox = Outbox::new(&self.directory, resources)?;
        let mut segment = SegmentBuilder::create(outbox.path(), resources.memory_per_thread())?;
        let spanned = self.reader.first_stored_integer();
        let mut attempts = Vec::new();
        for (id, file) in &self.files {
            let push = |first_row, keys: &_| {
                Ok(segment.push(first_row, keys, self.reader.comparable(keys), spanned)?)
            };
            let read = attempt(&file.location, self.reader.read_stored(file, resources, push))?;
            let listed = segment.end_file(read.as_ref().ok().map(|rows| (*id, *rows)))?;
            attempts.push(read.map(|_| listed));
        }
        let bytes = self.files.iter().map(|(_, file)| file.stamp.size).sum();
        Ok(Summarised { segment: outbox.send(segment.finish()?.name())?.location, attempts, bytes })
    }
}
