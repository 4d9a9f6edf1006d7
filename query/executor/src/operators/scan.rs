//! Reads a table's files, of any format.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{Int64Type, SchemaRef, UInt64Type};
use bytesize::ByteSize;
use datafusion::physical_expr::PhysicalExprRef;
use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skep_dialect::{FILE_NAME_COLUMN, ROW_NUMBER_COLUMN};
use skep_layout::Value;
use skep_metastore::Snapshot;
use skep_runtime::Resources;
use skep_storage::Location;
use skep_storage::format::{
    self, Batches, ColumnPredicate, FileReader, LazyBatch, RowSet, ScanCounts,
};
use skep_table::TableReader;

use super::read_ahead::ReadAhead;
use super::scan_files::{FileGroup, ScanFile, WantedBuckets, by_bucket, by_size};
use super::sieve::{Left, Sieve, Verdicts};
use super::units::{Share, Units};
use super::{Demand, Execution, KeyFilter, Node, Operator, Split, Started, column_of, columns_in};
use crate::Result;
use crate::kernels::batch::{Need, assemble, decode, evaluate, unused};
use crate::kernels::stream::{Stream, lazily, nothing};

pub struct Scan {
    pub snapshot: Arc<Snapshot>,
    pub reader: TableReader,
    /// Those that the filters and indexes leave.
    pub files: Vec<ScanFile>,
    /// The node's columns, then those that only `filter` reads.
    pub sources: Vec<Source>,
    pub schema: SchemaRef,
    pub filter: Option<PhysicalExprRef>,
    pub predicates: Vec<ColumnPredicate>,
    pub prunes_buckets: bool,
    pub key_filters: Vec<KeyFilter>,
    pub tally: Mutex<Tally>,
}

/// Where a column comes from, by its position among the table's stored or partition columns.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Source {
    Stored(usize),
    Partition(usize),
    FileName,
    RowNumber,
}

#[derive(Default)]
pub struct Tally {
    counts: ScanCounts,
    opened: BTreeSet<(usize, Location)>,
}

impl Scan {
    fn name_of(&self, column: usize) -> &str {
        let spec = &self.snapshot.table.spec;
        match self.sources[column] {
            Source::Stored(position) => &spec.columns[position].name,
            Source::Partition(position) => &spec.partition_columns[position].name,
            Source::FileName => FILE_NAME_COLUMN,
            Source::RowNumber => ROW_NUMBER_COLUMN,
        }
    }

    fn is_on_partitions(&self, key: &PhysicalExprRef) -> bool {
        let mut columns = columns_in(key).peekable();
        columns.peek().is_some()
            && columns.all(|at| matches!(self.sources[at], Source::Partition(_)))
    }

    /// A row for each partition, with only its own columns filled.
    fn partition_values(&self) -> Result<RecordBatch> {
        let (partitions, spec) = (&self.snapshot.partitions, &self.snapshot.table.spec);
        let column = |source: &Source| match *source {
            Source::Partition(position) => {
                let values = partitions.iter().map(|partition| &partition.values[position]);
                let column = &spec.partition_columns[position];
                Value::to_array(values, &column.data_type, spec.unit_of(&column.name))
            }
            _ => Ok(unused(partitions.len())),
        };
        assemble(&self.schema, self.sources.iter().map(column).try_collect()?, partitions.len())
    }

    /// The files that the keys which joins have learnt leave, and what those keys say of single columns.
    pub fn narrowed(&self) -> Result<(Vec<&ScanFile>, Vec<ColumnPredicate>)> {
        let (mut files, mut predicates) =
            (self.files.iter().collect_vec(), self.predicates.clone());
        for KeyFilter { key, keys, .. } in &self.key_filters {
            let Some(keys) = keys.get() else { continue };
            if self.is_on_partitions(key) {
                let is_wanted = keys.contains(&evaluate(key, &self.partition_values()?)?)?;
                files.retain(|file| is_wanted.value(file.partition));
            } else if let Some(column) = column_of(key) {
                let column = self.name_of(column).to_owned();
                predicates.extend(keys.as_test()?.map(|test| ColumnPredicate { column, test }));
            }
        }
        if self.prunes_buckets && predicates.len() > self.predicates.len() {
            let wanted = WantedBuckets::new(&self.snapshot, &predicates);
            files.retain(|file| {
                let layout = self.snapshot.partitions[file.partition].bucketing.as_ref();
                layout.zip(file.bucket).is_none_or(|(layout, bucket)| wanted.allows(layout, bucket))
            });
        }
        Ok((files, predicates))
    }

    fn sieve(&self) -> Sieve {
        let mut sieve = Sieve::new(&self.schema, self.filter.as_ref());
        for KeyFilter { key, keys, .. } in
            self.key_filters.iter().filter(|filter| !self.is_on_partitions(&filter.key))
        {
            keys.get().into_iter().for_each(|keys| sieve.add(Arc::clone(key), Some(keys)));
        }
        sieve
    }
}

impl Operator for Scan {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        let mut request = format::Scan::new([""; 0], self.snapshot.table.spec.timestamp_unit());
        let files;
        (files, request.predicates) = self.narrowed()?;
        request.nanos_columns.extend(self.snapshot.table.spec.nanos_columns.iter().cloned());
        let mut reading = Reading {
            scan: self,
            node,
            given: demand.needs,
            places: Vec::new(),
            request,
            partition_values: self.partition_values()?,
            sieve: self.sieve(),
            requests: execution.resources.for_requests(),
            units: Vec::new(),
            execution,
        };

        for (column, need) in reading.sieve.needs(&reading.given).iter().enumerate() {
            reading.places.push(reading.request.columns.len());
            reading.request.row_numbers |=
                *need != Need::Nothing && matches!(self.sources[column], Source::RowNumber);
            if *need != Need::Nothing && matches!(self.sources[column], Source::Stored(_)) {
                reading.request.columns.push(self.name_of(column).to_owned());
                if *need == Need::Encoded {
                    reading.request.dictionaries.push(self.name_of(column).to_owned());
                }
            }
        }
        reading.units = match (demand.split, &node.layout.placement) {
            (Split::Modulo(count), _) => by_bucket(files, count),
            (Split::ByKey, Ok(placement)) => by_bucket(files, placement.count),
            _ => by_size(files, execution.threads(), reading.is_divisible() && !demand.sorted),
        };
        // The files of a sorted unit are read side by side.
        let open = reading.units.iter().map(Vec::len).max().filter(|_| demand.sorted);
        reading.request.ahead_bytes = execution.per_thread().bytes / 4 / open.unwrap_or(1).max(1);
        Ok(Box::new(reading))
    }

    fn works_row_by_row(&self) -> bool {
        true
    }

    fn prune_by(&mut self, _: &mut [Node], filter: KeyFilter) -> bool {
        let is_stored = |column: usize| matches!(self.sources[column], Source::Stored(_));
        let is_on_rows = columns_in(&filter.key).exactly_one().is_ok_and(is_stored);
        let is_useful =
            self.is_on_partitions(&filter.key) || (!filter.is_for_partitions && is_on_rows);
        self.key_filters.extend(is_useful.then_some(filter));
        is_useful
    }

    fn details(&self, has_run: bool) -> Vec<String> {
        let pruning = |KeyFilter { key, .. }: &KeyFilter| {
            let what = if self.is_on_partitions(key) { "partition pruning" } else { "filter" };
            format!(
                "dynamic {what} on {}",
                columns_in(key).sorted().map(|at| self.name_of(at)).join(", ")
            )
        };
        let mut lines = self.key_filters.iter().map(pruning).collect_vec();
        if has_run {
            lines.extend(self.tally.lock().report(&self.snapshot));
        }
        lines
    }
}

impl Tally {
    fn report(&self, snapshot: &Snapshot) -> [String; 2] {
        let Self { counts, opened } = self;
        let numbered = snapshot.partitions.iter().enumerate();
        let files =
            numbered.flat_map(|(at, partition)| partition.files.iter().map(move |file| (at, file)));
        let unopened = files
            .filter(|(at, file)| !opened.contains(&(*at, file.location.clone())))
            .collect_vec();
        let partitions = opened.iter().map(|(partition, _)| partition).dedup().count();
        let rows =
            unopened.iter().filter_map(|(_, file)| file.rows()).sum::<u64>() + counts.rows_skipped;
        [
            format!(
                "partitions_read={partitions} files_read={} blocks_read={} rows_read={} bytes_read={} ({})",
                opened.len(),
                counts.blocks_read,
                counts.rows_read,
                counts.bytes_read,
                ByteSize(counts.bytes_read),
            ),
            format!(
                "partitions_skipped={} files_skipped={} blocks_skipped={} rows_skipped={rows} bytes_skipped={}",
                snapshot.partition_count - partitions,
                unopened.len(),
                counts.blocks_skipped,
                snapshot.bytes().saturating_sub(counts.bytes_read),
            ),
        ]
    }
}

/// A started scan.
struct Reading<'a> {
    scan: &'a Scan,
    node: &'a Node,
    /// What the consumer needs of the node's columns.
    given: Vec<Need>,
    /// For each stored column that is read, its place in the request.
    places: Vec<usize>,
    request: format::Scan,
    partition_values: RecordBatch,
    sieve: Sieve,
    requests: Resources,
    units: Vec<FileGroup<'a>>,
    execution: Execution<'a>,
}

impl Units for Reading<'_> {
    fn weights(&self) -> Vec<u64> {
        let weight =
            |unit: &FileGroup| unit.iter().map(|(file, share)| file.weight / share.of as u64).sum();
        self.units.iter().map(weight).collect()
    }

    /// Other files can be read only from their start.
    fn is_divisible(&self) -> bool {
        self.scan.reader.format().is_columnar()
    }

    fn open(&self, unit: usize, share: Share) -> Vec<Stream<'_>> {
        let (files, room) =
            (&self.units[unit], (&self.requests, self.execution.per_thread().bytes / 2));
        let ahead =
            Rc::new(RefCell::new(ReadAhead::new(&self.scan.reader, files, &self.request, room)));
        let open = |(at, &(file, own)): (usize, &(_, Share))| {
            let (share, ahead) = (
                Share { index: own.index * share.of + share.index, of: own.of * share.of },
                Rc::clone(&ahead),
            );
            lazily(move || self.read(&ahead.borrow_mut().open(at)?, file, share))
        };
        files.iter().enumerate().map(open).collect()
    }
}

impl Reading<'_> {
    fn read<'s>(
        &'s self,
        reader: &FileReader,
        file: &'s ScanFile,
        share: Share,
    ) -> Result<Stream<'s>> {
        self.scan.tally.lock().opened.insert((file.partition, file.data.location.clone()));
        let mut request = file.request(&self.request);
        let mut of_other_shares = ScanCounts::default();
        if share != Share::WHOLE {
            let window = reader.rows_of_part(share.index, share.of);
            if window.is_empty() {
                return Ok(nothing());
            }
            let is_outside =
                |block: &&Range<u64>| block.end <= window.start || block.start >= window.end;
            of_other_shares.blocks_skipped =
                reader.blocks().iter().filter(is_outside).count() as u64;
            of_other_shares.rows_skipped = reader.rows().unwrap_or(0) - (window.end - window.start);
            request.rows = Some(request.rows.unwrap_or_else(RowSet::all).intersect(&window.into()));
        }
        let batches = reader.scan(&request)?;
        let rows = Counted {
            batches,
            file,
            verdicts: Verdicts::default(),
            of_other_shares,
            reading: self,
        };
        Ok(Box::new(rows.filter_ok(|batch| batch.num_rows() > 0)))
    }

    fn finish(
        &self,
        stored: &mut LazyBatch,
        file: &ScanFile,
        verdicts: &mut Verdicts,
    ) -> Result<RecordBatch> {
        let all = stored.rows();
        let mut read = |column: usize, places: Option<&UInt32Array>| {
            let rows = places.map_or(all, UInt32Array::len);
            Ok(match self.scan.sources[column] {
                Source::Stored(_) => stored.column(self.places[column], places)?,
                Source::Partition(_) => take(
                    self.partition_values.column(column),
                    &UInt32Array::from_value(file.partition as u32, rows),
                    None,
                )?,
                Source::RowNumber => Arc::new(
                    stored
                        .numbers(places)?
                        .as_primitive::<UInt64Type>()
                        .unary::<_, Int64Type>(|row| row as i64 + 1),
                ),
                Source::FileName => {
                    Arc::new(StringArray::new_repeated(file.data.location.uri(), rows))
                }
            })
        };
        let Left { rows, places, columns } =
            self.sieve.apply(all, &self.given, verdicts, &mut read)?;
        if rows == 0 {
            return Ok(RecordBatch::new_empty(Arc::clone(&self.node.schema)));
        }
        let given = |(at, (known, need)): (usize, (Option<ArrayRef>, &Need))| {
            let column = || known.map_or_else(|| read(at, places.as_ref()), Ok);
            match need {
                Need::Nothing => Ok(unused(rows)),
                Need::Encoded => column(),
                Need::Plain => decode(&column()?),
            }
        };
        assemble(
            &self.node.schema,
            columns.into_iter().zip(&self.given).enumerate().map(given).try_collect()?,
            rows,
        )
    }
}

/// Adds a file's counts to the scan's, however far it was read.
struct Counted<'s> {
    batches: Batches,
    file: &'s ScanFile,
    verdicts: Verdicts,
    of_other_shares: ScanCounts,
    reading: &'s Reading<'s>,
}

impl Iterator for Counted<'_> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Err(cancelled) = self.reading.execution.resources.check_cancelled() {
            return Some(Err(cancelled.into()));
        }
        self.batches
            .next_lazily(|stored| self.reading.finish(stored, self.file, &mut self.verdicts))
            .transpose()
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        let Reading { scan, execution, .. } = self.reading;
        let (mut counts, table, mut tally) =
            (Batches::counts(&self.batches), &scan.snapshot.table.name, scan.tally.lock());
        if counts.malformed_values > 0 && tally.counts.malformed_values == 0 {
            execution.resources.notice(format!(
                "some fields of {table} do not spell their type, and read as NULL"
            ));
        }
        counts.rows_skipped = counts.rows_skipped.saturating_sub(self.of_other_shares.rows_skipped);
        counts.blocks_skipped =
            counts.blocks_skipped.saturating_sub(self.of_other_shares.blocks_skipped);
        tally.counts += counts;
    }
}
