//! The first phase of a write: rows come in, and are scattered into their cells.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Schema, SchemaRef};
use skep_layout::{Value, arrow_schema};
use skep_metastore::Snapshot;
use skep_runtime::Resources;
use skep_storage::Location;
use skep_storage::runs::Scatter;
use skep_table::TableReader;

use crate::distributed::Routed;
use crate::keys::{Dropped, KeyEnforcer, RowBits};
use crate::route::{Router, Routes};
use crate::rows::NewRows;
use crate::{Plan, Request, Result};

/// Takes the rows of one write from any number of threads.
///
/// It holds up to half of the memory. The other half is for whatever makes the rows, and then for
/// sorting and encoding them.
pub struct Intake<'a> {
    snapshot: &'a Snapshot,
    reader: TableReader,
    request: Request,
    resources: Resources,
    router: Router<'a>,
    enforcer: KeyEnforcer<'a>,
    /// The stored columns, then those that the enforcer adds.
    schema: SchemaRef,
    scatter: Scatter,
}

/// All the rows of a write.
pub(crate) struct Arrived<'a> {
    pub snapshot: &'a Snapshot,
    pub reader: TableReader,
    pub request: Request,
    /// With the memory that the rows leave free.
    pub resources: Resources,
    pub routes: Routes<'a>,
    pub rows: NewRows,
}

impl<'a> Intake<'a> {
    /// The snapshot must be taken after the transaction began.
    pub fn new(snapshot: &'a Snapshot, request: Request, resources: &Resources) -> Result<Self> {
        Self::knowing(snapshot, request, None, resources)
    }

    pub(crate) fn knowing(
        snapshot: &'a Snapshot,
        request: Request,
        vacant: Option<&'a BTreeSet<String>>,
        resources: &Resources,
    ) -> Result<Self> {
        let table = &snapshot.table;
        let reader = skep_table::admit(snapshot)?;
        // An unwritable format is refused before any input is read.
        skep_storage::format::WriteOptions::for_table(&table.spec)?;
        let half = resources.clone().with_memory(resources.memory() / 2);
        let enforcer = KeyEnforcer::new(table, &request, half.memory())?;
        let stored = arrow_schema(&table.spec.columns, request.unit);
        let schema = Schema::new([stored.fields().to_vec(), enforcer.fields()].concat());
        Ok(Self {
            snapshot,
            reader,
            router: Router::new(snapshot, &request, vacant)?,
            scatter: Scatter::new(&schema, half.memory(), resources),
            schema: Arc::new(schema),
            resources: half,
            request,
            enforcer,
        })
    }

    /// Adds rows that have [`Request::columns`]. Where order is free, `sequence` decides it.
    pub fn add(&self, sequence: u64, batch: &RecordBatch) -> Result<()> {
        self.scatter_batch(sequence, batch, None)
    }

    /// Adds rows, each with an ascending number by which [`Error::locate`] can name it.
    pub fn add_from(&self, origins: Vec<u64>, batch: &RecordBatch) -> Result<()> {
        self.scatter_batch(origins.first().copied().unwrap_or(0), batch, Some(origins))
    }

    /// Takes tombstones: rows with [`Request::columns`] whose keys are to leave the table. Only their
    /// keys and their versions count.
    pub fn delete_keys(&self, origins: Vec<u64>, batch: &RecordBatch) -> Result<()> {
        let (spec, rows) = (&self.snapshot.table.spec, batch.num_rows());
        if rows == 0 {
            return Ok(());
        }
        let mut columns = batch.columns().to_vec();
        for (level, (column, fixed)) in
            spec.partition_columns.iter().zip(&self.request.partition).enumerate()
        {
            if let Some(value) = fixed {
                columns.insert(
                    spec.columns.len() + level,
                    Value::to_array(
                        std::iter::repeat_n(value, rows),
                        &column.data_type,
                        self.request.unit,
                    )?,
                );
            }
        }
        self.enforcer.bury(columns, origins, &self.resources)
    }

    fn scatter_batch(
        &self,
        sequence: u64,
        batch: &RecordBatch,
        origins: Option<Vec<u64>>,
    ) -> Result<()> {
        self.resources.check_cancelled()?;
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let cells = self.router.cells(batch)?;
        if let Some(due) = self.router.rows_not_landed(&cells) {
            let kept =
                |origins: Vec<u64>| due.values().set_indices().map(|row| origins[row]).collect();
            return self.scatter_batch(
                sequence,
                &filter_record_batch(batch, &due)?,
                origins.map(kept),
            );
        }
        let marks = self.enforcer.pass(batch, &cells, origins, &self.router)?;
        let columns = [&batch.columns()[..self.snapshot.table.spec.columns.len()], &marks].concat();
        let batch = RecordBatch::try_new(self.schema.clone(), columns)?;
        Ok(self.scatter.add(sequence, &batch, cells)?)
    }

    /// Settles which rows stay, and refuses a write that would do harm. Nothing is staged yet.
    pub fn finish(self) -> Result<Plan<'a>> {
        self.finish_keeping(&|_| Ok(()))
    }

    /// Also removes these stored rows, each by its place in its file. For a request that drops no duplicates.
    pub fn finish_removing(
        self,
        stored: impl Iterator<Item = (Location, RowBits)>,
    ) -> Result<Plan<'a>> {
        let (arrived, dropped) = self.settle(&|_| Ok(()))?;
        Plan::new(arrived, Dropped { stored: stored.collect(), ..dropped })
    }

    /// Also hands over, from any thread and with all of the table's columns, the rows that
    /// [`Request::duplicates`] drops.
    pub(crate) fn finish_keeping(
        self,
        keep: &(dyn Fn(&RecordBatch) -> Result<()> + Sync),
    ) -> Result<Plan<'a>> {
        let (arrived, dropped) = self.settle(keep)?;
        Plan::new(arrived, dropped)
    }

    /// Ends an executor's part of a write, and leaves its rows in `shared`.
    pub(crate) fn pack(self, shared: &Location, ranges: u32) -> Result<Routed> {
        let (routes, rows, resources) =
            (self.router.into_routes(), self.scatter.finish(), &self.resources);
        Ok(Routed {
            keys: self.enforcer.pack(&routes, &rows, (shared, ranges), resources)?,
            rows: rows.pack(
                (0..routes.cell_count()).map(|cell| cell..cell + 1),
                shared,
                resources,
            )?,
            partitions: routes.list.into_iter().map(|route| (route.values, route.cells)).collect(),
        })
    }

    fn settle(
        self,
        keep: &(dyn Fn(&RecordBatch) -> Result<()> + Sync),
    ) -> Result<(Arrived<'a>, Dropped)> {
        let Self { snapshot, reader, request, resources, router, enforcer, scatter, .. } = self;
        let arrived = Arrived {
            snapshot,
            reader,
            request,
            resources,
            routes: router.into_routes(),
            rows: NewRows::Here(scatter.finish()),
        };
        let dropped = enforcer.settle(&arrived, keep)?;
        Ok((arrived, dropped))
    }
}
