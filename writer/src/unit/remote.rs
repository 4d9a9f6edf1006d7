//! Units on a cluster. Their rows and their files travel through staging, which every node reaches.

use arrow::array::{AsArray, BooleanArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::UInt64Type;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::{TableSpec, TimestampUnit};
use skep_metastore::{PartitionWrite, StagedFile, Transaction};
use skep_runtime::Resources;
use skep_storage::runs::RunPacker;
use skep_storage::{Location, Outbox, Sent};
use skep_table::TableReader;

use super::SortGroup;
use super::finish::Finisher;
use crate::keys::Dropped;
use crate::rows::{NewRows, Piece};
use crate::{Error, Result};

type Files = Vec<(StagedFile, Option<Sent>)>;

/// Sorts, merges and encodes some files of a write, on any node.
#[derive(Serialize, Deserialize)]
pub struct WriteUnit {
    spec: TableSpec,
    reader: TableReader,
    timestamps: TimestampUnit,
    rows: Vec<Piece>,
    /// The origins of the rows that do not stay, in order.
    dropped: Vec<u64>,
    unit: SortGroup,
    /// For each file, where attempts leave it.
    places: Vec<Location>,
}

impl skep_runtime::Unit for WriteUnit {
    const KIND: &'static str = "write";
    type Output = Files;
    type Error = Error;

    fn run(mut self, resources: &Resources) -> Result<Files> {
        let outboxes: Vec<_> =
            self.places.iter().map(|place| Outbox::for_attempt(place, resources)).try_collect()?;
        for (output, outbox) in self.unit.outputs.iter_mut().zip(&outboxes) {
            output.directory = outbox.path().into();
        }
        let width = self.spec.columns.len();
        let rows = self.rows.iter().flat_map(Piece::read).map(|batch| {
            let mut batch = batch?;
            if batch.num_columns() == width + 1 {
                return Ok(batch);
            }
            // The two columns that the key enforcer added.
            let (origins, _) = (batch.remove_column(width + 1), batch.remove_column(width));
            let stays = BooleanArray::from_unary(origins.as_primitive::<UInt64Type>(), |origin| {
                self.dropped.binary_search(&origin).is_err()
            });
            Ok(filter_record_batch(&batch, &stays)?)
        });
        let progress = resources.progress("writing", Some(self.unit.cost));
        let finisher = Finisher {
            spec: &self.spec,
            reader: &self.reader,
            unit: self.timestamps,
            resources,
            progress,
        };
        let files = finisher.run(&self.unit, Box::new(rows), |_, _| {})?;
        let send = |(file, outbox): (StagedFile, &Outbox)| {
            Ok(outbox.send(&file.name).map(|sent| (file, Some(sent)))?)
        };
        files.into_iter().zip(&outboxes).map(send).collect()
    }
}

/// Gives each unit's files, as the attempt that answered left them.
pub(super) fn run(
    Finisher { spec, reader, unit: timestamps, resources, progress }: &Finisher,
    units: Vec<SortGroup>,
    (rows, dropped): (&NewRows, &Dropped),
    writes: &[PartitionWrite],
    transaction: &Transaction,
) -> Result<Vec<Files>> {
    let units = resources.run_units(units, |unit| -> Result<_> {
        let cells = unit.cells.clone().unwrap_or_default();
        let rows = match rows {
            NewRows::Packed(rows) => unit.own_share(rows.pieces(cells.clone())).collect(),
            NewRows::Here(_) if cells.is_empty() => Vec::new(),
            NewRows::Here(rows) => {
                let mut packer = RunPacker::new(&transaction.scratch()?, resources)?;
                packer.add_part(unit.new_rows(rows, spec.columns.len(), &dropped.new))?;
                packer.finish()?.extent(0..1).map(Piece::of).into_iter().collect()
            }
        };
        progress.advance(0, unit.cost);
        Ok(WriteUnit {
            spec: TableSpec::clone(spec),
            reader: (*reader).clone(),
            timestamps: *timestamps,
            rows,
            dropped: cells
                .filter_map(|cell| dropped.origins.get(&cell))
                .flatten()
                .copied()
                .sorted()
                .collect(),
            places: unit
                .outputs
                .iter()
                .map(|output| transaction.attempts_at(&writes[output.write]))
                .try_collect()?,
            unit,
        })
    })?;
    resources.distribute(units)
}
