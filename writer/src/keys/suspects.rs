//! Gathers the new and stored rows that may share a key with a new row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array, UInt64Array, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use itertools::Itertools;
use parking_lot::Mutex;
use skep_keystore::hash::hash_keys;
use skep_layout::{TableSpec, TimestampUnit, Value, arrow_schema};
use skep_metastore::{ListedFile, Partition};
use skep_runtime::Resources;
use skep_storage::runs::{Scatter, Scattered, cells_of};
use skep_table::{DataFile, TableReader};
use skep_validator::keys::files_holding;

use super::UniqueKey;
use crate::intake::Arrived;
use crate::route::Routes;
use crate::{Result, stored};

/// Suspects are scattered by this many of their hash's top bits.
pub(super) const RANGE_BITS: u32 = 6;

/// What a suspect has after the table's columns.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    /// A new row's number from the enforcer, or a stored row's in its file.
    Number,
    Origin,
    /// A new row's cell, or a stored row's place in [`Suspects::files`].
    Home,
    Kind,
}

/// What a suspect is. Of one key's rows, they are met in this order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Tombstone,
    New,
    Stored,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Tombstone, Self::New, Self::Stored];

    fn repeated(self, rows: usize) -> ArrayRef {
        Arc::new(UInt32Array::from_value(self as u32, rows))
    }
}

pub(super) type StoredFile<'a> = (&'a Partition, &'a ListedFile);

pub(super) struct Suspects<'a> {
    pub rows: Scattered,
    pub files: Vec<StoredFile<'a>>,
}

/// `hashes` are those of all new rows. Without them, every row is a suspect.
pub(super) fn gather<'a>(
    arrived: &Arrived<'a>,
    new: &Scattered,
    key: &UniqueKey,
    mut hashes: Option<Vec<u64>>,
    tombstones: Option<&Scattered>,
) -> Result<Suspects<'a>> {
    let gatherer = Gatherer::new(
        &arrived.snapshot.table.spec,
        arrived.request.unit,
        key,
        RANGE_BITS,
        &arrived.resources,
    );
    // For each new hash, whether it was met twice.
    let mut twice = Vec::new();
    if let Some(hashes) = &mut hashes {
        hashes.sort_unstable();
        twice.extend(hashes.chunk_by(u64::eq).map(|equal| equal.len() > 1));
        hashes.dedup();
    }
    // A clash with a stored row that only refuses is left to the validator.
    let files = if key.drops {
        stored_files(arrived, key, hashes.as_deref(), tombstones.is_some())?
    } else {
        Vec::new()
    };
    let twice = Mutex::new(twice);
    arrived.resources.run_units(files.iter().enumerate(), |(home, &(partition, file))| {
        gatherer.add_stored(
            home as u32,
            &arrived.reader,
            &arrived.reader.file(partition, file),
            |batch_hashes| {
                let Some(hashes) = &hashes else { return vec![true; batch_hashes.len()] };
                let found =
                    batch_hashes.iter().map(|hash| hashes.binary_search(hash).ok()).collect_vec();
                let mut twice = twice.lock();
                found.iter().flatten().for_each(|&new| twice[new] = true);
                found.iter().map(Option::is_some).collect()
            },
        )
    })?;

    let mut twice = twice.into_inner().into_iter();
    hashes.iter_mut().for_each(|hashes| hashes.retain(|_| twice.next() == Some(true)));
    if hashes.as_ref().map_or(key.drops, |hashes| !hashes.is_empty()) {
        let is_suspect =
            |hash| hashes.as_ref().is_none_or(|hashes| hashes.binary_search(&hash).is_ok());
        let pieces = new.pieces(0..arrived.routes.cell_count());
        arrived.resources.run_units(pieces, |piece| {
            gatherer.add_new(&piece.read()?, &arrived.routes, is_suspect)
        })?;
        let pieces = tombstones.map(|tombstones| tombstones.pieces(0..1)).unwrap_or_default();
        arrived.resources.run_units(pieces, |piece| gatherer.add_tombstones(&piece.read()?))?;
    }
    Ok(Suspects { rows: gatherer.finish(), files })
}

/// The files that stay and may hold one of the new keys.
pub(super) fn stored_files<'a>(
    arrived: &Arrived<'a>,
    key: &UniqueKey,
    hashes: Option<&[u64]>,
    has_tombstones: bool,
) -> Result<Vec<StoredFile<'a>>> {
    let Arrived { snapshot, routes, resources, .. } = arrived;
    let stored_count = snapshot.table.spec.columns.len();
    let levels =
        key.columns.iter().filter_map(|column| column.checked_sub(stored_count)).collect_vec();
    let part_of_key =
        |values: &[Value]| levels.iter().map(|&level| values[level].clone()).collect_vec();
    let written: foldhash::HashSet<_> =
        routes.list.iter().map(|route| part_of_key(&route.values)).collect();
    let may_clash = |partition: &Partition| {
        routes.of(&partition.values).is_none_or(|route| route.appends)
            && (has_tombstones || written.contains(&part_of_key(&partition.values)))
    };
    let holding = |hashes: &[u64]| {
        files_holding(snapshot, key.constraint, may_clash, hashes.to_vec(), resources)
    };
    let paths = hashes.map(holding).transpose()?;
    let partitions = snapshot.partitions.iter().filter(|partition| may_clash(partition));
    let files =
        partitions.flat_map(|partition| partition.files.iter().map(move |file| (partition, file)));
    let may_hold = |(partition, file): &(&Partition, &ListedFile)| {
        paths.as_ref().is_none_or(|paths| paths.contains(&partition.path_of(&file.name)))
    };
    Ok(files.filter(may_hold).collect())
}

pub(super) struct Gatherer<'a> {
    spec: &'a TableSpec,
    unit: TimestampUnit,
    range_bits: u32,
    resources: &'a Resources,
    key: &'a UniqueKey<'a>,
    schema: SchemaRef,
    scatter: Scatter,
}

impl<'a> Gatherer<'a> {
    pub fn new(
        spec: &'a TableSpec,
        unit: TimestampUnit,
        key: &'a UniqueKey<'a>,
        range_bits: u32,
        resources: &'a Resources,
    ) -> Self {
        let columns = arrow_schema(spec.all_columns(), unit);
        let marks = [DataType::UInt64, DataType::UInt64, DataType::UInt32, DataType::UInt32];
        let marks = marks.map(|data_type| Arc::new(Field::new("_mark", data_type, true)));
        let schema = Arc::new(Schema::new([columns.fields().as_ref(), &marks].concat()));
        let scatter = Scatter::new(&schema, resources.memory() / 4, resources);
        Self { spec, unit, range_bits, resources, key, schema, scatter }
    }

    pub fn finish(self) -> Scattered {
        self.scatter.finish()
    }

    pub fn add_new(
        &self,
        rows: &RecordBatch,
        routes: &Routes,
        is_suspect: impl Fn(u64) -> bool,
    ) -> Result<()> {
        let spec = self.spec;
        let column = |position| routes.column(spec, position, rows, cells_of(rows), self.unit);
        let mut columns: Vec<_> = (0..spec.all_columns().count()).map(column).try_collect()?;
        // The enforcer's number and origin, and the cell.
        columns.extend_from_slice(&rows.columns()[spec.columns.len()..]);
        columns.push(Kind::New.repeated(rows.num_rows()));
        self.add(columns, |hashes| hashes.iter().map(|&hash| is_suspect(hash)).collect())
    }

    pub fn add_tombstones(&self, rows: &RecordBatch) -> Result<()> {
        let (mut columns, count) = (rows.columns().to_vec(), rows.num_rows());
        // Their origin and cell are in place, and they need no number.
        columns.insert(columns.len() - 2, Arc::new(UInt64Array::from_value(0, count)));
        columns.push(Kind::Tombstone.repeated(count));
        self.add(columns, |hashes| vec![true; hashes.len()])
    }

    pub fn add_stored(
        &self,
        home: u32,
        reader: &TableReader,
        file: &DataFile,
        choose: impl Fn(&[u64]) -> Vec<bool>,
    ) -> Result<()> {
        let (spec, unit, mut first) = (self.spec, self.unit, 0);
        for batch in stored::read_strictly(reader, file, unit)? {
            self.resources.check_cancelled()?;
            let (_, mut columns, rows) = batch?.into_parts();
            for (column, value) in spec.partition_columns.iter().zip(&file.partition.values) {
                columns.push(Value::to_array(
                    std::iter::repeat_n(value, rows),
                    &column.data_type,
                    unit,
                )?);
            }
            columns.push(Arc::new(UInt64Array::from_iter_values(first..first + rows as u64)));
            columns.push(new_null_array(&DataType::UInt64, rows));
            columns.push(Arc::new(UInt32Array::from(vec![home; rows])));
            columns.push(Kind::Stored.repeated(rows));
            self.add(columns, &choose)?;
            first += rows as u64;
        }
        Ok(())
    }

    fn add(&self, columns: Vec<ArrayRef>, choose: impl Fn(&[u64]) -> Vec<bool>) -> Result<()> {
        let key = self.key.columns.iter().map(|&column| columns[column].clone()).collect_vec();
        let hashes = hash_keys(&key)?;
        let mut chosen = choose(&hashes);
        // A key with a NULL in it equals no other.
        for nulls in key.iter().filter_map(|array| array.nulls()) {
            chosen.iter_mut().zip(nulls).for_each(|(chosen, is_valid)| *chosen &= is_valid);
        }
        let hashes = hashes.iter().zip(&chosen).filter(|(_, chosen)| **chosen);
        let ranges =
            hashes.map(|(hash, _)| (hash >> (u64::BITS - self.range_bits)) as u32).collect();
        let rows = RecordBatch::try_new(self.schema.clone(), columns)?;
        Ok(self.scatter.add(0, &filter_record_batch(&rows, &chosen.into())?, ranges)?)
    }
}
