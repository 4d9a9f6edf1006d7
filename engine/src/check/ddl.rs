//! Checks tables that only DDL files declare. No warehouse is opened, and nothing is kept.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use skep_hiveql::{CreateTable, Statement, TableChange as Alteration, Variables, parse_script};
use skep_layout::{BucketHash, DEFAULT_DATABASE, TableName, property};
use skep_metastore::{Snapshot, Table, TableKind};
use skep_runtime::Resources;
use skep_storage::{EntryKind, Location};
use skep_validator::{Group, adopt_fitting_version};

use super::{CheckOptions, CheckedTable, Selection};
use crate::constraints::parent_of;
use crate::error::refuse;
use crate::{Error, Result};

/// Checks every table that the scripts create. `directory` is the table's, or holds one for each.
pub fn check_ddl(
    scripts: &[PathBuf],
    directory: Option<&str>,
    variables: &[(String, String)],
    options: &CheckOptions,
    resources: &Resources,
) -> Result<Vec<CheckedTable>> {
    let mut known = Variables::default();
    for (name, value) in variables {
        known.set(&format!("hivevar:{name}"), value);
    }
    let mut declared = Vec::new();
    for script in scripts {
        read_script(script, &known, &mut declared)
            .map_err(|cause| Error::Invalid(format!("{}: {cause}", script.display())))?;
    }
    if declared.is_empty() {
        refuse!(
            "there is no CREATE TABLE in {}",
            scripts.iter().map(|script| script.display()).join(", ")
        );
    }
    let directory = directory.map(Location::parse).transpose()?;
    if let Some(directory) = directory.as_ref().filter(|directory| !is_directory(directory)) {
        refuse!(
            "{directory} is not a directory; to give several DDL files, quote the pattern or repeat --ddl"
        );
    }
    let is_alone = declared.len() == 1;
    let tables: Vec<Table> = declared
        .into_iter()
        .map(|table| table.located(directory.as_ref(), is_alone))
        .try_collect()?;

    let rules = options.rules();
    let checked =
        Selection::new(&tables, options.filter.as_deref())?.check(resources, |table, wanted| {
            let mut snapshot = Snapshot::without_warehouse(table.clone(), resources, |values| {
                wanted.matches(values)
            })?;
            if !wanted.has_chosen(&snapshot)? {
                return Ok(None);
            }
            adopt_fitting_version(&mut snapshot, resources)?;
            let referred = table
                .spec
                .constraints
                .iter()
                .filter_map(parent_of)
                .filter(|_| rules.includes(Group::Keys))
                .collect_vec();
            let parents = tables.iter().filter(|parent| referred.contains(&&parent.name));
            let parents: Vec<_> = parents
                .map(|parent| Snapshot::without_warehouse(parent.clone(), resources, |_| true))
                .try_collect()?;
            let report =
                skep_validator::check(&snapshot, &rules, &parents.iter().collect_vec(), resources)?;
            Ok(Some(CheckedTable::new(&snapshot, report)))
        })?;
    let saw_nothing = |table: &CheckedTable| {
        table.files_read + table.files_reused == 0
            && table.failures.is_empty()
            && !table.findings.iter().any(|found| found.is_error())
    };
    if checked.iter().all(saw_nothing) {
        refuse!(
            "there are no data files in {}, so nothing was checked",
            checked.iter().map(|table| &table.location).join(", ")
        );
    }
    Ok(checked)
}

struct Declared {
    name: TableName,
    spec: skep_layout::TableSpec,
    location: Option<String>,
    script: PathBuf,
}

impl Declared {
    /// The table in the first of the likely directories that exists, or else in the likeliest.
    fn located(self, directory: Option<&Location>, is_alone: bool) -> Result<Table> {
        let Self { name, spec, location, script } = self;
        let beside = Location::parse(&script.to_string_lossy())?.parent();
        let below = |root: &Location| {
            let in_database = root.join(&format!("{}.db/{}", name.database, name.table));
            let mut places = [root.join(&name.table), in_database];
            places.rotate_left(usize::from(name.database != DEFAULT_DATABASE));
            places
        };
        let relative =
            location.as_deref().filter(|text| !text.contains(':') && !text.starts_with('/'));
        let mut places = Vec::new();
        if let Some(directory) = directory {
            places.extend(relative.map(|relative| directory.join(relative)));
            places.extend(below(directory));
            places.extend(is_alone.then(|| directory.clone()));
        } else if let Some(location) = &location {
            places.push(Location::parse(location)?);
            places.extend(beside.zip(relative).map(|(beside, relative)| beside.join(relative)));
        } else if let Some(beside) = beside {
            places.extend(below(&beside));
            places.push(Location::parse(&script.with_extension("").to_string_lossy())?);
        }
        let Some(location) = places.iter().find(|place| is_directory(place)).or(places.first())
        else {
            refuse!("cannot tell where {name} is; give its directory after the DDL file");
        };
        Ok(Table::new(name, spec, TableKind::External, location.clone()))
    }
}

fn is_directory(location: &Location) -> bool {
    matches!(location.entry(), Ok(Some(entry)) if entry.kind == EntryKind::Directory)
}

/// Follows the statements that declare tables, and passes over those that would only move rows.
fn read_script(script: &Path, variables: &Variables, declared: &mut Vec<Declared>) -> Result<()> {
    let text =
        std::fs::read_to_string(script).map_err(skep_storage::Error::io("read", "the DDL"))?;
    let mut database = DEFAULT_DATABASE.to_owned();
    for located in parse_script(&text, variables)? {
        let followed = match located.statement {
            Statement::Use(name) => {
                database = name;
                Ok(())
            }
            Statement::CreateTable(create) => declare(*create, &database, script, declared),
            Statement::DropTable { name, .. } => {
                declared.retain(|table| table.name != name.resolve(&database));
                Ok(())
            }
            Statement::AlterTable { name, change } => find(declared, &name.resolve(&database))
                .and_then(|table| alter(table, change, &database)),
            _ => Ok(()),
        };
        followed.map_err(|cause| Error::InScript { line: located.line, cause: cause.into() })?;
    }
    Ok(())
}

fn find<'a>(declared: &'a mut [Declared], name: &TableName) -> Result<&'a mut Declared> {
    match declared.iter_mut().find(|table| table.name == *name) {
        Some(table) => Ok(table),
        None => refuse!("no earlier statement creates {name}"),
    }
}

fn declare(
    create: CreateTable,
    database: &str,
    script: &Path,
    declared: &mut Vec<Declared>,
) -> Result<()> {
    let name = create.name.resolve(database);
    match find(declared, &name) {
        Ok(_) if create.if_not_exists => return Ok(()),
        Ok(earlier) => refuse!("{name} is already declared in {}", earlier.script.display()),
        Err(_) => {}
    }
    let spec = match (&create.like, &create.query) {
        (_, Some(_)) => {
            refuse!("the columns of {name} come from a query; list them, as SHOW CREATE TABLE does")
        }
        (Some(source), _) => create.spec_like(&find(declared, &source.resolve(database))?.spec)?,
        _ => create.spec(database, true)?,
    };
    declared.push(Declared { name, spec, location: create.location, script: script.to_owned() });
    Ok(())
}

fn alter(
    Declared { name, spec, .. }: &mut Declared,
    change: Alteration,
    database: &str,
) -> Result<()> {
    match change {
        Alteration::AddConstraint(clause) => {
            spec.constraints.push(clause.resolve(name, database, &spec.constraints))
        }
        Alteration::DropConstraint(dropped) => {
            spec.constraints.retain(|known| known.name != dropped)
        }
        Alteration::AddColumns(columns) => spec.columns.extend(columns),
        Alteration::AddPartitions { partitions, .. }
            if partitions.iter().all(|new| new.location.is_none()) => {}
        Alteration::SetProperties(mut properties) => {
            if let (Some(version), Some(bucketing)) =
                (properties.remove(property::BUCKETING_VERSION), &mut spec.bucketing)
            {
                let Some(hash) = BucketHash::from_hive_version(&version) else {
                    refuse!("'bucketing_version' is {version:?}, but must be '1' or '2'");
                };
                (bucketing.hash, spec.unstated_version) = (hash, false);
            }
            spec.properties.extend(properties);
        }
        _ => refuse!(
            "--ddl cannot follow this ALTER TABLE; declare {name} as it is now in its CREATE TABLE"
        ),
    }
    Ok(spec.validate()?)
}
