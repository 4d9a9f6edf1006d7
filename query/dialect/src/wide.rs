//! Finds many columns at once. DataFusion looks for each among all the others, which for a wide table takes seconds.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::{DFSchema, TableReference};
use datafusion::logical_expr::expr::Alias;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Projection};
use itertools::Itertools;

use crate::Result;

/// The positions of a schema's columns.
pub struct Positions<'a>(HashMap<(Option<&'a TableReference>, &'a str), usize>);

impl<'a> Positions<'a> {
    pub fn new(schema: &'a DFSchema) -> Self {
        Self(schema.iter().map(|(table, field)| (table, field.name().as_str())).zip(0..).collect())
    }

    /// Of the column that the expression merely names, if it spells it as the schema does.
    pub fn of(&self, expr: &Expr) -> Option<usize> {
        match expr {
            Expr::Alias(Alias { expr, metadata: None, .. }) => self.of(expr),
            Expr::Column(column) => self.0.get(&(column.relation.as_ref(), &column.name)).copied(),
            _ => None,
        }
    }
}

/// [`Projection::try_new`], in linear time for the columns that it only picks.
pub fn projection(exprs: Vec<Expr>, input: LogicalPlan) -> Result<LogicalPlan> {
    let schema = Arc::clone(input.schema());
    if !schema.functional_dependencies().is_empty() {
        return Ok(LogicalPlan::Projection(Projection::try_new(exprs, input.into())?));
    }
    let positions = Positions::new(&schema);
    let field = |expr: &Expr| match positions.of(expr).map(|position| schema.field(position)) {
        Some(picked) => {
            let (table, name) = expr.qualified_name();
            let renamed = || Arc::new(picked.as_ref().clone().with_name(&name));
            Ok((table, if *picked.name() == name { Arc::clone(picked) } else { renamed() }))
        }
        None => expr.to_field(schema.as_ref()),
    };
    let fields = exprs.iter().map(field).try_collect()?;
    let made = DFSchema::new_with_metadata(fields, schema.metadata().clone())?;
    Ok(LogicalPlan::Projection(Projection::try_new_with_schema(exprs, input.into(), made.into())?))
}
