//! The first phase of a write on a cluster, in which no row reaches the coordinator.
//!
//! Each executor takes its portion of the input into an [`Intake`] of its own, numbers the partitions
//! as it meets them, and packs the rows by cell. The coordinator gives the cells their numbers in the
//! whole write, and plans it from the counts.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::Value;
use skep_metastore::{Partition, Snapshot, Table};
use skep_runtime::Resources;
use skep_storage::Location;
use skep_storage::runs::PackedRun;

use crate::intake::Arrived;
use crate::keys::{self, PackedKeys};
use crate::route::Router;
use crate::rows::{NewRows, PackedRows};
use crate::{Error, Intake, Mode, Plan, Request, Result, stored};

/// About the bytes of input behind each range of key hashes.
const RANGE_BYTES: u64 = 256 << 20;

/// All that an executor needs to route rows.
#[derive(Serialize, Deserialize)]
pub struct Destination {
    pub table: Table,
    pub request: Request,
    /// Where runs are left.
    pub shared: Location,
    /// Only those whose rows do not go as the table declares, and without their files.
    partitions: Vec<Partition>,
    vacant: BTreeSet<String>,
    pub(crate) ranges: u32,
}

/// The rows of one portion.
#[derive(Serialize, Deserialize)]
pub struct Routed {
    /// Each with its parts of `rows`.
    pub(crate) partitions: Vec<(Vec<Value>, Range<u32>)>,
    pub(crate) rows: PackedRun,
    pub(crate) keys: Option<PackedKeys>,
}

impl Destination {
    /// Refuses what can be refused before any input is read.
    pub fn new(
        snapshot: &Snapshot,
        request: Request,
        shared: Location,
        input_bytes: u64,
        resources: &Resources,
    ) -> Result<Self> {
        Intake::new(snapshot, request.clone(), resources)?;
        let matters = |partition: &&Partition| {
            request.mode == Mode::Fill
                || request.landed.contains(&partition.name)
                || partition.bucketing != snapshot.table.spec.bucketing
                || partition
                    .values
                    .iter()
                    .any(|value| skep_layout::partition::stored_value(value.clone()) != *value)
        };
        let stored = snapshot.partitions.iter().filter(matters).collect_vec();
        let vacant = stored.iter().filter(|partition| stored::is_empty(snapshot, partition));
        Ok(Self {
            table: snapshot.table.clone(),
            vacant: vacant.map(|partition| partition.name.clone()).collect(),
            partitions: stored.into_iter().map(Partition::without_files).collect(),
            ranges: (input_bytes / RANGE_BYTES).clamp(4, 4096).next_power_of_two() as u32,
            request,
            shared,
        })
    }

    /// An executor's side: `fill` adds the rows.
    pub fn route<T, E: From<Error>>(
        &self,
        resources: &Resources,
        fill: impl FnOnce(&Intake) -> Result<T, E>,
    ) -> Result<(Routed, T), E> {
        let snapshot = Snapshot::of_partitions(self.table.clone(), self.partitions.clone());
        let intake =
            Intake::knowing(&snapshot, self.request.clone(), Some(&self.vacant), resources)?;
        let filled = fill(&intake)?;
        Ok((intake.pack(&self.shared, self.ranges)?, filled))
    }

    /// The coordinator's side, in place of [`Intake::finish`]. The portions are in the order of the input.
    pub fn plan<'a>(
        &self,
        snapshot: &'a Snapshot,
        portions: Vec<Routed>,
        resources: &Resources,
    ) -> Result<Plan<'a>> {
        let (router, mut rows, mut keys) =
            (Router::new(snapshot, &self.request, None)?, PackedRows::default(), Vec::new());
        for portion in portions {
            let mut cells = Vec::new();
            for (values, parts) in portion.partitions {
                let route = router.admit_partition(values)?;
                let own = router.routes().list[route].cells.clone();
                assert_eq!(
                    own.len(),
                    parts.len(),
                    "an executor routed by the coordinator's layouts"
                );
                cells.extend(own);
            }
            rows.add(portion.rows, cells.into_iter());
            keys.extend(portion.keys);
        }
        let (reader, request, routes) =
            (skep_table::admit(snapshot)?, self.request.clone(), router.into_routes());
        let arrived = Arrived {
            snapshot,
            reader,
            request,
            resources: resources.clone(),
            routes,
            rows: NewRows::Packed(rows),
        };
        let dropped = keys::settle_packed(&arrived, self, keys)?;
        Plan::new(arrived, dropped)
    }
}
