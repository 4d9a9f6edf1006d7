//! Resolves a query's names and types, and builds its plan from the sources up.
//!
//! One [`Binder`] lasts for a statement. Each clause takes the [`Rows`] so far and gives new ones:
//! a plan, with the Hive name and type of each column. An expression sees them through a scope.

mod by_name;
mod calls;
mod expressions;
mod from;
mod grouping;
mod joins;
mod literals;
mod modification;
mod partition_filter;
mod queries;
mod row_expression;
mod samples;
mod scope;
mod select;
mod set_operations;
mod windows;

use chrono::{DateTime, Utc};
use datafusion::logical_expr::LogicalPlan;
use skep_hiveql::Query;
use skep_layout::{Column, TableName};

pub use self::modification::plan_modification;
pub use self::partition_filter::PartitionFilter;
pub use self::row_expression::{RowExpression, names_in};
use self::scope::Rows;
use crate::{Catalog, Result, refuse};

/// Each use of a view or a `WITH` name is a copy, so a short query can stand for a huge plan.
const MAX_SOURCES: usize = 2_000;

/// A bound query.
pub struct Planned {
    /// Not yet optimized.
    pub plan: LogicalPlan,
    /// The result's columns by position. Unlike the plan's, their names may repeat.
    pub columns: Vec<Column>,
    /// The tables and aliases that `MAPJOIN` hints name.
    pub mapjoin: Vec<String>,
}

/// Binds a query against the catalog.
pub fn plan(query: &Query, catalog: &dyn Catalog) -> Result<Planned> {
    let mut binder = Binder::new(catalog);
    let rows = binder.hinted_query(query)?;
    binder.finish(rows)
}

/// What holds for a whole statement.
struct Binder<'a> {
    catalog: &'a dyn Catalog,
    now: DateTime<Utc>,
    /// The `WITH` names in sight, innermost last.
    definitions: Vec<Definition>,
    /// The views being expanded, innermost last.
    views: Vec<TableName>,
    /// The name or alias of everything that a `FROM` has read.
    aliases: Vec<String>,
    sources: usize,
    mapjoin: Vec<String>,
}

struct Definition {
    name: String,
    rows: Rows,
    sources: usize,
}

impl<'a> Binder<'a> {
    fn new(catalog: &'a dyn Catalog) -> Self {
        Self {
            catalog,
            now: Utc::now(),
            definitions: Vec::new(),
            views: Vec::new(),
            aliases: Vec::new(),
            sources: 0,
            mapjoin: Vec::new(),
        }
    }

    /// Other hints, such as `STREAMTABLE`, steer only the engines that they were written for.
    fn hinted_query(&mut self, query: &Query) -> Result<Rows> {
        let rows = self.query(&query.ast, None)?;
        let is_map_join = |name: &str| ["mapjoin", "broadcast", "broadcastjoin"].contains(&name);
        for name in query
            .hints
            .iter()
            .filter(|hint| is_map_join(&hint.name))
            .flat_map(|hint| &hint.arguments)
        {
            if !self.aliases.contains(name) {
                let hint = skep_layout::suggest::hint(name, &self.aliases);
                refuse!("MAPJOIN names `{name}`, which is no table or alias in this query{hint}");
            }
            self.mapjoin.push(name.clone());
        }
        Ok(rows)
    }

    fn finish(self, rows: Rows) -> Result<Planned> {
        let rows = rows.without_voids()?;
        let columns =
            rows.columns.iter().map(|column| Column::new(&column.name, column.of.hive.clone()));
        Ok(Planned { columns: columns.collect(), plan: rows.plan, mapjoin: self.mapjoin })
    }

    fn count_sources(&mut self, more: usize) -> Result<()> {
        self.sources += more;
        if self.sources > MAX_SOURCES {
            refuse!(
                "with its views and WITH names written out, this query has over {MAX_SOURCES} parts; store one in a table"
            );
        }
        Ok(())
    }
}

fn unsupported<T>(syntax: impl std::fmt::Display) -> Result<T> {
    let shown: String = syntax.to_string().chars().filter(|c| *c != '`').take(80).collect();
    refuse!("skep does not implement `{}`", shown.trim())
}
