//! The second phase of a write: cells are sorted, merged with stored rows and encoded.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::PathBuf;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::{SortColumn, TableSpec, TimestampUnit};
use skep_metastore::{FileProof, PartitionWrite, StagedFile};
use skep_storage::format::{FileWriter, WriteOptions};
use skep_storage::runs::{Order, Scattered, SortKey, Sorter, cells_of, merge};
use skep_storage::{Progress, Resources};

use crate::files::{Job, OldFile};
use crate::intake::Arrived;
use crate::keys::RowBits;
use crate::{Result, stored};

/// Making a file takes about as long as sorting and encoding this many bytes.
const FILE_COST_BYTES: u64 = 32 << 10;
/// More runs of a bucket than this are read one at a time, to bound open files and their buffers.
const MERGED_FILES: usize = 4;

type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;

/// Files of neighbouring cells, whose rows are read and sorted together. It can be run again.
#[derive(Serialize, Deserialize)]
struct Unit {
    sort: Vec<SortColumn>,
    cells: Option<Range<u32>>,
    /// Each with its directory.
    jobs: Vec<(PathBuf, Job)>,
    /// In bytes of rows.
    cost: u64,
}

/// Runs the jobs of each write, and gives their files in the same order.
pub(crate) fn write_all(
    arrived: &Arrived,
    dropped: &RowBits,
    writes: &[PartitionWrite],
    jobs: Vec<Vec<Job>>,
) -> Result<Vec<StagedFile>> {
    let Arrived { snapshot, request, resources, rows, .. } = arrived;
    let mut units = into_units(rows, resources, writes, jobs).into_iter().enumerate().collect_vec();
    // The longest start first, so that no thread is left alone with a hot key at the end.
    units.sort_by_key(|(_, unit)| Reverse(unit.cost));
    let progress =
        resources.progress("writing", Some(units.iter().map(|(_, unit)| unit.cost).sum()));
    let finisher = Finisher {
        spec: &snapshot.table.spec,
        unit: request.unit,
        rows,
        dropped,
        resources,
        progress,
    };
    let mut done = resources
        .run_units(units, |(position, unit)| finisher.run(&unit).map(|files| (position, files)))?;
    done.sort_by_key(|(position, _)| *position);
    Ok(done.into_iter().flat_map(|(_, files)| files).collect())
}

fn into_units(
    rows: &Scattered,
    resources: &Resources,
    writes: &[PartitionWrite],
    jobs: Vec<Vec<Job>>,
) -> Vec<Unit> {
    let total: u64 = jobs.iter().flatten().map(|job| cost(rows, job)).sum();
    let for_balance = total / (8 * resources.threads() as u64);
    let most =
        rows.good_read_bytes().min(for_balance).min(resources.memory_per_thread() as u64 / 8);
    let mut units: Vec<Unit> = Vec::new();
    for (write, jobs) in writes.iter().zip(jobs) {
        let sort = write.bucketing.as_ref().map_or(&[][..], |layout| &layout.sort);
        for job in jobs {
            let cost = cost(rows, &job);
            let fits = |unit: &Unit| {
                // Rows of the cells between would be read, and no job would take them.
                let between =
                    unit.cells.as_ref().zip(job.cell).map(|(cells, cell)| cells.end..cell);
                let is_next = between.is_none_or(|cells| rows.rows(cells) == 0);
                is_next
                    && unit.cost + cost <= most
                    && unit.sort == sort
                    && unit.jobs[0].1.share == (0, 1)
            };
            let unit = match units.last_mut() {
                Some(unit) if job.share == (0, 1) && fits(unit) => unit,
                _ => units.push_mut(Unit {
                    sort: sort.to_vec(),
                    cells: None,
                    jobs: Vec::new(),
                    cost: 0,
                }),
            };
            if let Some(cell) = job.cell {
                unit.cells.get_or_insert(cell..cell).end = cell + 1;
            }
            unit.cost += cost;
            unit.jobs.push((write.directory.clone(), job));
        }
    }
    units
}

fn cost(rows: &Scattered, job: &Job) -> u64 {
    let new = job.cell.map_or(0, |cell| rows.bytes(cell..cell + 1)) / job.share.1 as u64;
    // A stored file is compressed, and has to be decoded as well.
    FILE_COST_BYTES + new + 3 * job.old.iter().map(|file| file.stamp.size).sum::<u64>()
}

struct Finisher<'a> {
    spec: &'a TableSpec,
    unit: TimestampUnit,
    rows: &'a Scattered,
    dropped: &'a RowBits,
    resources: &'a Resources,
    progress: Progress,
}

impl Finisher<'_> {
    fn run(&self, unit: &Unit) -> Result<Vec<StagedFile>> {
        let key = |sort: &SortColumn| {
            Ok(SortKey {
                column: stored::position(self.spec, &sort.name)?,
                direction: sort.direction,
            })
        };
        let order = Order::new(unit.sort.iter().map(key).collect::<Result<Vec<_>>>()?);
        let options = WriteOptions::for_table(self.spec)?
            .with_sort(&unit.sort)
            .with_memory(self.share_of_memory());
        let mut new = ByCell { batches: self.new_rows(unit, &order)?, rest: None };
        let mut files = Vec::new();
        for (directory, job) in &unit.jobs {
            let mut sources = self.old_rows(&job.old, &order)?;
            sources.push(Box::new(std::iter::from_fn(|| new.next_of(job.cell?).transpose())));
            let mut file = FileWriter::create(&directory.join(&job.name), &options)?;
            for batch in merge(sources, &order) {
                self.resources.check_cancelled()?;
                let batch = batch?;
                file.write(&batch)?;
                self.progress.advance(batch.num_rows() as u64, 0);
            }
            let written = file.finish()?;
            self.progress.advance(0, cost(self.rows, job));
            files.push(StagedFile {
                name: job.name.clone(),
                xxh3: written.xxh3,
                proof: FileProof::holding(written.rows),
            });
        }
        Ok(files)
    }

    /// A quarter of a thread's: two to sort new rows, one to encode, one to read stored rows.
    fn share_of_memory(&self) -> usize {
        self.resources.memory_per_thread() / 4
    }

    /// The stored columns and the cell, by cell and then in `order`.
    fn new_rows(&self, unit: &Unit, order: &Order) -> Result<Batches<'_>> {
        let cells = unit.cells.clone().unwrap_or_default();
        let mut pieces =
            if cells.is_empty() { Vec::new() } else { self.rows.pieces(cells.clone()) };
        let (share, shares) = unit.jobs[0].1.share;
        let pieces = pieces
            .drain(pieces.len() * share / shares..pieces.len() * (share + 1) / shares)
            .collect_vec();
        let width = self.spec.columns.len();
        let batches = pieces.into_iter().map(move |piece| {
            let mut batch = piece.read()?;
            if batch.num_columns() == width + 1 {
                return Ok(batch);
            }
            batch.remove_column(width + 1);
            let numbers = batch.remove_column(width);
            self.dropped
                .remove_from(batch, numbers.as_primitive::<UInt64Type>().values().iter().copied())
        });
        let by_cell = (cells.len() > 1).then(|| SortKey::ascending(width));
        let order = Order::new(by_cell.into_iter().chain(order.keys().iter().copied()));
        self.sorted(Box::new(batches), order, 2 * self.share_of_memory())
    }

    /// Sources that are each in `order`.
    fn old_rows<'s>(&'s self, files: &'s [OldFile], order: &Order) -> Result<Vec<Batches<'s>>> {
        if files.len() <= MERGED_FILES {
            return files.iter().map(|file| self.read(file)).collect();
        }
        let batches = files.iter().map(|file| self.read(file)).flatten_ok().map(Result::flatten);
        Ok(vec![self.sorted(Box::new(batches), order.clone(), self.share_of_memory())?])
    }

    fn read<'s>(&self, file: &'s OldFile) -> Result<Batches<'s>> {
        let mut next_row = 0;
        let batches = stored::read_strictly(self.spec, &file.location, &file.stamp, self.unit)?;
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch?;
            let numbers = next_row..next_row + batch.num_rows() as u64;
            next_row = numbers.end;
            file.dropped.remove_from(batch, numbers)
        })))
    }

    fn sorted<'s>(&self, batches: Batches<'s>, order: Order, memory: usize) -> Result<Batches<'s>> {
        if order.keys().is_empty() {
            return Ok(batches);
        }
        let mut sorter = Sorter::new(order, memory, self.resources);
        for batch in batches {
            sorter.push(batch?)?;
        }
        Ok(Box::new(sorter.finish()?.map(|batch| Ok(batch?))))
    }
}

/// Hands out rows that are sorted by cell, one cell after another.
struct ByCell<'a> {
    batches: Batches<'a>,
    rest: Option<RecordBatch>,
}

impl ByCell<'_> {
    /// More rows of `cell`, without that column.
    fn next_of(&mut self, cell: u32) -> Result<Option<RecordBatch>> {
        while self.rest.as_ref().is_none_or(|rest| rest.num_rows() == 0) {
            let Some(batch) = self.batches.next() else { return Ok(None) };
            self.rest = Some(batch?);
        }
        let Some(rest) = self.rest.as_mut().filter(|rest| cells_of(rest)[0] == cell) else {
            return Ok(None);
        };
        let count = cells_of(rest).partition_point(|&other| other == cell);
        let mut rows = rest.slice(0, count);
        *rest = rest.slice(count, rest.num_rows() - count);
        rows.remove_column(rows.num_columns() - 1);
        Ok(Some(rows))
    }
}
