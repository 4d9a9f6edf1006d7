//! Writes the entries of one partition, reading only the files that its old entries do not cover.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{
    Array, AsArray, BooleanArray, Int64Array, RecordBatch, StringArray, UInt32Array,
};
use arrow::compute::filter_record_batch;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::{Column, Direction, Format, IndexKind, SortColumn};
use skep_metastore::{ListedFile, Partition};
use skep_runtime::{Progress, Resources, Unit};
use skep_storage::format::{FileReader, FileWriter, Scan, WriteOptions};
use skep_storage::runs::{Order, Sorter, merge};
use skep_storage::{Location, Outbox, Sent};
use skep_table::TableReader;

use super::{ENTRY_FILE, Unreadable};
use crate::coverage::{Contents, Readers, Record};
use crate::entries::Entries;
use crate::{Coverage, Error, IndexLayout, Result};

type EntrySource<'s> = Box<dyn Iterator<Item = Result<RecordBatch>> + Send + 's>;

/// The build of one partition of an index.
#[derive(Serialize, Deserialize)]
pub struct BuildUnit {
    layout: Arc<IndexLayout>,
    readers: Readers,
    partition: Partition,
    /// The old entries, if they still speak for some file.
    old: Option<OldEntries>,
    /// Each attempt writes in a directory of its own below this.
    staging: Location,
    unreadable: Unreadable,
}

#[derive(Serialize, Deserialize)]
struct OldEntries {
    file: ListedFile,
    record: Record,
    unchanged: Vec<Option<u64>>,
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Built(Built),
    /// A file of the table is damaged in this way.
    Skipped(String),
}

#[derive(Serialize, Deserialize)]
pub struct Built {
    pub(super) file: Sent,
    pub(super) xxh3: u64,
    pub(super) contents: Contents,
    /// The row count of each of the partition's files.
    pub(super) rows: Vec<u64>,
}

/// The entries of some files, yet to be drawn.
pub(crate) struct Lane {
    pub entries: Entries,
    /// The row count of each file.
    rows: Vec<u64>,
    nullable: BTreeSet<String>,
}

impl Unit for BuildUnit {
    const KIND: &'static str = "index";
    type Output = Outcome;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Outcome> {
        self.build(1, resources, &resources.progress("indexing", None))
    }
}

impl BuildUnit {
    pub(super) fn new(
        layout: &Arc<IndexLayout>,
        readers: &Readers,
        coverage: Coverage,
        staging: Location,
        unreadable: Unreadable,
    ) -> Self {
        let is_useful = coverage.covered().next().is_some();
        let Coverage { partition, unchanged, file, record, .. } = coverage;
        let old = file.zip(record).filter(|_| is_useful);
        Self {
            layout: Arc::clone(layout),
            readers: readers.clone(),
            partition: partition.clone(),
            old: old.map(|(file, record)| OldEntries { file: file.clone(), record, unchanged }),
            staging,
            unreadable,
        }
    }

    /// Reads the files on `lanes` threads.
    pub(super) fn build(
        self,
        lanes: usize,
        resources: &Resources,
        progress: &Progress,
    ) -> Result<Outcome> {
        let write = |coverage| self.write_entries(&coverage, lanes, resources, progress);
        let uncovered = || Coverage::none(&self.partition);
        let reusing = self.old.as_ref().map(|OldEntries { file, record, unchanged }| {
            let (record, unchanged) = (Some(record.clone()), unchanged.clone());
            write(Coverage { file: Some(file), record, unchanged, ..uncovered() })
        });
        // The old entries may be what is damaged, in a way that no stamp showed.
        let reusing = reusing.filter(|built| !built.as_ref().is_err_and(Error::is_damage));
        match reusing.unwrap_or_else(|| write(uncovered())) {
            Err(cause) if cause.is_damage() && self.unreadable == Unreadable::Skip => {
                Ok(Outcome::Skipped(cause.to_string()))
            }
            built => built.map(Outcome::Built),
        }
    }

    fn write_entries(
        &self,
        coverage: &Coverage,
        lanes: usize,
        resources: &Resources,
        progress: &Progress,
    ) -> Result<Built> {
        let (layout, partition) = (&*self.layout, &self.partition);
        let unread = coverage.uncovered().collect_vec();
        let groups = unread.chunks(unread.len().div_ceil(lanes).max(1));
        let mut lanes = resources.run_units(groups, |files| {
            layout.lane(&self.readers.base, partition, files, resources, progress)
        })?;

        let mut contents = Contents::default();
        let (mut sources, mut new_rows) = (Vec::<EntrySource>::new(), Vec::new());
        for lane in &mut lanes {
            sources.push(Box::new(&mut lane.entries));
            new_rows.append(&mut lane.rows);
            contents.nullable.append(&mut lane.nullable);
        }
        if let (Some(file), Some(old)) = (coverage.file, coverage.contents()) {
            sources
                .push(layout.kept_entries(self.readers.open_entries(coverage, file)?, coverage)?);
            contents.nullable.extend(old.nullable.iter().cloned());
            contents.overflowed = old.overflowed;
        }

        let outbox = Outbox::for_attempt(&self.staging, resources)?;
        let options = layout.write_options()?.with_memory(resources.memory_per_thread() / 4);
        let mut writer = FileWriter::create(&outbox.path().join(ENTRY_FILE), &options)?;
        for entries in merge(sources, &Order::ascending(0..=layout.keys.len())) {
            resources.check_cancelled()?;
            let entries = entries?;
            let lengths = entries[layout.positions()].as_list::<i32>().offsets().lengths();
            contents.longest = contents.longest.max(lengths.max().unwrap_or(0) as u64);
            writer.write(&entries)?;
        }
        contents.overflowed |= lanes.iter().any(|lane| lane.entries.overflowed());
        let written = writer.finish()?;
        contents.entries = written.rows;

        let mut new_rows = new_rows.into_iter();
        let positions = 0..partition.files.len();
        let rows = positions.filter_map(|at| coverage.rows_of(at).or_else(|| new_rows.next()));
        Ok(Built {
            file: outbox.send(ENTRY_FILE)?,
            xxh3: written.xxh3,
            contents,
            rows: rows.collect(),
        })
    }
}

impl IndexLayout {
    fn write_options(&self) -> Result<WriteOptions> {
        let table = &self.table;
        let ascending =
            |key: &Column| SortColumn { name: key.name.clone(), direction: Direction::Ascending };
        let sort = self.keys.iter().map(ascending).collect_vec();
        Ok(match table.format {
            Format::Parquet if self.index.kind == IndexKind::Bitmap => {
                WriteOptions::for_bitmaps(&table.columns, &sort, table.timestamp_unit())
            }
            Format::Parquet => {
                WriteOptions::for_index(&table.columns, &sort, table.timestamp_unit())
            }
            _ => WriteOptions::for_table(table)?,
        })
    }

    /// Reads the files, which are in name order, and sorts their rows by key.
    pub(crate) fn lane(
        &self,
        table: &TableReader,
        partition: &Partition,
        files: &[&ListedFile],
        resources: &Resources,
        progress: &Progress,
    ) -> Result<Lane> {
        let (spec, layout) = (&self.base, self);
        let read = layout.keys.iter().chain(&layout.measures).map(|column| &column.name);
        let scan = Scan {
            ahead_bytes: resources.memory_per_thread() / 8,
            ..Scan::new(read.unique(), spec.timestamp_unit())
        };
        // The sort is stable, so each key's rows stay in the order of their files and numbers.
        let order = Order::ascending(0..layout.keys.len());
        let mut sorter = Sorter::new(order, resources.memory_per_thread() / 2, resources);
        let (mut rows, mut nullable) = (Vec::new(), BTreeSet::new());
        for (number, file) in files.iter().enumerate() {
            let reader = table.open(&table.file(partition, file))?;
            let mut next_row = 0;
            for batch in reader.scan(&scan)? {
                resources.check_cancelled()?;
                let batch = batch?;
                let length = batch.num_rows();
                let column = |name: &str| batch[name].clone();
                let mut columns = layout.keys.iter().map(|key| column(&key.name)).collect_vec();
                columns.push(Arc::new(UInt32Array::from_value(number as u32, length)));
                columns.push(Arc::new(Int64Array::from_iter_values(
                    next_row..next_row + length as i64,
                )));
                for measure in &layout.measures {
                    columns.push(column(&measure.name));
                    if batch[&measure.name].null_count() > 0 {
                        nullable.insert(measure.name.clone());
                    }
                }
                let fields = columns.into_iter().map(|column| ("", column, true));
                sorter.push(RecordBatch::try_from_iter_with_nullable(fields)?)?;
                next_row += length as i64;
            }
            progress.advance(next_row as u64, file.stamp.size);
            rows.push(next_row as u64);
        }
        let paths = StringArray::from_iter_values(files.iter().map(|f| partition.path_of(&f.name)));
        Ok(Lane { entries: Entries::new(layout, paths, sorter.finish()?), rows, nullable })
    }

    fn kept_entries<'s>(
        &self,
        file: FileReader,
        coverage: &'s Coverage,
    ) -> Result<EntrySource<'s>> {
        let path_column = self.keys.len();
        let keep = move |entries: skep_storage::Result<RecordBatch>| {
            let entries = entries?;
            let paths = entries.column(path_column).as_string::<i32>();
            let kept = BooleanArray::from_unary(paths, |path| coverage.position_of(path).is_some());
            Ok(filter_record_batch(&entries, &kept)?)
        };
        Ok(Box::new(file.scan(&self.whole_entries(coverage))?.map(keep)))
    }
}
