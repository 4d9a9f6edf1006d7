//! `skep repair`: makes a table's files follow what it declares, in one commit.

use std::collections::HashSet;
use std::path::PathBuf;
use std::slice;

use itertools::Itertools;
use skep_dialect::PartitionFilter;
use skep_hiveql::settings::Setting;
use skep_hiveql::{PartitionSpec, parse_name};
use skep_layout::{Constraint, TableName};
use skep_metastore::{
    Change, Commit, ListedFile, Operation, Problem, RowDelta, Snapshot, Table, TableChange,
    Transaction,
};
use skep_validator::rules::{duplicate_key, unsupported_layout};
use skep_validator::{Finding, Report, keys};
use skep_writer::Duplicates;
pub use skep_writer::repair::Consent;
use skep_writer::repair::{KeptRows, Rewriter, Rewritten, Triage};

use crate::ddl::rebucketing;
use crate::error::refuse;
use crate::partition_clause::PartitionValues;
use crate::{Error, Result, Session, constraints};

#[derive(Debug, Clone, Default)]
pub struct RepairOptions {
    /// A condition on partition columns, such as `dt >= '2024-01-01'`.
    pub filter: Option<String>,
    /// Of the rows that share a key, the one with the greatest value in this column stays.
    pub keep_latest: Option<String>,
    /// Of the rows that share a key and are equal, one stays.
    pub drop_identical: bool,
    pub consent: Consent,
    /// Lets the repair change an external table's bucket count, key or hash.
    pub force: bool,
    /// Does all the work but the commit.
    pub dry_run: bool,
}

/// What a repair did, or in a dry run would do.
#[derive(Debug, Clone)]
pub struct RepairReport {
    pub table: TableName,
    pub rewritten: Vec<RewrittenPartition>,
    /// The paths in the table that were moved to `.skep/kept/`.
    pub set_aside: Vec<String>,
    /// The losses and changes that are now final.
    pub conceded: Vec<Finding>,
    /// The file with the rows that were dropped.
    pub kept_rows: Option<PathBuf>,
    /// The errors that remain.
    pub left: Vec<Finding>,
    /// What other catalogs must run, now that an external table has other buckets.
    pub catalog_statements: Option<String>,
    /// Its entry in the history, unless it changed nothing.
    pub commit: Option<Commit>,
}

#[derive(Debug, Clone)]
pub struct RewrittenPartition {
    /// Empty in a table that has no partition columns.
    pub name: String,
    /// Mostly the names of rules.
    pub reasons: Vec<&'static str>,
    pub rows: u64,
    pub rows_dropped: u64,
    pub files: u64,
}

impl Session {
    /// Rewrites the partitions that need it. Those with a fault that the options give no
    /// remedy for are left as they are.
    pub fn repair(&self, table: &str, options: &RepairOptions) -> Result<RepairReport> {
        let name = self.resolve(&parse_name(table)?);
        // An interrupted DROP leaves a commit to give up, and no table.
        if !options.consent.accept {
            self.writable_table(&name)?;
        }
        let transaction = self.begin_repair(&name, options)?;
        let table = self.writable_table(&name)?;
        let duplicates = options.duplicates(&table)?;
        let mut snapshot = self.chosen_partitions(&table, options.filter.as_deref())?;
        let findings = self.audit_layout(&mut snapshot)?;
        let triage = Triage::new(&snapshot, findings, options.consent);
        let layout = table.spec.bucketing.as_ref();
        let due = triage
            .rewrite
            .keys()
            .map(|name| (name.as_str(), snapshot.partition_named(name), layout));
        rebucketing::vet(&snapshot, due, options.force)?;

        let kept = KeptRows::new(&table, &transaction);
        let keeping = (!options.dry_run).then_some(&kept);
        let rewritten = self.rewrite(&snapshot, &triage, duplicates, &transaction, keeping)?;
        let summary = rewritten.iter().map(|partition| summarise(partition, &triage));
        let summary = summary.sorted_by(|a, b| a.name.cmp(&b.name)).collect_vec();

        let mut change = TableChange::of(snapshot);
        change.writes = rewritten.into_iter().map(|partition| partition.write).collect();
        change.set_aside = triage.set_aside.values().cloned().collect();
        change.accept = triage.accept.into_iter().collect();
        change.operation = Some(Operation::Repair);
        let aside = change.before.files().filter(|file| change.set_aside.contains(&file.location));
        let dropped = summary.iter().map(|partition| Some(partition.rows_dropped));
        let removed = aside.map(ListedFile::rows).chain(dropped).collect();
        change.rows = Some(RowDelta { removed, ..RowDelta::default() });
        let catalog_statements = rebucketing::admit(&mut change, options.force)?;
        let mut left = triage.left;
        // Among stray and unreadable files, a key's faults would be counted wrongly.
        if left.is_empty() {
            let report = self.audit_keys(&change.after()?)?;
            change.facts.extend(report.proofs.facts);
            left = report.findings;
        }
        let mut change = Change::from(change);
        transaction.rehearse(&change)?;
        let kept_rows = kept.finish()?;
        let own = &mut change.tables[0];
        let has_work =
            !(own.writes.is_empty() && own.set_aside.is_empty() && own.accept.is_empty());
        let mut commit = None;
        if has_work && !options.dry_run {
            constraints::extend(self, own)?;
            commit = self.land(transaction, change)?.into_iter().next();
        }
        Ok(RepairReport {
            table: name,
            rewritten: summary,
            set_aside: triage.set_aside.into_keys().collect(),
            conceded: triage.conceded,
            kept_rows,
            left,
            catalog_statements,
            commit,
        })
    }

    /// `ALTER TABLE … CONCATENATE`: leaves one file for each bucket of the chosen partitions.
    pub(crate) fn concatenate(&self, name: &TableName, clause: &PartitionSpec) -> Result<()> {
        let transaction = self.warehouse().begin(slice::from_ref(name))?;
        let table = self.writable_table(name)?;
        let chosen = PartitionValues::of(&table, clause)?;
        let mut snapshot =
            self.warehouse().snapshot_where(name, |values| chosen.matches(values))?;
        if !clause.is_empty() && snapshot.partitions.is_empty() {
            refuse!("{name} has no such partition; SHOW PARTITIONS lists them");
        }
        let findings = self.audit_layout(&mut snapshot)?;
        let mut triage = Triage::new(&snapshot, findings, Consent::default());
        if let Some(fault) = triage.left.first() {
            refuse!(
                "{}: {}: {}; `skep repair {name}` tells what can be done",
                fault.rule.name,
                fault.place(),
                fault.message
            );
        }
        let buckets = table.spec.bucketing.as_ref().map_or(1, |layout| layout.count as usize);
        for partition in
            snapshot.partitions.iter().filter(|partition| partition.files.len() > buckets)
        {
            triage.rewrite.entry(partition.name.clone()).or_default();
        }
        let rewritten = self.rewrite(&snapshot, &triage, None, &transaction, None)?;
        let mut change = TableChange::of(snapshot);
        change.writes = rewritten.into_iter().map(|partition| partition.write).collect();
        (change.operation, change.rows) = (Some(Operation::Repair), Some(RowDelta::default()));
        rebucketing::admit(&mut change, self.settings().flag(Setting::Force))?;
        constraints::extend(self, &mut change)?;
        self.commit(transaction, change)
    }

    /// Accepting also gives up an interrupted commit, but only one that cannot be finished.
    fn begin_repair(&self, name: &TableName, options: &RepairOptions) -> Result<Transaction> {
        let begin = || self.warehouse().begin(slice::from_ref(name));
        match begin() {
            Err(cause) if cause.is_lasting() && options.consent.accept && !options.dry_run => {
                self.warehouse().abandon_commit(name)?;
                Ok(begin()?)
            }
            begun => Ok(begun?),
        }
    }

    fn chosen_partitions(&self, table: &Table, filter: Option<&str>) -> Result<Snapshot> {
        if !table.owns_files() && table.location.entry()?.is_none() {
            refuse!("the directory of {}, {}, does not exist", table.name, table.location);
        }
        let Some(text) = filter else { return Ok(self.warehouse().snapshot(&table.name)?) };
        let (filter, mut failure) =
            (PartitionFilter::new(text, &table.spec.partition_columns)?, None);
        let snapshot = self.warehouse().snapshot_where(&table.name, |values| {
            filter.matches(values).map_err(|cause| failure = Some(cause)).unwrap_or(false)
        })?;
        let is_missing = |problem: &Problem| matches!(problem, Problem::MissingPartition { .. });
        if failure.is_none()
            && snapshot.partitions.is_empty()
            && !snapshot.problems.iter().any(is_missing)
        {
            refuse!(
                "no partition matches {text}, so nothing was repaired; SHOW PARTITIONS lists them"
            );
        }
        Ok(failure.map_or(Ok(snapshot), Err)?)
    }

    /// Reads whole each file that has no proof, and adds the proofs to the snapshot.
    fn audit_layout(&self, snapshot: &mut Snapshot) -> Result<Vec<Finding>> {
        // No file is moved aside on the word of an earlier check.
        for file in snapshot.partitions.iter_mut().flat_map(|partition| partition.files.iter_mut())
        {
            file.proof.take_if(|proof| proof.faults.is_some());
        }
        let keys = std::mem::take(&mut snapshot.table.spec.constraints);
        let report = skep_validator::check(snapshot, &Default::default(), &[], self.resources());
        snapshot.table.spec.constraints = keys;
        let Report { findings, proofs, .. } = complete(report?)?;
        if let Some(found) = findings.iter().find(|found| *found.rule == unsupported_layout::RULE) {
            refuse!("unsupported-layout: {}: {}; {}", found.place(), found.message, found.help);
        }
        let unproven = snapshot.clone();
        snapshot.apply(&proofs);
        self.warehouse().record(&unproven, proofs)?;
        Ok(findings)
    }

    fn audit_keys(&self, snapshot: &Snapshot) -> Result<Report> {
        let mut report = Report::default();
        for key in unique_keys(&snapshot.table) {
            keys::check(snapshot, key, &[], false, self.resources(), &mut report)?;
        }
        complete(report)
    }

    fn rewrite(
        &self,
        snapshot: &Snapshot,
        triage: &Triage,
        duplicates: Option<Duplicates>,
        transaction: &Transaction,
        kept: Option<&KeptRows>,
    ) -> Result<Vec<Rewritten>> {
        let (mut staying, resources) = (triage.staying(snapshot), self.resources());
        let mut rewritten = Vec::new();
        if let Some(duplicates) = duplicates
            && let Some(clashing) = self.partitions_with_duplicates(&staying)?
        {
            let rewriter = Rewriter { snapshot: &clashing, transaction, resources };
            let is_wanted = |name: &str| triage.rewrite.contains_key(name);
            rewritten = rewriter.drop_duplicates(duplicates, is_wanted, kept)?;
        }
        let done: HashSet<_> = rewritten.iter().map(|own| &own.write.name).collect();
        staying
            .partitions
            .retain(|own| triage.rewrite.contains_key(&own.name) && !done.contains(&own.name));
        // One at a time, so that no more than a partition is ever in spill.
        for partition in std::mem::take(&mut staying.partitions) {
            staying.partitions = vec![partition];
            let rewriter = Rewriter { snapshot: &staying, transaction, resources };
            rewritten.extend(rewriter.rewrite(&staying.partitions[0])?);
        }
        Ok(rewritten)
    }

    /// The partitions that may hold two rows of one key, ready to be written with a NULL key too.
    fn partitions_with_duplicates(&self, snapshot: &Snapshot) -> Result<Option<Snapshot>> {
        let findings = self.audit_keys(snapshot)?.findings;
        let clashes = findings.iter().filter(|found| *found.rule == duplicate_key::RULE);
        let names: HashSet<_> = clashes.map(|found| found.partition.as_deref()).collect();
        let (spec, mut clashing) = (&snapshot.table.spec, snapshot.clone());
        let is_local = |key: &Constraint| {
            spec.partition_columns.iter().all(|column| key.columns.contains(&column.name))
        };
        if unique_keys(&snapshot.table).all(is_local) && !names.contains(&None) {
            clashing.partitions.retain(|own| names.contains(&Some(&own.name)));
        }
        clashing.table.spec.constraints.iter_mut().for_each(|key| key.enabled = false);
        Ok((!names.is_empty()).then_some(clashing))
    }
}

impl RepairOptions {
    fn duplicates(&self, table: &Table) -> Result<Option<Duplicates>> {
        let duplicates = match &self.keep_latest {
            Some(column) => {
                table.spec.column(&column.trim().to_lowercase())?;
                Duplicates::KeepLatest(column.clone())
            }
            None if self.drop_identical => Duplicates::DropIdentical,
            None => return Ok(None),
        };
        if unique_keys(table).next().is_none() {
            refuse!(
                "{0} has no key to tell which rows are duplicates; declare one with \
                 ALTER TABLE {0} ADD CONSTRAINT pk PRIMARY KEY (…) DISABLE NOVALIDATE",
                table.name
            );
        }
        Ok(Some(duplicates))
    }
}

fn unique_keys(table: &Table) -> impl Iterator<Item = &Constraint> {
    table.spec.constraints.iter().filter(|key| key.kind.forbids_duplicates())
}

/// Nothing is rewritten on the strength of a check that could not read every file.
fn complete(mut report: Report) -> Result<Report> {
    report.failures.pop().map_or(Ok(report), |failure| Err(Error::Failed(failure.into())))
}

fn summarise(
    Rewritten { write, rows, rows_dropped }: &Rewritten,
    triage: &Triage,
) -> RewrittenPartition {
    let reasons = triage.rewrite.get(&write.name).into_iter().flatten().copied();
    RewrittenPartition {
        name: write.name.clone(),
        reasons: reasons.chain((*rows_dropped > 0).then_some(duplicate_key::RULE.name)).collect(),
        rows: *rows,
        rows_dropped: *rows_dropped,
        files: write.files.len() as u64,
    }
}
