//! Sorts a unit's new rows, merges them with the stored ones, and encodes its files.

use std::path::Path;

use arrow::array::RecordBatch;
use itertools::Itertools;
use skep_layout::{SortColumn, TableSpec, TimestampUnit};
use skep_metastore::{StagedFile, Survey};
use skep_runtime::{Progress, Resources};
use skep_storage::format::{FileWriter, has_nanos, in_unit};
use skep_storage::runs::{Order, SortKey, Sorter, cells_of, merge};
use skep_table::TableReader;

use super::{Batches, Output, SortGroup};
use crate::files::OldFile;
use crate::{Result, stored};

/// More runs of a bucket than this are read one at a time, to bound open files and their buffers.
const MERGED_FILES: usize = 4;

pub(super) struct Finisher<'a> {
    pub spec: &'a TableSpec,
    pub reader: &'a TableReader,
    pub unit: TimestampUnit,
    pub resources: &'a Resources,
    pub progress: Progress,
}

impl Finisher<'_> {
    /// `new_rows` have the stored columns and then their cell. `finished` hears each file's size.
    pub fn run(
        &self,
        unit: &SortGroup,
        new_rows: Batches,
        finished: impl Fn(&Path, u64),
    ) -> Result<Vec<StagedFile>> {
        let key = |sort: &SortColumn| {
            let column = stored::position(self.spec, &sort.name)?;
            Ok(SortKey { column, direction: sort.direction })
        };
        let order = Order::new(unit.sort.iter().map(key).collect::<Result<Vec<_>>>()?);
        let columns = &self.spec.columns;
        let has_timestamps = columns.iter().any(|column| column.data_type.has_timestamps());
        let cell = SortKey::ascending(self.spec.columns.len());
        let by_cell = unit.cells.as_ref().is_some_and(|cells| cells.len() > 1).then_some(cell);
        let by_cell = Order::new(by_cell.into_iter().chain(order.keys().iter().copied()));
        let batches = self.sorted(new_rows, by_cell, 2 * self.share_of_memory())?;
        let mut new = ByCell { batches, rest: None };
        let mut files = Vec::new();
        for Output { directory, job, cost, .. } in &unit.outputs {
            let path = &directory.join(&job.name);
            let is_mixed = has_timestamps
                && self.unit == TimestampUnit::Micros
                && job.old.iter().any(|old| old.may_have_nanos);
            let mut sources = self.old_rows(
                &job.old,
                &order,
                if is_mixed { TimestampUnit::Exact } else { self.unit },
            )?;
            let new_rows = std::iter::from_fn(|| new.next_of(job.cell?).transpose());
            sources.push(match is_mixed {
                true => Box::new(
                    new_rows.map(|batch| Ok(in_unit(&batch?, columns, TimestampUnit::Exact)?)),
                ),
                false => Box::new(new_rows),
            });
            let options = job
                .inherited
                .options(self.spec)?
                .with_sort(&unit.sort)
                .with_memory(self.share_of_memory());
            let mut survey = Survey { columns: columns.len(), ..Survey::default() };
            let mut file = FileWriter::create(path, &options)?;
            for batch in merge(sources, &order) {
                self.resources.check_cancelled()?;
                let batch = job.inherited.repeated.after(batch?, columns.len())?;
                for (column, array) in
                    columns.iter().zip(batch.columns()).filter(|_| has_timestamps)
                {
                    if !survey.nanos.contains(&column.name) && has_nanos(array, &column.data_type) {
                        survey.nanos.push(column.name.clone());
                    }
                }
                file.write(&batch)?;
                self.progress.advance(batch.num_rows() as u64, 0);
            }
            let written = file.finish()?;
            finished(path, written.bytes);
            self.progress.advance(0, *cost);
            files.push(StagedFile {
                name: job.name.clone(),
                xxh3: written.xxh3,
                rows: written.rows,
                survey: has_timestamps.then(|| Box::new(survey)),
            });
        }
        Ok(files)
    }

    /// A quarter of a thread's: two to sort new rows, one to encode, one to read stored rows.
    fn share_of_memory(&self) -> usize {
        self.resources.memory_per_thread() / 4
    }

    /// Sources that are each in `order`.
    fn old_rows<'s>(
        &'s self,
        files: &'s [OldFile],
        order: &Order,
        unit: TimestampUnit,
    ) -> Result<Vec<Batches<'s>>> {
        if files.len() <= MERGED_FILES {
            return files.iter().map(|file| self.read(file, unit)).collect();
        }
        let batches =
            files.iter().map(move |file| self.read(file, unit)).flatten_ok().map(Result::flatten);
        Ok(vec![self.sorted(Box::new(batches), order.clone(), self.share_of_memory())?])
    }

    fn read<'s>(&self, file: &'s OldFile, unit: TimestampUnit) -> Result<Batches<'s>> {
        let mut next_row = 0;
        let batches = stored::read_strictly(self.reader, &file.data, unit)?;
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
