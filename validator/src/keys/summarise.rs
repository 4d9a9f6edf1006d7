//! The unit that makes summaries.

use serde::{Deserialize, Serialize};
use skep_keystore::{FilePart, Listed, SegmentBuilder};
use skep_runtime::{Resources, Unit};
use skep_storage::{Location, Outbox};
use skep_table::DataFile;

use super::reader::KeyReader;
use crate::shares::parts_of;
use crate::trouble::{Attempt, attempt};
use crate::{Error, Result};

/// Reads the keys of some files and writes their hashes as one segment.
#[derive(Serialize, Deserialize)]
pub struct SummariseUnit {
    pub(super) reader: KeyReader,
    /// Each with its id.
    pub(super) files: Vec<(u64, DataFile)>,
    pub(super) directory: Location,
    /// The size of the data files of all the units.
    pub(super) all_bytes: u64,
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
        let (mut attempts, mut parts) = (Vec::new(), Vec::new());
        for (id, file) in &self.files {
            let count = parts_of(file.stamp.size, self.all_bytes, resources);
            parts.resize_with(count, FilePart::default);
            let read = resources.run_units(parts.iter_mut().enumerate(), |(at, part)| {
                self.reader.read_stored(file, (at, count), resources, |first_row, keys| {
                    Ok(segment.push(
                        part,
                        first_row,
                        keys,
                        self.reader.comparable(keys),
                        spanned,
                    )?)
                })
            });
            let read = attempt(&file.location, read.map(|rows| rows.into_iter().sum()))?;
            let listed =
                segment.end_file(&mut parts, read.as_ref().ok().map(|rows| (*id, *rows)))?;
            attempts.push(read.map(|_| listed));
        }
        let bytes = self.files.iter().map(|(_, file)| file.stamp.size).sum();
        Ok(Summarised { segment: outbox.send(segment.finish()?.name())?.location, attempts, bytes })
    }
}
