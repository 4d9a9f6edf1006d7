//! Constraints: declaring them, holding writes against them, and listing them.

mod children;
mod listing;
mod undoing;
mod writes;

use itertools::Itertools;
use skep_hiveql::{ConstraintClause, Name};
use skep_layout::{Constraint, TableName, suggest};
use skep_metastore::{ConstraintState, ReadGuard, Snapshot, Table, TableChange};
use skep_validator::{Group, Options, adopt_fitting_version, keys};

pub(crate) use self::children::spare_children;
pub(crate) use self::listing::{
    KEY_CONSTRAINTS, Standing, key_constraints, modifiers, show, standings,
};
pub(crate) use self::undoing::{restore, restore_references};
pub(crate) use self::writes::{admit, extend};
use crate::error::refuse;
use crate::{Error, Result, Session};

pub(crate) fn add(session: &Session, name: &Name, clause: &ConstraintClause) -> Result<()> {
    let (warehouse, name) = (session.warehouse(), session.resolve(name));
    // The turn of the referenced table keeps it from being dropped or renamed meanwhile.
    let parent = clause.resolve(&name, session.database(), &[]).parent().cloned();
    let transaction =
        warehouse.begin(&[name.clone()].into_iter().chain(parent).dedup().collect_vec())?;
    let table = warehouse.up_to_date(session.alterable_table(&name)?)?;
    let constraint = clause.resolve(&name, session.database(), &table.spec.constraints);
    let mut change = match constraint.validated {
        true => TableChange::of(warehouse.snapshot(&name)?),
        false => TableChange::alter(table),
    };
    change.table.spec.constraints.push(constraint.clone());
    change.table.spec.validate()?;
    if let Err(refusal) = establish(session, &mut change, vec![constraint]) {
        keys::remove_unused_summaries(&change.before)?;
        return Err(refusal);
    }
    session.commit(transaction, change)
}

pub(crate) fn drop(session: &Session, name: &Name, constraint: &str) -> Result<()> {
    let (warehouse, name) = (session.warehouse(), session.resolve(name));
    let transaction = warehouse.begin(std::slice::from_ref(&name))?;
    let mut change = TableChange::alter(session.alterable_table(&name)?);
    let constraints = &mut change.table.spec.constraints;
    let Some(position) = constraints.iter().position(|known| known.name == constraint) else {
        let hint = suggest::hint(constraint, constraints.iter().map(|known| &known.name));
        refuse!("{name} has no constraint `{constraint}`{hint}");
    };
    constraints.remove(position);
    session.commit(transaction, change)?;
    Ok(keys::remove_unused_summaries(&warehouse.snapshot_where(&name, |_| false)?)?)
}

/// Holds a new table's claims against the files that are already there.
pub(crate) fn on_create(session: &Session, change: &mut TableChange) -> Result<()> {
    adopt_fitting_version(&mut change.before, session.resources())?;
    change.table.spec.bucketing.clone_from(&change.before.table.spec.bucketing);
    let established = establish(session, change, change.table.spec.constraints.clone());
    if established.is_err() {
        change.before.table.spec.constraints.clear();
        keys::remove_unused_summaries(&change.before)?;
    }
    established
}

/// Vets new constraints, and proves those that say `VALIDATE`.
fn establish(
    session: &Session,
    change: &mut TableChange,
    mut constraints: Vec<Constraint>,
) -> Result<()> {
    vet_references(session, &change.table, &constraints)?;
    constraints.retain(|constraint| constraint.validated);
    if constraints.is_empty() || change.before.files().next().is_none() {
        return Ok(());
    }
    let mut after = change.after()?;
    after.table.spec.constraints = constraints;
    let parents = Parents::of(session, &after, &after.table.spec.constraints)?;
    let options = Options { groups: vec![Group::Keys], full: false };
    let report =
        skep_validator::check(&after, &options, &parents.snapshots(), session.resources())?;
    if let Some(failure) = report.failures.into_iter().next() {
        return Err(Error::Failed(failure.into()));
    }
    if let Some(first) = report.findings.first() {
        let examples = first.examples.iter().map(|example| format!("\n  {example}")).join("");
        return Err(Error::BrokenClaim(format!(
            "the constraint cannot be validated: {}: {}{examples}\n  \
             help: declare it DISABLE NOVALIDATE; `skep check` then shows every fault",
            first.place(),
            first.message
        )));
    }
    change.facts.extend(report.proofs.facts);
    Ok(())
}

fn vet_references(session: &Session, table: &Table, constraints: &[Constraint]) -> Result<()> {
    for constraint in constraints {
        let parent = match constraint.parent() {
            None => continue,
            Some(parent) if *parent == table.name => table.clone(),
            Some(parent) => session.warehouse().up_to_date(session.alterable_table(parent)?)?,
        };
        keys::vet_reference(&table.spec, constraint, &parent.spec)?;
    }
    Ok(())
}

/// Keeps commits from a table, and from those that these of its constraints refer to.
pub(crate) fn lock_with_parents(
    session: &Session,
    table: &TableName,
    constraints: &[Constraint],
) -> Result<ReadGuard> {
    let names = constraints.iter().filter_map(Constraint::parent).chain([table]).unique();
    Ok(session.warehouse().read_lock(&names.cloned().collect_vec())?)
}

/// The tables that some foreign keys refer to, whole, and safe from commits while this lives.
pub(crate) struct Parents {
    snapshots: Vec<Snapshot>,
    _guard: ReadGuard,
}

impl Parents {
    /// A whole `child` stands for itself where it refers to itself. A table that has gone is left out.
    pub fn of<'a>(
        session: &Session,
        child: &Snapshot,
        constraints: impl IntoIterator<Item = &'a Constraint>,
    ) -> Result<Self> {
        let names = constraints.into_iter().filter_map(Constraint::parent).unique();
        let names = names
            .filter(|&name| *name != child.table.name || !child.is_complete())
            .cloned()
            .collect_vec();
        let (warehouse, mut snapshots) = (session.warehouse(), Vec::new());
        let _guard = warehouse.read_lock(&names)?;
        for name in &names {
            if warehouse.find_table(name)?.is_some() {
                snapshots.push(warehouse.snapshot(name)?);
            }
        }
        Ok(Self { snapshots, _guard })
    }

    pub fn snapshots(&self) -> Vec<&Snapshot> {
        self.snapshots.iter().collect()
    }

    /// How one of the constraints stands on the files of `child`.
    pub fn state(&self, child: &Snapshot, constraint: &Constraint) -> ConstraintState {
        let mut known = self.snapshots.iter().chain([child]);
        match known.find(|known| Some(&known.table.name) == constraint.parent()) {
            Some(parent) => child.foreign_key_state(&constraint.name, parent),
            None => child.constraint_state(&constraint.name),
        }
    }
}
