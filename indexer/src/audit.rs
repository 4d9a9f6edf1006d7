//! Compares a partition's entries with those that its files would give now.

use arrow::array::{AsArray, RecordBatch};
use arrow::row::{RowConverter, SortField};
use itertools::Itertools;
use skep_layout::order::comparable;
use skep_runtime::{Progress, Resources};
use xxhash_rust::xxh3::xxh3_64;

use crate::coverage::Readers;
use crate::{Coverage, Error, Index, Result};

#[derive(Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// The file of entries cannot be read, for this reason.
    Unreadable(String),
    /// The paths of the files whose entries are not what they should be.
    Files(Vec<String>),
}

/// For each file of a partition, how many entries it has and the sum of their hashes.
type Fingerprints = Vec<(u64, u64)>;

impl Index<'_> {
    /// Only files that are unchanged since they were indexed are compared.
    pub fn audit(
        &self,
        coverage: &Coverage,
        resources: &Resources,
        progress: &Progress,
    ) -> Result<Option<Mismatch>> {
        let (Some(file), Some(_)) = (coverage.file, &coverage.record) else { return Ok(None) };
        // The rules on the table itself tell why it cannot be read.
        let Ok(readers) = Readers::of(self) else { return Ok(None) };
        let stored = readers.open_entries(coverage, file).and_then(|reader| {
            let entries = reader.scan(&self.layout.whole_entries(coverage))?;
            self.fingerprints(coverage, entries.map(|entries| Ok(entries?)), resources)
        });
        let stored = match stored {
            Err(cause) if cause.is_damage() => {
                return Ok(Some(Mismatch::Unreadable(cause.to_string())));
            }
            stored => stored?,
        };

        let partition = coverage.partition;
        let files = partition.files.iter().zip(&coverage.unchanged);
        let files = files.filter_map(|(file, rows)| rows.and(Some(file))).collect_vec();
        let entries = match self.layout.lane(&readers.base, partition, &files, resources, progress)
        {
            // The rules on the table's own files report this.
            Err(cause) if cause.is_damage() => return Ok(None),
            lane => lane?.entries,
        };
        let expected = self.fingerprints(coverage, entries, resources)?;
        let differing = (0..partition.files.len()).filter(|&at| stored[at] != expected[at]);
        let paths = differing.map(|at| partition.path_of(&partition.files[at].name)).collect_vec();
        Ok((!paths.is_empty()).then_some(Mismatch::Files(paths)))
    }

    fn fingerprints(
        &self,
        coverage: &Coverage,
        entries: impl Iterator<Item = Result<RecordBatch>>,
        resources: &Resources,
    ) -> Result<Fingerprints> {
        let schema = self.layout.schema();
        let fields = schema.fields().iter().map(|field| SortField::new(field.data_type().clone()));
        let converter = RowConverter::new(fields.collect())?;
        let mut fingerprints: Fingerprints = vec![(0, 0); coverage.partition.files.len()];
        for entries in entries {
            resources.check_cancelled()?;
            let entries = entries?;
            let columns: Vec<_> = entries.columns().iter().map(comparable).try_collect()?;
            let rows = converter.convert_columns(&columns)?;
            let paths = entries.column(self.layout.keys.len()).as_string::<i32>();
            for (path, row) in paths.iter().zip(&rows) {
                let path = path.unwrap_or_default();
                if let Some(position) = coverage.position_of(path) {
                    let (count, hash) = &mut fingerprints[position];
                    *count += 1;
                    *hash = hash.wrapping_add(xxh3_64(row.as_ref()));
                } else if !coverage.outdated.iter().any(|outdated| outdated == path) {
                    let cause = format!("an entry names {path:?}, which was never indexed");
                    return Err(Error::BadEntry(cause));
                }
            }
        }
        Ok(fingerprints)
    }
}
