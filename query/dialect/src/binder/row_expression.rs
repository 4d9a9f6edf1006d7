//! Expressions that stand outside any query, such as those in the flags of `skep load`.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use itertools::Itertools;
use skep_hiveql::{Name, ast};

use super::Binder;
use super::grouping::per_row;
use super::scope::{Rows, Scope};
use crate::functions::{Type, Typed};
use crate::{Catalog, Relation, Result, equality, refuse};

/// An expression on the columns of one row.
pub struct RowExpression {
    pub of: Type,
    /// The positions of the columns that it reads.
    pub reads: Vec<usize>,
    schema: SchemaRef,
    compiled: Arc<dyn PhysicalExpr>,
}

impl RowExpression {
    /// Of two columns with one name, it sees the later.
    pub fn value(text: &str, columns: &[(String, Type)]) -> Result<Self> {
        Self::new(columns, |scope| bind(text, scope))
    }

    pub fn condition(text: &str, columns: &[(String, Type)]) -> Result<Self> {
        Self::new(columns, |scope| Ok(Typed::boolean(bind(text, scope)?.condition("it")?)))
    }

    pub(super) fn new(
        columns: &[(String, Type)],
        bind: impl FnOnce(&Scope) -> Result<Typed>,
    ) -> Result<Self> {
        let field = |(position, (_, of)): (usize, &(String, Type))| {
            Field::new(position.to_string(), of.to_arrow(), true)
        };
        let schema = Arc::new(Schema::new(columns.iter().enumerate().map(field).collect_vec()));
        let logical = Arc::new(DFSchema::try_from(schema.clone())?);
        let plan = LogicalPlan::EmptyRelation(EmptyRelation {
            produce_one_row: false,
            schema: logical.clone(),
        });
        let visible = Rows::new(plan, columns.iter().cloned())
            .columns
            .into_vec()
            .into_iter()
            .rev()
            .unique_by(|column| column.name.clone());
        let Typed { expr, of } = bind(&Scope::new(&visible.collect(), None))?;
        let reads =
            expr.column_refs().into_iter().filter_map(|column| column.name.parse().ok()).collect();
        let expr: Expr = equality::for_evaluation(expr, &logical)?;
        let compiled =
            create_physical_expr(&expr, &logical, &ExecutionProps::new(), &Default::default())?;
        Ok(Self { of, reads, schema, compiled })
    }

    /// `columns` start with those that it was made for.
    pub fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let own = columns[..self.schema.fields().len()].to_vec();
        let batch = RecordBatch::try_new_with_options(
            self.schema.clone(),
            own,
            &RecordBatchOptions::new().with_row_count(Some(rows)),
        )?;
        Ok(self.compiled.evaluate(&batch)?.into_array(rows)?)
    }
}

pub(super) fn bind(text: &str, scope: &Scope) -> Result<Typed> {
    per_row(Binder::new(&NoTables).expression(&skep_hiveql::parse_expression(text)?, scope)?, "it")
}

/// The names by which an expression may refer to columns.
pub fn names_in(text: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let _ = ast::visit_expressions(&skep_hiveql::parse_expression(text)?, |part| {
        match part {
            ast::Expr::Identifier(name) => names.push(name.value.clone()),
            ast::Expr::CompoundIdentifier(parts) => {
                names.extend(parts.first().map(|name| name.value.clone()))
            }
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    Ok(names)
}

struct NoTables;

impl Catalog for NoTables {
    fn database(&self) -> &str {
        skep_layout::DEFAULT_DATABASE
    }

    fn relation(&self, name: &Name) -> Result<Relation> {
        refuse!("it cannot read the table {name}")
    }
}
