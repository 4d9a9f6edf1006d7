//! Writes the entries of partitions, reading only the files that their old entries do not cover.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{
    Array, AsArray, BooleanArray, Int64Array, RecordBatch, StringArray, UInt32Array,
};
use arrow::compute::filter_record_batch;
use itertools::Itertools;
use skep_layout::{Column, Direction, Format, SortColumn};
use skep_metastore::{
    DataFile, Fact, FileProof, Partition, PartitionWrite, StagedFile, TableChange, Transaction,
};
use skep_storage::format::{FileReader, FileWriter, Scan, WriteOptions};
use skep_storage::runs::{Order, Sorter, merge};
use skep_storage::{Progress, Resources};

use crate::coverage::{Contents, FORMAT_VERSION, Record};
use crate::entries::Entries;
use crate::{Coverage, Index, Result};

const ENTRY_FILE: &str = "000000_0";

type EntrySource<'s> = Box<dyn Iterator<Item = Result<RecordBatch>> + Send + 's>;

/// What a build does with a partition that holds a file which cannot be read as the table says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
    Fail,
    /// Leaves the partition's entries as they are, with a notice.
    Skip,
}

/// The entries of some files, yet to be drawn.
pub(crate) struct Lane {
    pub entries: Entries,
    /// The row count of each file.
    rows: Vec<u64>,
    nullable: BTreeSet<String>,
}

/// One partition's share of the threads and the memory.
struct Share<'r> {
    lanes: usize,
    resources: &'r Resources,
    progress: &'r Progress,
}

impl<'a> Index<'a> {
    /// Stages new entries for those of the partitions that are not current, in `change` of the index
    /// table. Returns the facts that the base table must get in the same commit.
    pub fn build(
        &self,
        partitions: impl IntoIterator<Item = &'a Partition>,
        unreadable: Unreadable,
        transaction: &Transaction,
        change: &mut TableChange,
        resources: &Resources,
    ) -> Result<Vec<Fact>> {
        let mut units = Vec::new();
        // Two spellings of one value share a partition of the index, which serves the first.
        for partition in partitions.into_iter().dedup_by(|a, b| a.values == b.values) {
            let coverage = self.coverage(partition);
            if !coverage.is_current() {
                units.push((coverage, transaction.stage(self.stored, &partition.values)?));
            }
        }
        if units.is_empty() {
            return Ok(Vec::new());
        }
        let unread = units.iter().flat_map(|(coverage, _)| coverage.uncovered());
        let bytes = unread.map(|file| file.stamp.size).sum();
        let progress = resources.progress(&format!("indexing {}", self.name()), Some(bytes));
        let lanes = (resources.threads() / units.len()).max(1);
        let share = Share { lanes, resources, progress: &progress };
        let built = resources.run_units(units, |(coverage, mut write)| {
            match self.build_partition(&coverage, &mut write, &share) {
                Ok(built) => Ok(Some((coverage.partition, built, write))),
                Err(cause) if cause.is_damage() && unreadable == Unreadable::Skip => {
                    resources.notice(format!("index {} stays stale: {cause}", self.name()));
                    Ok(None)
                }
                Err(cause) => Err(cause),
            }
        })?;

        let built = built.into_iter().flatten().collect_vec();
        change.writes.extend(built.iter().map(|(.., write)| write.clone()));
        let after = change.after()?;
        let fact = |(partition, (contents, rows), _): (&Partition, (Contents, Vec<u64>), _)| {
            let stored = after.partition(&partition.values).expect("it was just written").digest();
            let files = partition.files.iter().zip(rows);
            let files =
                files.map(|(file, rows)| (file.name.clone(), file.identity, rows)).collect();
            let record = Record { version: FORMAT_VERSION, stored, contents, files };
            Ok(self.base.partition_fact(self.subject(), partition, true, &record)?)
        };
        built.into_iter().map(fact).collect()
    }

    /// Returns what the new file holds, and the row count of each of the partition's files.
    fn build_partition(
        &self,
        coverage: &Coverage,
        write: &mut PartitionWrite,
        share: &Share,
    ) -> Result<(Contents, Vec<u64>)> {
        match self.write_entries(coverage, write, share) {
            // The old entries may be what is damaged, in a way that no stamp showed.
            Err(cause) if cause.is_damage() && coverage.covered().next().is_some() => {
                let path = write.directory.join(ENTRY_FILE);
                std::fs::remove_file(path).ok();
                self.write_entries(&Coverage::none(coverage.partition), write, share)
            }
            written => written,
        }
    }

    fn write_entries(
        &self,
        coverage: &Coverage,
        write: &mut PartitionWrite,
        share: &Share,
    ) -> Result<(Contents, Vec<u64>)> {
        let Share { lanes, resources, progress } = *share;
        let partition = coverage.partition;
        let unread = coverage.uncovered().collect_vec();
        let groups = unread.chunks(unread.len().div_ceil(lanes).max(1));
        let mut lanes = resources
            .run_units(groups, |files| self.lane(partition, files, resources, progress))?;

        let mut contents = Contents::default();
        let (mut sources, mut new_rows) = (Vec::<EntrySource>::new(), Vec::new());
        for lane in &mut lanes {
            sources.push(Box::new(&mut lane.entries));
            new_rows.append(&mut lane.rows);
            contents.nullable.append(&mut lane.nullable);
        }
        if let (Some(file), Some(old)) = (coverage.file, coverage.contents())
            && coverage.covered().next().is_some()
        {
            sources.push(self.kept_entries(coverage, file)?);
            contents.nullable.extend(old.nullable.iter().cloned());
            contents.overflowed = old.overflowed;
        }

        let path = write.directory.join(ENTRY_FILE);
        let options = self.write_options()?.with_memory(resources.memory_per_thread() / 4);
        let mut writer = FileWriter::create(&path, &options)?;
        for entries in merge(sources, &Order::ascending(0..=self.shape.keys.len())) {
            resources.check_cancelled()?;
            let entries = entries?;
            let lengths = entries[self.shape.positions()].as_list::<i32>().offsets().lengths();
            contents.longest = contents.longest.max(lengths.max().unwrap_or(0) as u64);
            writer.write(&entries)?;
        }
        contents.overflowed |= lanes.iter().any(|lane| lane.entries.overflowed());
        let written = writer.finish()?;
        contents.entries = written.rows;
        let proof = FileProof::holding(written.rows);
        write.files = vec![StagedFile { name: ENTRY_FILE.to_owned(), xxh3: written.xxh3, proof }];

        let mut new_rows = new_rows.into_iter();
        let positions = 0..partition.files.len();
        let rows = positions.filter_map(|at| coverage.rows_of(at).or_else(|| new_rows.next()));
        Ok((contents, rows.collect()))
    }

    fn write_options(&self) -> Result<WriteOptions> {
        let table = &self.shape.table;
        let ascending =
            |key: &Column| SortColumn { name: key.name.clone(), direction: Direction::Ascending };
        let sort = self.shape.keys.iter().map(ascending).collect_vec();
        Ok(match table.format {
            Format::Parquet => {
                WriteOptions::for_index(&table.columns, &sort, table.timestamp_unit())
            }
            _ => WriteOptions::for_table(table)?,
        })
    }

    /// Reads the files, which are in name order, and sorts their rows by key.
    pub(crate) fn lane(
        &self,
        partition: &Partition,
        files: &[&DataFile],
        resources: &Resources,
        progress: &Progress,
    ) -> Result<Lane> {
        let (spec, shape) = (&self.base.table.spec, &self.shape);
        let format = spec.effective_format()?;
        let read = shape.keys.iter().chain(&shape.measures).map(|column| &column.name);
        let scan = Scan::new(read.unique(), spec.timestamp_unit());
        // The sort is stable, so each key's rows stay in the order of their files and numbers.
        let order = Order::ascending(0..shape.keys.len());
        let mut sorter = Sorter::new(order, resources.memory_per_thread() / 2, resources);
        let (mut rows, mut nullable) = (Vec::new(), BTreeSet::new());
        for (number, file) in files.iter().enumerate() {
            let reader =
                FileReader::open(&file.location, Some(&file.stamp), &format, &spec.columns)?;
            let mut next_row = 0;
            for batch in reader.scan(&scan)? {
                resources.check_cancelled()?;
                let batch = batch?;
                let length = batch.num_rows();
                let column = |name: &str| batch[name].clone();
                let mut columns = shape.keys.iter().map(|key| column(&key.name)).collect_vec();
                columns.push(Arc::new(UInt32Array::from_value(number as u32, length)));
                columns.push(Arc::new(Int64Array::from_iter_values(
                    next_row..next_row + length as i64,
                )));
                for measure in &shape.measures {
                    columns.push(column(&measure.name));
                    if batch[&measure.name].null_count() > 0 {
                        nullable.insert(measure.name.clone());
                    }
                }
                let fields = columns.into_iter().map(|column| ("", column, true));
                sorter.push(RecordBatch::try_from_iter_with_nullable(fields)?)?;
                next_row += length as i64;
            }
            reader.source().verify_unchanged()?;
            progress.advance(next_row as u64, file.stamp.size);
            rows.push(next_row as u64);
        }
        let paths = StringArray::from_iter_values(files.iter().map(|f| partition.path_of(&f.name)));
        Ok(Lane { entries: Entries::new(shape, paths, sorter.finish()?), rows, nullable })
    }

    fn kept_entries<'s>(&self, coverage: &'s Coverage, file: &DataFile) -> Result<EntrySource<'s>> {
        let path_column = self.shape.keys.len();
        let keep = move |entries: skep_storage::Result<RecordBatch>| {
            let entries = entries?;
            let paths = entries.column(path_column).as_string::<i32>();
            let kept = BooleanArray::from_unary(paths, |path| coverage.position_of(path).is_some());
            Ok(filter_record_batch(&entries, &kept)?)
        };
        Ok(Box::new(self.open(file)?.scan(&self.whole_entries(coverage))?.map(keep)))
    }
}
