//! What a write would change, and the reasons not to.

use itertools::Itertools;
use skep_metastore::{Partition, PartitionWrite, Problem, RowCount, Transaction};

use crate::error::place;
use crate::files::{Namer, PartitionFiles};
use crate::intake::Arrived;
use crate::keys::Dropped;
use crate::route::Route;
use crate::{Error, Mode, Result, stored, unit};

/// A dynamic overwrite may shrink a smaller partition than this as far as it likes.
const GUARDED_ROWS: u64 = 1000;
const SHOWN_ERRORS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Create,
    Replace,
    /// Rows are added, or give way to later ones, and the rest stay.
    Merge,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionChange {
    /// Empty in a table that has no partition columns.
    pub name: String,
    pub effect: Effect,
    pub rows_before: u64,
    pub rows_added: u64,
    pub rows_removed: u64,
    /// The replaced files whose rows could not be counted, and are in none of these figures.
    pub files_uncounted: u64,
    pub files_written: u64,
}

/// A write whose rows have all arrived.
pub struct Plan<'a> {
    arrived: Arrived<'a>,
    dropped: Dropped,
    /// In the order of their cells. Those that only lose rows come last.
    partitions: Vec<(PartitionChange, PartitionFiles)>,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(arrived: Arrived<'a>, dropped: Dropped) -> Result<Self> {
        let mut plan = Self { arrived, dropped, partitions: Vec::new() };
        let Arrived { snapshot, routes, resources, .. } = &plan.arrived;
        let losing = snapshot.partitions.iter().filter(|stored| {
            routes.of(&stored.values).is_none() && plan.rows_dropped_from(stored) > 0
        });
        let losing = losing.map(|stored| Route {
            values: stored.values.clone(),
            name: stored.name.clone(),
            stored: Some(stored),
            appends: true,
            bucketing: stored.bucketing.as_ref(),
            cells: 0..0,
        });
        let losing = losing.collect_vec();
        let written =
            routes.list.iter().chain(&losing).filter(|route| plan.changes(route)).collect_vec();
        plan.refuse_broken(&written)?;
        let namer = Namer::new(&snapshot.table.spec)?;
        let partitions = resources.run_units(written, |route| plan.partition(route, &namer))?;
        plan.partitions = partitions;
        Ok(plan)
    }

    /// In the order of their names.
    pub fn partitions(&self) -> Vec<PartitionChange> {
        let changes = self.partitions.iter().map(|(change, _)| change.clone());
        changes.sorted_by(|a, b| a.name.cmp(&b.name)).collect()
    }

    /// Leaves the other partitions as they are.
    pub fn retain(&mut self, wanted: impl Fn(&PartitionChange) -> bool) {
        self.partitions.retain(|(change, _)| wanted(change));
    }

    /// How many of the new rows gave way to a later or an equal one.
    pub fn rows_superseded(&self) -> u64 {
        self.dropped.by_cell.values().sum()
    }

    /// How many stored rows gave way to a tombstone.
    pub fn rows_deleted(&self) -> u64 {
        self.dropped.deleted
    }

    /// Writes the files into the transaction's staging.
    pub fn stage(self, transaction: &Transaction) -> Result<Vec<PartitionWrite>> {
        self.advise_copies();
        let Self { arrived, dropped, partitions } = self;
        let (mut writes, mut jobs) = (Vec::with_capacity(partitions.len()), Vec::new());
        for (_, files) in partitions {
            arrived.resources.check_cancelled()?;
            let mut write = transaction.stage(arrived.snapshot, &files.values)?;
            (write.bucketing, write.keep) = (files.bucketing, files.keep);
            write.files.reserve_exact(files.jobs.len());
            jobs.push(files.jobs);
            writes.push(write);
        }
        unit::write_all(&arrived, &dropped, &mut writes, jobs, transaction)?;
        Ok(writes)
    }

    fn rows_added(&self, route: &Route) -> u64 {
        route.cells.clone().map(|cell| self.rows_in(cell)).sum()
    }

    fn rows_in(&self, cell: u32) -> u64 {
        self.arrived.rows.rows(cell..cell + 1) - self.dropped.by_cell.get(&cell).unwrap_or(&0)
    }

    fn rows_dropped_from(&self, partition: &Partition) -> u64 {
        let dropped =
            partition.files.iter().filter_map(|file| self.dropped.stored.get(&file.location));
        dropped.map(|rows| rows.count()).sum()
    }

    fn changes(&self, route: &Route) -> bool {
        let request = &self.arrived.request;
        match route.stored.filter(|_| route.appends) {
            _ if self.rows_added(route) > 0 => true,
            None if request.landed.contains(&route.name) => false,
            Some(stored) => self.rows_dropped_from(stored) > 0,
            None => request.mode == Mode::Overwrite || !request.is_dynamic(),
        }
    }

    /// New files get proofs, so stored rows may only join them from a partition that is sound.
    fn refuse_broken(&self, written: &[&Route]) -> Result<()> {
        let Arrived { snapshot, request, resources, routes, .. } = &self.arrived;
        let broken = |name: &str, errors| Error::BrokenPartition {
            place: place(&snapshot.table.name, name),
            errors,
        };
        for problem in &snapshot.problems {
            if let Problem::MissingPartition { name, values, rows } = problem
                && request.mode != Mode::Overwrite
                && routes.of(values).is_some()
            {
                return Err(broken(
                    name,
                    vec![format!("missing-partition: its directory is gone, with {rows} rows")],
                ));
            }
        }
        let merged = written
            .iter()
            .filter(|route| route.appends)
            .map(|route| route.name.as_str())
            .collect_vec();
        if merged.is_empty() {
            return Ok(());
        }
        let errors = skep_validator::layout_errors(snapshot, &merged, resources)?;
        let Some(first) = errors.first() else { return Ok(()) };
        let shown =
            errors.iter().filter(|error| error.partition == first.partition).take(SHOWN_ERRORS);
        let shown = shown.map(|error| match &error.file {
            Some(file) => format!("{}: {file}: {}", error.rule.name, error.message),
            None => format!("{}: {}", error.rule.name, error.message),
        });
        Err(broken(first.partition.as_deref().unwrap_or_default(), shown.collect()))
    }

    fn partition(&self, route: &Route, namer: &Namer) -> Result<(PartitionChange, PartitionFiles)> {
        let Arrived { snapshot, request, .. } = &self.arrived;
        let old_files = route.stored.map_or(&[][..], |stored| &stored.files);
        let counted = route.stored.map(|stored| stored::count_partition(snapshot, stored));
        let (RowCount { rows: rows_before, uncounted_files }, unread) =
            counted.transpose()?.unwrap_or_default();
        let rows_added = self.rows_added(route);
        let (effect, rows_removed) = match route.stored {
            Some(stored) if route.appends => (Effect::Merge, self.rows_dropped_from(stored)),
            _ if old_files.is_empty() && unread.is_none() => (Effect::Create, 0),
            _ => (Effect::Replace, rows_before),
        };
        let is_guarded = effect == Effect::Replace && request.is_dynamic() && !request.force;
        if is_guarded && rows_before >= GUARDED_ROWS && rows_added * 10 < rows_before {
            let place = place(&snapshot.table.name, &route.name);
            return Err(Error::Shrinks { place, before: rows_before, after: rows_added });
        }
        if let Some(path) = unread.filter(|_| is_guarded) {
            return Err(Error::Uncounted { place: place(&snapshot.table.name, &route.name), path });
        }
        let files_uncounted = if effect == Effect::Replace { uncounted_files } else { 0 };
        let files = PartitionFiles::new(route, &self.arrived, namer, &self.dropped, |cell| {
            self.rows_in(cell) > 0
        })?;
        let (name, files_written) = (route.name.clone(), files.jobs.len() as u64);
        Ok((
            PartitionChange {
                name,
                effect,
                rows_before,
                rows_added,
                rows_removed,
                files_uncounted,
                files_written,
            },
            files,
        ))
    }

    fn advise_copies(&self) {
        let table = &self.arrived.snapshot.table;
        let merges = self.partitions.iter().filter(|(change, _)| change.rows_removed == 0);
        let rewritten: u64 = merges.map(|(_, files)| files.rows_rewritten).sum();
        let added: u64 = self.partitions.iter().map(|(change, _)| change.rows_added).sum();
        if rewritten > 10 * added && !table.spec.appends_copies() {
            self.arrived.resources.notice(format!(
                "this append rewrites {rewritten} rows to add {added}; after ALTER TABLE {} SET TBLPROPERTIES \
                 ('skep.append'='copy'), appends add sorted runs for `skep repair` to merge later",
                table.name
            ));
        }
    }
}
