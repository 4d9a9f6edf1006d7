//! One test on the keys of one index.

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter;
use arrow::datatypes::{Int64Type, UInt64Type};
use itertools::Itertools;
use skep_layout::IndexKind;
use skep_metastore::Partition;
use skep_runtime::Resources;
use skep_storage::format::{ColumnPredicate, FileReader, RowSet, Scan};

use super::{FileRows, Matches, Probed};
use crate::coverage::Readers;
use crate::ewah::Ewah;
use crate::{BUCKET_NAME, Coverage, Error, Index, Result};

/// Decoding an entry or a row number costs several times what scanning a row does, so a lookup
/// gives up once it has read one for every this many rows.
const ROWS_PER_ITEM: u64 = 16;
/// So few items take no time to speak of, whatever the size of the partition.
const LEAST_BUDGET: u64 = 4096;

/// Says which of a batch of keys meet a test, in a given partition. `None` if it fails on them.
type Test<'a> = Box<dyn Fn(&RecordBatch, &Partition) -> Option<BooleanArray> + Sync + 'a>;

pub struct Lookup<'a> {
    pub index: &'a Index<'a>,
    /// Met by every key that passes `test`; they spare reading most entries.
    pub bounds: Vec<ColumnPredicate>,
    pub test: Test<'a>,
}

/// Why an index did not speak for some files of a partition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Miss {
    /// This many files are new or changed.
    Stale(usize),
    Damaged(String),
    /// Reading the entries would cost more than the scan that they spare.
    TooCostly,
}

impl Miss {
    /// Why the entries do not cover every file of their partition, if they do not.
    pub fn of(coverage: &Coverage) -> Option<Self> {
        match (coverage.damage, coverage.uncovered().count()) {
            (Some(damage), _) => Some(Self::Damaged(damage.to_string())),
            (None, 0) => None,
            (None, files) => Some(Self::Stale(files)),
        }
    }
}

/// The rows found so far in one file.
#[derive(Clone, Default)]
struct Found {
    offsets: Vec<u64>,
    bitmaps: Vec<Ewah>,
}

impl<'a> Lookup<'a> {
    pub(super) fn run(
        &self,
        partition: &'a Partition,
        probed: &mut Probed<'a>,
        resources: &Resources,
    ) -> Result<Vec<FileRows>> {
        let (name, coverage) = (self.index.name(), self.index.coverage(partition));
        let mut miss = |miss| probed.misses.push((name, miss));
        if let Some(uncovered) = Miss::of(&coverage) {
            miss(uncovered);
        }
        if coverage.covered().next().is_some() {
            match self.search(&coverage, resources) {
                Ok(Some(files)) => {
                    probed.used.push(name);
                    return Ok(files);
                }
                Ok(None) => miss(Miss::TooCostly),
                Err(cause) if cause.is_cancelled() => return Err(cause),
                Err(cause) => miss(Miss::Damaged(cause.to_string())),
            }
        }
        Ok(vec![None; partition.files.len()])
    }

    /// `None` if it gave up.
    fn search(&self, coverage: &Coverage, resources: &Resources) -> Result<Option<Vec<FileRows>>> {
        let (Some(file), Some(contents)) = (coverage.file, coverage.contents()) else {
            return Ok(None);
        };
        let rows: u64 = coverage.covered().map(|(_, rows)| rows).sum();
        let budget = (rows / ROWS_PER_ITEM).max(LEAST_BUDGET);
        let reader = Readers::of(self.index)?.open_entries(coverage, file)?;
        let Some(mut entries) = self.matching_entries(&reader, coverage, budget, resources)? else {
            return Ok(None);
        };
        // Each row is in one bitmap, so the rows of most keys are all rows but those of the others.
        let is_inverted = self.is_bitmap() && entries.count() > contents.entries / 2;
        if is_inverted {
            entries = complement(&entries, contents.entries);
        }
        let Some(found) = self.read_rows(&reader, coverage, entries, budget, resources)? else {
            return Ok(None);
        };
        let matches = |(position, found): (usize, Found)| {
            let Some(file_rows) = coverage.rows_of(position) else { return Ok(None) };
            let mut rows = found.into_bitmap();
            if rows.bit_length() > file_rows {
                let path = &coverage.partition.files[position].name;
                return Err(Error::BadEntry(format!("an entry points past the end of {path}")));
            }
            if is_inverted {
                rows = Ewah::full(file_rows).and_not(&rows);
            }
            Ok(Some(Matches { rows, is_exact: true, file_rows }))
        };
        found.into_iter().enumerate().map(matches).try_collect().map(Some)
    }

    /// The numbers of the entries whose keys pass the test.
    fn matching_entries(
        &self,
        reader: &FileReader,
        coverage: &Coverage,
        budget: u64,
        resources: &Resources,
    ) -> Result<Option<RowSet>> {
        let keys = &self.index.layout.keys;
        let names = keys.iter().map(|key| &key.name);
        let mut scan = Scan::new(names, self.index.layout.table.timestamp_unit());
        scan.predicates = self.bounds.clone();
        scan.row_numbers = true;
        let mut numbers = Vec::<u64>::new();
        for batch in reader.scan(&scan)? {
            resources.check_cancelled()?;
            let mut batch = batch?;
            let all_numbers = batch.remove_column(keys.len());
            let Some(passed) = (self.test)(&batch, coverage.partition) else { return Ok(None) };
            numbers.extend(filter(&all_numbers, &passed)?.as_primitive::<UInt64Type>().values());
            if numbers.len() as u64 > budget {
                return Ok(None);
            }
        }
        Ok(Some(numbers.into_iter().collect()))
    }

    fn read_rows(
        &self,
        reader: &FileReader,
        coverage: &Coverage,
        entries: RowSet,
        budget: u64,
        resources: &Resources,
    ) -> Result<Option<Vec<Found>>> {
        let mut found = vec![Found::default(); coverage.partition.files.len()];
        if entries.is_empty() {
            return Ok(Some(found));
        }
        let layout = &self.index.layout;
        let mut scan = layout.entry_scan(coverage, [BUCKET_NAME, layout.positions()]);
        scan.rows = Some(entries);
        let mut offsets_read = 0;
        for batch in reader.scan(&scan)? {
            resources.check_cancelled()?;
            let batch = batch?;
            let (paths, lists) =
                (batch.column(0).as_string::<i32>(), batch.column(1).as_list::<i32>());
            let items = lists.values().as_primitive::<Int64Type>();
            if paths.null_count() + lists.null_count() + items.null_count() > 0 {
                return Err(Error::BadEntry("an entry has NULL for its file or rows".to_owned()));
            }
            for (entry, ends) in lists.offsets().windows(2).enumerate() {
                let Some(position) = coverage.position_of(paths.value(entry)) else { continue };
                let (start, count) = (ends[0] as usize, (ends[1] - ends[0]) as usize);
                if self.is_bitmap() {
                    let array = items.values().slice(start, count);
                    found[position].bitmaps.push(Ewah::sharing(array)?);
                    continue;
                }
                let items = &items.values()[start..start + count];
                if items.iter().any(|&row| coverage.rows_of(position) <= Some(row as u64)) {
                    let path = paths.value(entry);
                    return Err(Error::BadEntry(format!("an entry points outside {path}")));
                }
                offsets_read += items.len() as u64;
                if offsets_read > budget {
                    return Ok(None);
                }
                found[position].offsets.extend(items.iter().map(|&row| row as u64));
            }
        }
        Ok(Some(found))
    }

    fn is_bitmap(&self) -> bool {
        self.index.layout.index.kind == IndexKind::Bitmap
    }
}

impl Found {
    fn into_bitmap(mut self) -> Ewah {
        if self.offsets.is_empty() {
            return Ewah::union(self.bitmaps);
        }
        self.offsets.sort_unstable();
        self.offsets.into_iter().collect()
    }
}

fn complement(set: &RowSet, length: u64) -> RowSet {
    let edges = set.ranges().iter().flat_map(|range| [range.start, range.end]);
    std::iter::once(0)
        .chain(edges)
        .chain([length])
        .tuples()
        .map(|(start, end)| start..end)
        .collect()
}
