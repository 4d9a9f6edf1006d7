//! `SHOW`, `DESCRIBE` and `SET` with no value.

mod describe;

use skep_dialect::functions;
use skep_hiveql::settings::{self, DEFINITIONS};
use skep_hiveql::{Pattern, Properties, Show, TableDefinition, print};
use skep_layout::suggest;
use skep_metastore::{Table, TableKind};

use crate::error::refuse;
use crate::partition_clause::PartitionValues;
use crate::sink::listing;
use crate::{Result, Session, Sink, constraints, index};
pub(crate) use describe::{describe, describe_database};

pub(crate) fn show(session: &Session, what: &Show, sink: &mut dyn Sink) -> Result<()> {
    let warehouse = session.warehouse();
    match what {
        Show::Databases { like } => {
            let databases = warehouse.databases()?.into_iter();
            names(sink, "database_name", databases.map(|database| database.name), like)
        }
        Show::Tables { database, like } | Show::Views { database, like } => {
            let database = warehouse.database(database.as_deref().unwrap_or(session.database()))?;
            if !warehouse.exists() {
                let root = warehouse.root().display();
                session
                    .resources()
                    .notice(format!("{root} is not a warehouse yet; -w names another"));
            }
            let mut tables = session.visible_tables()?;
            tables.retain(|table| {
                table.name.database == database.name
                    && (table.is_view() || matches!(what, Show::Tables { .. }))
            });
            names(sink, "tab_name", tables.into_iter().map(|table| table.name.table), like)
        }
        Show::Functions { like } => names(sink, "function", functions::names(), like),
        Show::Columns(name) => {
            let spec = session.table(name)?.spec;
            names(sink, "field", spec.all_columns().map(|column| column.name.clone()), &None)
        }
        Show::Partitions { name, partition } => {
            let table = session.table(name)?;
            if table.spec.partition_columns.is_empty() {
                refuse!("{} is not partitioned", table.name);
            }
            let given = PartitionValues::of(&table, partition)?;
            let _lock = warehouse.read_lock(std::slice::from_ref(&table.name))?;
            let mut partitions = warehouse.partitions(&table.name)?;
            partitions.retain(|partition| given.matches(&partition.values));
            names(sink, "partition", partitions.into_iter().map(|found| found.name), &None)
        }
        Show::UnregisteredPartitions(name) => {
            let dropped = warehouse.dropped_partitions(&session.table(name)?.name)?;
            names(sink, "partition", dropped.into_iter().map(|found| found.name), &None)
        }
        Show::Properties { name, key } => properties(&session.table(name)?, key.as_deref(), sink),
        Show::CreateTable(name) => sink.text(&create_statement(&session.table(name)?)),
        Show::Indexes { name, .. } => index::show(session, name, sink),
        Show::Constraints(name) => constraints::show(session, name, sink),
    }
}

fn names(
    sink: &mut dyn Sink,
    heading: &str,
    names: impl IntoIterator<Item = String>,
    like: &Option<Pattern>,
) -> Result<()> {
    let chosen =
        names.into_iter().filter(|name| like.as_ref().is_none_or(|like| like.matches(name)));
    listing(sink, &[heading], chosen.map(|name| vec![Some(name)]))
}

fn properties(table: &Table, key: Option<&str>, sink: &mut dyn Sink) -> Result<()> {
    let all = table_properties(table);
    let Some(key) = key else {
        let rows = all.into_iter().map(|(key, value)| vec![Some(key), Some(value)]);
        return listing(sink, &["prpt_name", "prpt_value"], rows);
    };
    match all.get(key) {
        Some(value) => names(sink, "prpt_value", [value.clone()], &None),
        None => refuse!("{} has no property '{key}'{}", table.name, suggest::hint(key, all.keys())),
    }
}

/// The properties as Hive would hold them.
fn table_properties(table: &Table) -> Properties {
    let mut properties = TableDefinition::of(&table.spec).properties;
    properties.extend(table.spec.comment.clone().map(|comment| ("comment".to_owned(), comment)));
    if table.kind == TableKind::External {
        properties.insert("EXTERNAL".to_owned(), "TRUE".to_owned());
    }
    properties
}

fn create_statement(table: &Table) -> String {
    match &table.kind {
        TableKind::View { sql, .. } => {
            let columns = table.spec.columns.iter().map(|column| print::quote_name(&column.name));
            let columns = columns.collect::<Vec<_>>().join(", ");
            format!("CREATE VIEW {} ({columns}) AS {sql}", print::table_name(&table.name))
        }
        kind => {
            let (external, location) = (*kind == TableKind::External, table.location.uri());
            print::create_table(&table.name, &table.spec, external, Some(&location))
        }
    }
}

/// One setting or variable, or all of them.
pub(crate) fn settings(session: &Session, name: Option<&str>, sink: &mut dyn Sink) -> Result<()> {
    let row = |name: &str| {
        let known = settings::definition(name);
        let value = known.map(|known| session.settings().value_of(known));
        let value = value.or_else(|| session.variables().get(name));
        [Some(name), value, known.map(|known| known.meaning)]
            .map(|cell| cell.map(str::to_owned))
            .into()
    };
    let rows: Vec<_> = match name {
        Some(name) => vec![row(name)],
        None => {
            let others = session.variables().iter().map(|(name, _)| name);
            let others = others.filter(|name| settings::definition(name).is_none());
            DEFINITIONS.iter().map(|known| known.names[0]).chain(others).map(row).collect()
        }
    };
    listing(sink, &["name", "value", "meaning"], rows)
}
