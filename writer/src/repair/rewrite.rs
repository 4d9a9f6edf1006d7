//! Passes stored rows through the writer, and compares what comes out with what went in.

use std::collections::{HashMap, HashSet};
use std::iter::repeat_n;

use arrow::array::RecordBatch;
use itertools::Itertools;
use parking_lot::Mutex;
use skep_layout::{TimestampUnit, Value, arrow_schema};
use skep_metastore::{Partition, PartitionWrite, Snapshot, Transaction};
use skep_runtime::{Progress, Resources};
use skep_table::{DataFile, TableReader, admit};
use skep_validator::Checksum;

use super::KeptRows;
use crate::error::place;
use crate::{Duplicates, Error, Intake, Mode, Request, Result, stored};

/// Timestamps go through whole, whatever unit the table's queries use.
const UNIT: TimestampUnit = TimestampUnit::Exact;
/// An origin holds the row in this many low bits, and the file's number above them.
const ROW_BITS: u32 = 40;

pub struct Rewriter<'a> {
    /// Only the partitions and files whose rows stay in the table.
    pub snapshot: &'a Snapshot,
    pub transaction: &'a Transaction,
    pub resources: &'a Resources,
}

pub struct Rewritten {
    pub write: PartitionWrite,
    pub rows: u64,
    pub rows_dropped: u64,
}

impl Rewriter<'_> {
    /// Writes one partition in the table's current layout, with all of its rows.
    pub fn rewrite(&self, partition: &Partition) -> Result<Vec<Rewritten>> {
        let request = Request {
            partition: partition.values.iter().cloned().map(Some).collect(),
            ..self.request(Duplicates::Allow)
        };
        self.pass(&[partition], request, |_| true, None)
    }

    /// Writes the partitions that lose rows to others of the same key, and those that are `wanted` anyway.
    pub fn drop_duplicates(
        &self,
        duplicates: Duplicates,
        wanted: impl Fn(&str) -> bool,
        kept: Option<&KeptRows>,
    ) -> Result<Vec<Rewritten>> {
        let partitions = self.snapshot.partitions.iter().collect_vec();
        self.pass(&partitions, self.request(duplicates), wanted, kept)
    }

    fn request(&self, duplicates: Duplicates) -> Request {
        Request {
            duplicates,
            force: true,
            max_partitions: u64::MAX,
            unit: UNIT,
            ..Request::new(&self.snapshot.table.spec, Mode::Overwrite)
        }
    }

    fn pass(
        &self,
        partitions: &[&Partition],
        request: Request,
        wanted: impl Fn(&str) -> bool,
        kept: Option<&KeptRows>,
    ) -> Result<Vec<Rewritten>> {
        let files =
            partitions.iter().flat_map(|own| own.files.iter().map(move |file| (*own, file)));
        let files = files.collect_vec();
        let describe = |origin: u64| {
            let (partition, file) = files[(origin >> ROW_BITS) as usize];
            format!("{} row {}", partition.path_of(&file.name), origin % (1 << ROW_BITS) + 1)
        };
        let reader = admit(self.snapshot)?;
        let intake = Intake::new(self.snapshot, request.clone(), self.resources)?;
        let progress =
            self.progress("reading", files.iter().map(|(_, file)| file.stamp.size).sum());
        let sums =
            self.resources.run_units(files.iter().zip(0..), |((partition, file), number)| {
                let mut next: u64 = number << ROW_BITS;
                let sum = self.read(&request, &reader, &reader.file(partition, file), |rows| {
                    let origins = next..next + rows.num_rows() as u64;
                    next = origins.end;
                    intake.add_from(origins.collect(), rows)
                })?;
                progress.advance(sum.rows, file.stamp.size);
                Ok::<_, Error>((partition.name.as_str(), sum))
            })?;
        drop(progress);
        let before: HashMap<_, _> = sums.into_iter().into_grouping_map().sum();
        let before = |name: &str| before.get(name).copied().unwrap_or_default();

        let dropped = Mutex::new(Checksum::default());
        let plan = intake.finish_keeping(&|rows| {
            let sum = Checksum::of(rows)?;
            let mut dropped = dropped.lock();
            *dropped = *dropped + sum;
            kept.map_or(Ok(()), |kept| kept.add(rows))
        });
        let mut plan = plan.map_err(|error| error.locate(describe))?;
        let loses_rows: HashSet<_> = (plan.partitions().into_iter())
            .filter(|change| change.rows_added < before(&change.name).rows)
            .map(|change| change.name)
            .collect();
        plan.retain(|change| loses_rows.contains(&change.name) || wanted(&change.name));
        let writes = plan.stage(self.transaction)?;

        let went_in = writes.iter().map(|write| before(&write.name)).sum();
        let dropped = dropped.into_inner();
        self.compare(&request, &writes, went_in, dropped)?;
        let rewritten = writes.into_iter().map(|write| {
            let rows = write.files.iter().map(|file| file.rows).sum();
            Rewritten { rows, rows_dropped: before(&write.name).rows - rows, write }
        });
        Ok(rewritten.collect())
    }

    /// Reads the staged files back.
    fn compare(
        &self,
        request: &Request,
        writes: &[PartitionWrite],
        went_in: Checksum,
        dropped: Checksum,
    ) -> Result<()> {
        let reader = admit(self.snapshot)?;
        let mut files = Vec::new();
        for write in writes {
            files.extend(reader.staged_files(write)?);
        }
        let progress = self.progress("comparing", files.iter().map(|file| file.stamp.size).sum());
        let sums = self.resources.run_units(&files, |file| {
            let sum = self.read(request, &reader, file, |_| Ok(()))?;
            progress.advance(sum.rows, file.stamp.size);
            Ok::<_, Error>(sum)
        })?;
        let came_out = sums.into_iter().sum::<Checksum>() + dropped;
        if came_out == went_in {
            return Ok(());
        }
        let name = writes.iter().exactly_one().map_or("", |write| &write.name);
        Err(Error::Invalid(format!(
            "the rewritten files of {} do not read back as the old ones do ({} rows in, {} out, \
             checksums differ), so nothing was changed",
            place(&self.snapshot.table.name, name),
            went_in.rows,
            came_out.rows
        )))
    }

    /// Hands over a file's rows with the request's columns.
    fn read(
        &self,
        request: &Request,
        reader: &TableReader,
        file: &DataFile,
        mut take: impl FnMut(&RecordBatch) -> Result<()>,
    ) -> Result<Checksum> {
        let spec = &self.snapshot.table.spec;
        let values = &file.partition.values;
        let columns = request.columns(spec);
        let (schema, mut sum) = (arrow_schema(&columns, UNIT), Checksum::default());
        for batch in stored::read_strictly(reader, file, UNIT)? {
            self.resources.check_cancelled()?;
            let (_, mut arrays, rows) = batch?.into_parts();
            for (column, value) in columns[spec.columns.len()..].iter().zip(values) {
                arrays.push(Value::to_array(repeat_n(value, rows), &column.data_type, UNIT)?);
            }
            let batch = RecordBatch::try_new(schema.clone(), arrays)?;
            sum = sum + Checksum::of(&batch)?;
            take(&batch)?;
        }
        Ok(sum)
    }

    fn progress(&self, doing: &str, bytes: u64) -> Progress {
        self.resources.progress(&format!("{doing} {}", self.snapshot.table.name), Some(bytes))
    }
}
