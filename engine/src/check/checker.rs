//! One run of checks, wherever its tables are and its proofs are kept.

use std::collections::HashMap;

use itertools::Itertools;
use skep_lakehouse::folder_of;
use skep_layout::{Constraint, DEFAULT_DATABASE, TableName, property};
use skep_metastore::{Snapshot, State, Table};
use skep_runtime::Resources;
use skep_storage::Location;
use skep_validator::{Group, Report, adopt_earlier_version, adopt_fitting_version, keys};

use super::claims::Added;
use super::selection::{Selection, Wanted};
use super::{CheckOptions, CheckedTable, help, rows};
use crate::constraints::{Parents, lock_with_parents};
use crate::error::refuse;
use crate::files::FileTable;
use crate::{Error, Result, Session, index};

pub(super) struct Checker<'a> {
    session: Option<&'a Session>,
    /// The tables of DDL files.
    declared: &'a [Table],
    /// Each path is read once, however many claims name it.
    files: HashMap<TableName, FileTable>,
    state: Option<Location>,
    options: &'a CheckOptions,
    resources: &'a Resources,
}

impl<'a> Checker<'a> {
    pub fn new(
        session: Option<&'a Session>,
        declared: &'a [Table],
        options: &'a CheckOptions,
        resources: &'a Resources,
    ) -> Result<Self> {
        let state = options.state.as_deref().map(Location::parse).transpose()?;
        Ok(Self { session, declared, files: HashMap::new(), state, options, resources })
    }

    pub fn check(mut self, mut tables: Vec<Table>, paths: &[String]) -> Result<Vec<CheckedTable>> {
        let (mut failed, version) = (Vec::new(), self.options.snapshot.as_deref());
        for table in tables.iter_mut().filter(|table| table.spec.format.is_lakehouse()) {
            table
                .spec
                .properties
                .extend(version.map(|version| (property::SNAPSHOT.to_owned(), version.to_owned())));
            // Claims name its present columns. If those cannot be had, its check says why.
            if !self.options.claims.is_empty()
                && let Ok(current) = self.session.map_or_else(
                    || table.clone().up_to_date(None),
                    |session| session.warehouse().up_to_date(table.clone()),
                )
            {
                *table = current;
            }
        }
        for path in paths.iter().unique() {
            match self.open(path, version) {
                Ok(table) => tables.push(table),
                Err(cause) if paths.len() + tables.len() == 1 => return Err(cause),
                Err(cause) => failed.push(CheckedTable::failed(path, cause.to_string())),
            }
            self.resources.check_cancelled()?;
        }
        if let Some(plain) =
            tables.iter().find(|table| version.is_some() && !table.spec.format.is_lakehouse())
        {
            refuse!("{} has no snapshots; --snapshot is for Iceberg and Delta tables", plain.name);
        }
        let database = self.session.map_or(DEFAULT_DATABASE, Session::database);
        let added: HashMap<_, _> = tables
            .iter()
            .map(|table| (table.name.clone(), Added::to(table, &self.options.claims, database)))
            .collect();
        for path in added
            .values()
            .flat_map(|added| &added.constraints)
            .filter_map(Constraint::parent)
            .filter_map(TableName::path)
        {
            self.open(path, None)?;
        }
        let places = tables
            .iter()
            .filter(|table| self.files.get(&table.name).is_none_or(|files| files.is_directory()));
        for place in &places.map(|table| folder_of(&table.location)).collect_vec() {
            rows::keep_outside("--rows-to", self.options.rows_to.as_deref(), place)?;
            rows::keep_outside("--state", self.options.state.as_deref(), place)?;
        }
        let outputs = rows::outputs(&tables, self.options.rows_to.as_deref())?;
        let selection = Selection::new(&tables, self.options.filter.as_deref())?;
        let mut checked = selection.check(self.resources, |table, wanted| {
            self.check_table(table, wanted, &added[&table.name], outputs.get(&table.name))
        })?;
        checked.append(&mut failed);
        Ok(checked)
    }

    fn open(&mut self, path: &str, version: Option<&str>) -> Result<Table> {
        let name = TableName::of_path(path);
        if !self.files.contains_key(&name) {
            let state = self
                .state_directory(&Location::parse(path)?.to_string())
                .filter(|_| !self.options.full);
            let state = state
                .map(|directory| State::open(directory, &self.resources.silent()))
                .transpose()?;
            let files = FileTable::open(
                path,
                &self.options.input,
                state.as_ref(),
                version,
                self.resources,
            )?;
            if files.staging.is_some() && self.state.is_some() {
                self.resources.notice(format!("{path} is read whole each time; --state keeps proofs of CSV and JSON only under --ddl"));
            }
            self.files.insert(name.clone(), files);
        }
        Ok(self.files[&name].snapshot.table.clone())
    }

    fn state_directory(&self, identity: &str) -> Option<Location> {
        Some(State::directory(self.state.as_ref()?, identity))
    }

    /// Lists a table that is in no warehouse, and says where its proofs are kept.
    fn list(
        &self,
        table: &Table,
        mut wanted: impl FnMut(&[skep_layout::Value]) -> bool,
    ) -> Result<Snapshot> {
        let (mut snapshot, identity) = match self.files.get(&table.name) {
            Some(files) => {
                let mut snapshot = files.snapshot.clone();
                snapshot.partitions.retain(|partition| wanted(&partition.values));
                (
                    snapshot,
                    files
                        .staging
                        .is_none()
                        .then(|| Location::parse(&table.name.table))
                        .transpose()?
                        .map(|place| folder_of(&place).into()),
                )
            }
            None => (
                Snapshot::without_warehouse(table.clone(), self.resources, wanted)?,
                Some(format!("{} {}", table.name, folder_of(&table.location))),
            ),
        };
        snapshot.side_directory = identity.and_then(|identity| self.state_directory(&identity));
        Ok(snapshot)
    }

    fn check_table(
        &self,
        table: &Table,
        wanted: &Wanted,
        added: &Added,
        output: Option<&Location>,
    ) -> Result<Option<CheckedTable>> {
        let rules = self.options.rules();
        let all_keys = [&table.spec.constraints[..], &added.constraints].concat();
        let keys = all_keys.iter().filter(|_| rules.includes(Group::Keys));
        let (of_files, of_tables): (Vec<_>, Vec<_>) = keys
            .cloned()
            .partition(|key| key.parent().is_some_and(|parent| parent.path().is_some()));
        let home = self.session.filter(|_| table.name.path().is_none());
        let _guard =
            home.map(|session| lock_with_parents(session, &table.name, &of_tables)).transpose()?;
        let mut snapshot = match home {
            Some(session) if table.spec.format.is_lakehouse() => {
                session.warehouse().snapshot_of_version(table.clone())?
            }
            Some(session) => {
                session.warehouse().snapshot_where(&table.name, |values| wanted.matches(values))?
            }
            None => self.list(table, |values| wanted.matches(values))?,
        };
        if !wanted.has_chosen(&snapshot)? {
            return Ok(None);
        }
        let of_log = snapshot.lake.iter().flat_map(|lake| &lake.definition.keys);
        let of_log = of_log.filter(|key| {
            !all_keys.iter().any(|known| known.kind == key.kind && known.columns == key.columns)
        });
        snapshot.table.spec.constraints.extend(added.constraints.iter().chain(of_log).cloned());
        let state = if home.is_none() { self.recall(&mut snapshot)? } else { None };

        let stored =
            self.session.map(|session| Parents::of(session, &snapshot, &of_tables)).transpose()?;
        let named = of_files.iter().chain(&of_tables).filter_map(Constraint::parent).collect_vec();
        let others =
            self.declared.iter().chain(self.files.values().map(|files| &files.snapshot.table));
        let others: Vec<_> = others
            .filter(|parent| named.contains(&&parent.name))
            .map(|parent| self.list(parent, |_| true))
            .try_collect()?;
        let parents = stored.iter().flat_map(Parents::snapshots).chain(&others).collect_vec();

        let mut report = match skep_validator::check(&snapshot, &rules, &parents, self.resources) {
            // Another run may have tidied away the summaries that this one was reading.
            Ok(report)
                if !report.failures.is_empty()
                    && snapshot.side_directory.as_ref().is_some_and(Location::is_remote) =>
            {
                skep_validator::check(&snapshot, &rules, &parents, self.resources)
            }
            first => first,
        }?;
        let proofs = std::mem::take(&mut report.proofs);
        if let Some(session) = home {
            session.warehouse().record(&snapshot, proofs.clone())?;
        }
        if let Some(state) = state {
            state.record(snapshot.clone(), &proofs, self.resources)?;
        }
        keys::remove_unused_summaries(&snapshot)?;
        if let Some(session) = home.filter(|_| rules.includes(Group::Indexes)) {
            index::check(session, &snapshot, self.options.full, &mut report)?;
        }
        let mut rows_written = None;
        if let Some(output) = output {
            snapshot.apply(&proofs);
            rows_written = Some((
                output.clone(),
                rows::write(&snapshot, &report.findings, &parents, added, output, self.resources)?,
            ));
        }
        Ok(Some(CheckedTable { rows_written, ..self.present(&snapshot, report, added, home) }))
    }

    /// Gives a table with no warehouse what an earlier run proved, and the hash that its files fit.
    fn recall(&self, snapshot: &mut Snapshot) -> Result<Option<State>> {
        let state = snapshot
            .side_directory
            .clone()
            .map(|directory| State::open(directory, self.resources))
            .transpose()?;
        let earlier = state.as_ref().and_then(State::spec).filter(|_| !self.options.full);
        if !earlier.is_some_and(|earlier| adopt_earlier_version(snapshot, earlier)) {
            adopt_fitting_version(snapshot, self.resources)?;
        }
        state.iter().for_each(|state| state.recall(snapshot));
        Ok::<_, Error>(state)
    }

    /// The report in the terms of whoever asked for it.
    fn present(
        &self,
        snapshot: &Snapshot,
        report: Report,
        added: &Added,
        home: Option<&Session>,
    ) -> CheckedTable {
        let mut checked = CheckedTable::new(snapshot, report);
        checked.location = folder_of(&checked.location);
        checked.failures.extend_from_slice(&added.failures);
        checked.findings =
            checked.findings.into_iter().flat_map(|finding| added.relabel(finding)).collect();
        let files = self.files.get(&checked.name);
        for finding in &mut checked.findings {
            help::fit(
                finding,
                &snapshot.table,
                files.is_none_or(FileTable::is_directory),
                home.map(Session::command_flags),
            );
            match files.map(|files| &files.root) {
                Some(Some(root)) => finding.table.clone_from(root),
                Some(None) => (finding.partition, finding.file) = (None, None),
                None => {}
            }
        }
        if let (Some(FileTable { root: None, .. }), Ok(file)) =
            (files, Location::parse(&checked.name.table))
        {
            checked.location = file;
        }
        checked
    }
}
