//! Query results that are not tables: views, and directories of files.

mod directory;

use std::sync::Arc;

use datafusion::logical_expr::LogicalTableSource;
use itertools::Itertools;
use skep_dialect::{Catalog, Relation, virtual_columns};
use skep_hiveql::print::quote_name;
use skep_hiveql::{CreateView, Name, ViewMode};
use skep_layout::{Format, TableName, TableSpec, arrow_schema};
use skep_metastore::{TableChange, TableKind};
use skep_planner::Tables;

pub(crate) use self::directory::write_directory;
use crate::error::refuse;
use crate::{Result, Session};

pub(crate) fn create(session: &Session, create: &CreateView) -> Result<()> {
    let (warehouse, name) = (session.warehouse(), session.resolve(&create.name));
    name.validate()?;
    let transaction = warehouse.begin(std::slice::from_ref(&name))?;
    let existing = match create.mode {
        ViewMode::Alter => Some(warehouse.table(&name)?),
        _ => warehouse.find_table(&name)?,
    };
    match (&existing, create.mode) {
        (Some(_), ViewMode::IfNotExists) => return Ok(()),
        (Some(table), _) if !table.is_view() => {
            refuse!("{name} is a table; give the view another name")
        }
        (Some(_), ViewMode::Create) => {
            refuse!("view {name} already exists; write CREATE OR REPLACE VIEW")
        }
        _ => {}
    }
    let (mut spec, sql) = define(session, &name, create)?;
    let kind = TableKind::View { sql, database: session.database().to_owned() };
    let change = match existing {
        None => TableChange::create(
            warehouse.first_snapshot(warehouse.define_table(name, spec, kind, None)?)?,
        ),
        Some(old) => {
            if create.mode == ViewMode::Alter {
                (spec.comment, spec.properties) =
                    (old.spec.comment.clone(), old.spec.properties.clone());
            }
            let mut change = TableChange::alter(old);
            (change.table.spec, change.table.kind) = (spec, kind);
            change
        }
    };
    session.commit(transaction, change)
}

/// The view's columns, and a query that gives them by those names in any database.
fn define(session: &Session, name: &TableName, create: &CreateView) -> Result<(TableSpec, String)> {
    let mut columns =
        skep_dialect::plan(&create.query, &Definitions { session, view: name })?.columns;
    let mut sql = create.query.qualified_text(session.database());
    let repeated = columns.iter().map(|column| &column.name).duplicates().next();
    if create.columns.is_empty() {
        if let Some(repeated) = repeated {
            refuse!("the view would have several columns named `{repeated}`; rename one with AS");
        }
    } else if create.columns.len() != columns.len() {
        refuse!(
            "the view names {} columns, but its query has {}",
            create.columns.len(),
            columns.len()
        );
    } else {
        let pairs = columns
            .iter()
            .zip(&create.columns)
            .map(|(old, new)| (quote_name(&old.name), quote_name(&new.0)));
        if repeated.is_some() {
            sql = format!("SELECT * FROM ({sql}) v ({})", pairs.map(|(_, new)| new).join(", "));
        } else if pairs.clone().any(|(old, new)| old != new) {
            sql = format!(
                "SELECT {} FROM ({sql}) v",
                pairs.map(|(old, new)| format!("{old} AS {new}")).join(", ")
            );
        }
        for (column, stated) in columns.iter_mut().zip(&create.columns) {
            (column.name, column.comment) = stated.clone();
        }
    }
    let spec = TableSpec {
        comment: create.comment.clone(),
        properties: create.properties.clone(),
        ..TableSpec::new(columns, Format::Parquet)
    };
    Ok((spec, sql))
}

/// Tables by their columns alone, for checking the query of `view`.
struct Definitions<'a> {
    session: &'a Session,
    view: &'a TableName,
}

impl Catalog for Definitions<'_> {
    fn database(&self) -> &str {
        self.session.database()
    }

    fn relation(&self, name: &Name) -> skep_dialect::Result<Relation> {
        if let Some(rows) = self.session.system_table(name)? {
            return Ok(rows);
        }
        let table = self.session.table(name)?;
        let (name, spec) = (table.name, Arc::new(table.spec));
        if name == *self.view {
            refuse!("view {name} would read itself");
        }
        if !std::ptr::eq(self.session.warehouse(), self.session.home_of(&name)?)
            && self.session.is_temporary(&name)?
        {
            refuse!(
                "{name} is temporary, so a view on it must be too; write CREATE TEMPORARY VIEW"
            );
        }
        if let TableKind::View { sql, .. } = table.kind {
            return Ok(Relation::View { name, spec, sql });
        }
        let schema =
            arrow_schema(spec.all_columns().chain(&virtual_columns(&spec)), spec.timestamp_unit());
        Ok(Relation::Table { name, spec, source: Arc::new(LogicalTableSource::new(schema)) })
    }
}
