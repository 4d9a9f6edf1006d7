//! Lets another process name the functions of a query.
//!
//! A function is a closure that the dialect made for one call, and cannot be serialised. But binding
//! the same text to the same definitions makes the same functions in the same order, so a plan can
//! refer to each by its number. That takes no metastore, no listing and no optimizer.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{AggregateUDF, Expr, LogicalPlan, ScalarUDF};
use serde::{Deserialize, Serialize};
use skep_dialect::{Catalog, Relation, refuse};
use skep_hiveql::Name;
use skep_metastore::{Table, TableKind};

use crate::Result;
use crate::source::TableInput;

/// A query's text, with the definitions that its names stood for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Binding {
    pub(crate) sql: String,
    pub(crate) database: String,
    /// Each with the columns that the query holds in nanoseconds.
    pub(crate) tables: Vec<(Table, BTreeSet<String>)>,
}

#[derive(Debug, Default, Clone)]
pub struct Functions {
    pub scalar: Vec<Arc<ScalarUDF>>,
    pub aggregate: Vec<Arc<AggregateUDF>>,
}

impl Binding {
    pub fn functions(&self) -> Result<Functions> {
        Functions::of(&skep_dialect::plan(&skep_hiveql::parse_query(&self.sql)?, self)?.plan)
    }
}

impl Catalog for Binding {
    fn database(&self) -> &str {
        &self.database
    }

    fn relation(&self, name: &Name) -> Result<Relation> {
        let name = name.resolve(&self.database);
        let Some((mut table, nanos)) =
            self.tables.iter().find(|(table, _)| table.name == name).cloned()
        else {
            refuse!("{name} is known only to the coordinator")
        };
        table.spec.nanos_columns = nanos;
        let spec = Arc::new(table.spec.clone());
        Ok(match table.kind {
            TableKind::View { sql, .. } => Relation::View { name, spec, sql },
            _ => Relation::Table {
                name,
                spec,
                source: Arc::new(TableInput::new(Arc::new(table), true, true)),
            },
        })
    }
}

impl Functions {
    /// Of a plan as it was bound.
    pub(crate) fn of(plan: &LogicalPlan) -> Result<Self> {
        let mut found = Self::default();
        let mut note = |expr: &Expr| {
            match expr {
                Expr::ScalarFunction(call) => found.scalar.push(Arc::clone(&call.func)),
                Expr::AggregateFunction(call) => found.aggregate.push(Arc::clone(&call.func)),
                _ => {}
            }
            Ok(TreeNodeRecursion::Continue)
        };
        plan.apply_with_subqueries(|node| node.apply_expressions(|expr| expr.apply(&mut note)))?;
        Ok(found)
    }
}
