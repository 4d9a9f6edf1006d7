//! Key enforcement on a cluster, by range of hashes.
//!
//! The steps are those of one machine, each as units: find the hashes that occur twice, gather the
//! rows that have them, and judge each key's rows. With no repeat, only the first is taken. A new
//! row's number is its origin, as no executor knows how many rows the others have.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Field, Schema, UInt64Type};
use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skep_keystore::HashFilter;
use skep_keystore::hash::hash_keys;
use skep_layout::{TimestampUnit, Value};
use skep_metastore::Table;
use skep_runtime::{Resources, Unit};
use skep_storage::runs::{Extent, PackedRun, Scatter, Scattered, cells_of};
use skep_storage::{Location, Outbox, Sent};
use skep_table::{DataFile, TableReader};

use super::deduplicate::{Deduplication, Ties, refuse_ties};
use super::dropped::Losers;
use super::suspects::{Gatherer, stored_files};
use super::{Dropped, KeyEnforcer, UniqueKey};
use crate::intake::Arrived;
use crate::route::Routes;
use crate::rows::{NewRows, Piece};
use crate::{Destination, Duplicates, Error, Result};

/// What an executor leaves for the enforcement of a key, beside its rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct PackedKeys {
    /// Of rows and tombstones, by range.
    hashes: PackedRun,
    tombstones: Option<Extent>,
}

impl KeyEnforcer<'_> {
    pub fn pack(
        self,
        routes: &Routes,
        rows: &Scattered,
        (shared, ranges): (&Location, u32),
        resources: &Resources,
    ) -> Result<Option<PackedKeys>> {
        let Some(key) = &self.key else { return Ok(None) };
        drop(self.hashes);
        let schema = Arc::new(Schema::new(vec![Field::new("hash", DataType::UInt64, false)]));
        let hashes = Scatter::new(&schema, resources.memory() / 2, resources);
        let add = |key: Vec<_>| {
            let found = hash_keys(&key)?;
            let cells =
                found.iter().map(|hash| (hash >> (u64::BITS - ranges.ilog2())) as u32).collect();
            Result::<_>::Ok(hashes.add(
                0,
                &RecordBatch::try_new(schema.clone(), vec![Arc::new(UInt64Array::from(found))])?,
                cells,
            )?)
        };
        for batch in rows.read(0..routes.cell_count()) {
            let batch = batch?;
            add(key
                .columns
                .iter()
                .map(|at| routes.column(&self.table.spec, *at, &batch, cells_of(&batch), self.unit))
                .try_collect()?)?;
        }
        let mut tombstones = None;
        if let Some(buried) = self.tombstones.into_inner().map(Scatter::finish) {
            for batch in buried.read(0..1) {
                add(batch?.project(&key.columns)?.into_parts().1)?;
            }
            tombstones = buried.pack(each(1), shared, resources)?.extent(0..1);
        }
        Ok(Some(PackedKeys {
            hashes: hashes.finish().pack(each(ranges), shared, resources)?,
            tombstones,
        }))
    }
}

fn each(cells: u32) -> impl Iterator<Item = Range<u32>> {
    (0..cells).map(|cell| cell..cell + 1)
}

/// What every unit needs to know of the key.
#[derive(Serialize, Deserialize)]
struct Rule {
    table: Table,
    duplicates: Duplicates,
    unit: TimestampUnit,
}

impl Rule {
    fn key(&self) -> Result<UniqueKey<'_>> {
        UniqueKey::choose(&self.table, &self.duplicates)?
            .ok_or_else(|| Error::Invalid("the write has no key to enforce".to_owned()))
    }
}

/// Settles which rows stay, as [`KeyEnforcer::settle`] does.
pub(crate) fn settle_packed(
    arrived: &Arrived,
    Destination { table, request, shared, ranges, .. }: &Destination,
    packed: Vec<PackedKeys>,
) -> Result<Dropped> {
    let (Some(key), NewRows::Packed(rows)) =
        (UniqueKey::choose(table, &request.duplicates)?, &arrived.rows)
    else {
        return Ok(Dropped::default());
    };
    let (resources, most) = (&arrived.resources, HashFilter::most(&arrived.resources));
    let (hashes, tombstones): (Vec<_>, Vec<_>) =
        packed.into_iter().map(|keys| (keys.hashes, keys.tombstones)).unzip();
    let (hashes, tombstones) =
        (PackedRun::by_part(&hashes), tombstones.into_iter().flatten().collect_vec());
    let occurring = |times| -> Result<Option<Vec<u64>>> {
        let units = hashes.iter().map(|extents| RepeatsUnit {
            extents: extents.clone(),
            times,
            most: most / *ranges as usize,
        });
        Ok(resources
            .distribute(units.collect())?
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .map(|hashes| hashes.concat()))
    };
    let mut files = if key.drops {
        stored_files(arrived, &key, None, !tombstones.is_empty())?
    } else {
        Vec::new()
    };
    // With no list, every row is a suspect.
    let mut suspect = if files.is_empty() { None } else { occurring(1)? };
    if let Some(new) = &suspect {
        files = stored_files(arrived, &key, Some(new), !tombstones.is_empty())?;
    }
    if files.is_empty() {
        suspect = occurring(2)?;
    }
    if suspect.as_ref().is_some_and(Vec::is_empty) {
        return Ok(Dropped::default());
    }

    let rule = Arc::new(Rule {
        table: table.clone(),
        duplicates: request.duplicates.clone(),
        unit: request.unit,
    });
    let (only, shares) = (
        suspect.map(|hashes| Outbox::send_words(shared, &hashes, resources)).transpose()?,
        2 * *ranges as usize,
    );
    let mut sources = Vec::new();
    let share = arrived.rows.bytes(0..arrived.routes.cell_count()) / shares as u64 + 1;
    for route in &arrived.routes.list {
        let pieces = rows.pieces(route.cells.clone());
        let per_unit = pieces
            .len()
            .div_ceil((arrived.rows.bytes(route.cells.clone()) / share + 1) as usize)
            .max(1);
        sources.extend(
            pieces.chunks(per_unit).map(|pieces| {
                Source::New(route.values.clone(), route.cells.clone(), pieces.to_vec())
            }),
        );
    }
    let stored = (0..)
        .zip(files.iter().map(|(partition, file)| arrived.reader.file(partition, file)))
        .collect_vec();
    sources.extend(
        stored
            .chunks(stored.len().div_ceil(shares).max(1))
            .map(|files| Source::Stored(arrived.reader.clone(), files.to_vec())),
    );
    sources.extend(
        tombstones
            .chunks(tombstones.len().div_ceil(shares).max(1))
            .map(|extents| Source::Tombstones(extents.to_vec())),
    );
    let gather = |source| SuspectsUnit {
        rule: Arc::clone(&rule),
        source,
        only: only.clone(),
        ranges: *ranges,
        shared: shared.clone(),
    };
    let suspects =
        PackedRun::by_part(&resources.distribute(sources.into_iter().map(gather).collect())?);
    let judge = |extents| JudgeUnit { rule: Arc::clone(&rule), extents };
    let verdicts = resources.distribute(
        suspects.into_iter().filter(|extents| !extents.is_empty()).map(judge).collect(),
    )?;
    let (ties, losers): (Vec<_>, Vec<_>) =
        verdicts.into_iter().map(|verdict| (verdict.ties, verdict.losers)).unzip();
    refuse_ties(table, &key, ties, &files)?;
    let mut dropped = Dropped::default();
    losers.into_iter().flatten().for_each(|losers| dropped.add(losers, arrived, &files));
    Ok(dropped)
}

/// Finds the hashes of one range that occur at least so many times.
#[derive(Serialize, Deserialize)]
pub struct RepeatsUnit {
    extents: Vec<Extent>,
    times: usize,
    most: usize,
}

impl Unit for RepeatsUnit {
    const KIND: &'static str = "load-keys";
    /// `None` if there are more than the most.
    type Output = Option<Vec<u64>>;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Self::Output> {
        let bytes =
            self.extents.iter().map(|extent| extent.rows * size_of::<u64>() as u64).sum::<u64>();
        let (passes, mut found) = (bytes.div_ceil(resources.memory() as u64 / 2), Vec::new());
        for pass in 0..passes {
            let mut hashes = Vec::new();
            for batch in self.extents.iter().flat_map(Extent::read) {
                resources.check_cancelled()?;
                hashes.extend(
                    batch?
                        .column(0)
                        .as_primitive::<UInt64Type>()
                        .values()
                        .iter()
                        .copied()
                        .filter(|hash| hash % passes == pass),
                );
            }
            hashes.sort_unstable();
            found.extend(
                hashes
                    .chunk_by(u64::eq)
                    .filter(|equal| equal.len() >= self.times)
                    .map(|equal| equal[0])
                    .take(self.most + 1),
            );
            if found.len() > self.most {
                return Ok(None);
            }
        }
        found.sort_unstable();
        Ok(Some(found))
    }
}

/// Packs, by range, the rows of one source whose hashes are suspect.
#[derive(Serialize, Deserialize)]
pub struct SuspectsUnit {
    rule: Arc<Rule>,
    source: Source,
    only: Option<Sent>,
    ranges: u32,
    shared: Location,
}

#[derive(Serialize, Deserialize)]
enum Source {
    /// Of one partition, with its cells.
    New(Vec<Value>, Range<u32>, Vec<Piece>),
    Stored(TableReader, Vec<(u32, DataFile)>),
    Tombstones(Vec<Extent>),
}

impl Unit for SuspectsUnit {
    const KIND: &'static str = "load-suspects";
    type Output = PackedRun;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<PackedRun> {
        let (key, spec) = (self.rule.key()?, &self.rule.table.spec);
        let gatherer = Gatherer::new(spec, self.rule.unit, &key, self.ranges.ilog2(), resources);
        let only = self.only.map(|hashes| hashes.words().map(HashFilter::new)).transpose()?;
        let is_suspect = |hash| only.as_ref().is_none_or(|only| only.contains(hash));
        match self.source {
            Source::New(values, cells, pieces) => {
                let routes = Routes::of_cells(vec![(values, cells)]);
                for batch in pieces.iter().flat_map(Piece::read) {
                    let (schema, mut columns, _) = batch?.into_parts();
                    columns[spec.columns.len()] = columns[spec.columns.len() + 1].clone();
                    gatherer.add_new(
                        &RecordBatch::try_new(schema, columns)?,
                        &routes,
                        is_suspect,
                    )?;
                }
            }
            Source::Stored(reader, files) => {
                for (home, file) in files {
                    gatherer.add_stored(home, &reader, &file, |hashes| {
                        hashes.iter().copied().map(is_suspect).collect()
                    })?;
                }
            }
            Source::Tombstones(extents) => extents
                .iter()
                .flat_map(Extent::read)
                .try_for_each(|batch| gatherer.add_tombstones(&batch?))?,
        }
        Ok(gatherer.finish().pack(each(self.ranges), &self.shared, resources)?)
    }
}

/// Decides which rows of one range stay.
#[derive(Serialize, Deserialize)]
pub struct JudgeUnit {
    rule: Arc<Rule>,
    extents: Vec<Extent>,
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    ties: Ties,
    losers: Vec<Losers>,
}

impl Unit for JudgeUnit {
    const KIND: &'static str = "load-duplicates";
    type Output = Verdict;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Verdict> {
        let (key, losers) = (self.rule.key()?, Mutex::new(Vec::new()));
        let lose = |_: &RecordBatch, more| {
            losers.lock().push(more);
            Ok(())
        };
        let ties = Deduplication::new(&self.rule.table, &key, resources, &lose)
            .run(self.extents.iter().flat_map(Extent::read))?;
        Ok(Verdict { ties, losers: losers.into_inner() })
    }
}
