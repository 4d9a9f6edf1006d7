//! Finds many columns at once. DataFusion looks for each among all the others, which for a wide table takes seconds.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::logical_expr::expr::Alias;
use datafusion::logical_expr::{
    Aggregate, Expr, ExprSchemable, LogicalPlan, Projection, Subquery, Window,
};
use itertools::Itertools;

use crate::Result;
use crate::symbol::{Meaning, Symbol};

/// Among fewer columns, a search costs next to nothing.
const MANY: usize = 100;

/// The positions of a schema's columns.
pub struct Positions<'a> {
    pub schema: &'a DFSchema,
    by_name: HashMap<(Option<&'a TableReference>, &'a str), usize>,
}

impl<'a> Positions<'a> {
    pub fn new(schema: &'a DFSchema) -> Self {
        let names = schema.iter().map(|(table, field)| (table, field.name().as_str()));
        Self { schema, by_name: names.zip(0..).collect() }
    }

    pub fn of_column(&self, column: &Column) -> Option<usize> {
        let as_spelled = self.by_name.get(&(column.relation.as_ref(), &column.name)).copied();
        as_spelled.or_else(|| self.schema.maybe_index_of_column(column))
    }

    /// Of the column that the expression merely names.
    pub fn of(&self, expr: &Expr) -> Option<usize> {
        match expr {
            Expr::Alias(Alias { expr, metadata: None, .. }) => self.of(expr),
            Expr::Column(column) => self.of_column(column),
            _ => None,
        }
    }

    /// The expression with a symbol for each column. It has its type with no schema to search.
    pub fn detached(&self, expr: Expr) -> Result<Expr> {
        let detach = |part: Expr| {
            Ok(match part.try_as_col().and_then(|column| self.of_column(column)) {
                Some(at) => {
                    let of = self.schema.field(at).data_type().clone();
                    Transformed::yes(Symbol::new(Meaning::Column(at), of).call(Vec::new()))
                }
                None => Transformed::no(part),
            })
        };
        Ok(expr.transform_up(detach)?.data)
    }

    /// Undoes [`Self::detached`].
    pub fn attached(&self, expr: Expr) -> Result<Expr> {
        let attach = |part: Expr| {
            Ok(match Symbol::called_in(&part) {
                Some((Meaning::Column(at), _)) => {
                    Transformed::yes(Expr::from(self.schema.qualified_field(at)))
                }
                _ => Transformed::no(part),
            })
        };
        Ok(expr.transform_up(attach)?.data)
    }

    /// The positions of the columns that the expression reads, and a schema of just those.
    pub fn read_by(&self, expr: &Expr) -> Result<(Vec<usize>, DFSchema)> {
        let read = columns_of([expr]).into_iter().filter_map(|column| self.of_column(column));
        let read = read.unique().collect_vec();
        let fields = read.iter().map(|at| self.schema.qualified_field(*at));
        let fields = fields.map(|(table, field)| (table.cloned(), Arc::clone(field))).collect();
        Ok((read, DFSchema::new_with_metadata(fields, HashMap::new())?))
    }

    pub fn type_of(&self, expr: &Expr) -> Result<DataType> {
        Ok(match self.of(expr) {
            Some(at) => self.schema.field(at).data_type().clone(),
            None => self.stand_in(expr)?.get_type(self.schema)?,
        })
    }

    fn field_of(&self, expr: &Expr) -> Result<(Option<TableReference>, FieldRef)> {
        let Some(picked) = self.of(expr).map(|at| self.schema.field(at)) else {
            return Ok(self.stand_in(expr)?.to_field(self.schema)?);
        };
        let (table, name) = expr.qualified_name();
        let renamed = || Arc::new(picked.as_ref().clone().with_name(&name));
        Ok((table, if *picked.name() == name { Arc::clone(picked) } else { renamed() }))
    }

    /// It has the expression's name and type, and DataFusion finds them quickly.
    fn stand_in(&self, expr: &Expr) -> Result<Expr> {
        if self.schema.fields().len() < MANY || matches!(expr, Expr::GroupingSet(_)) {
            return Ok(expr.clone());
        }
        let (table, name) = expr.qualified_name();
        Ok(self.detached(expr.clone().unalias())?.alias_qualified(table, name))
    }

    fn stand_ins(&self, exprs: &[Expr]) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.stand_in(expr)).collect()
    }
}

/// Each column once, in the order of its first use.
pub fn columns_of<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<&'e Column> {
    let is_column = |part: &Expr| matches!(part, Expr::Column(_));
    parts_of(exprs, is_column).into_iter().filter_map(Expr::try_as_col).collect()
}

/// The outermost parts that are wanted, each once, in the order of their first use.
pub fn parts_of<'e>(
    exprs: impl IntoIterator<Item = &'e Expr>,
    is_wanted: impl Fn(&Expr) -> bool,
) -> Vec<&'e Expr> {
    let mut parts = Vec::new();
    for expr in exprs {
        let _infallible = expr.apply(|part| {
            let is_found = is_wanted(part);
            parts.extend(is_found.then_some(part));
            Ok(if is_found { TreeNodeRecursion::Jump } else { TreeNodeRecursion::Continue })
        });
    }
    parts.into_iter().unique().collect()
}

/// [`LogicalPlan::all_out_ref_exprs`], in linear time. With `is_deep`, also those in the plan's subqueries.
pub fn outer_references(plan: &LogicalPlan, is_deep: bool) -> Vec<Expr> {
    let mut found = Vec::new();
    let note = |node: &LogicalPlan| {
        node.apply_expressions(|expr| {
            let own = parts_of([expr], |part| matches!(part, Expr::OuterReferenceColumn(..)));
            found.extend(own.into_iter().cloned());
            Ok(TreeNodeRecursion::Continue)
        })
    };
    let _infallible = if is_deep { plan.apply_with_subqueries(note) } else { plan.apply(note) };
    found.into_iter().unique().collect()
}

pub fn subquery(plan: LogicalPlan) -> Subquery {
    let outer_ref_columns = outer_references(&plan, false);
    Subquery { subquery: Arc::new(plan), outer_ref_columns, spans: Default::default() }
}

/// [`Projection::try_new`], in linear time.
pub fn projection(exprs: Vec<Expr>, input: LogicalPlan) -> Result<LogicalPlan> {
    let schema = Arc::clone(input.schema());
    if schema.fields().len() < MANY && !schema.functional_dependencies().is_empty() {
        return Ok(LogicalPlan::Projection(Projection::try_new(exprs, input.into())?));
    }
    let positions = Positions::new(&schema);
    let fields = exprs.iter().map(|expr| positions.field_of(expr)).try_collect()?;
    let made = DFSchema::new_with_metadata(fields, schema.metadata().clone())?;
    Ok(LogicalPlan::Projection(Projection::try_new_with_schema(exprs, input.into(), made.into())?))
}

/// [`Aggregate::try_new`], in linear time.
pub fn aggregate(keys: Vec<Expr>, calls: Vec<Expr>, input: LogicalPlan) -> Result<LogicalPlan> {
    let positions = Positions::new(input.schema());
    let stand_ins = (positions.stand_ins(&keys)?, positions.stand_ins(&calls)?);
    let mut node = Aggregate::try_new(input.into(), stand_ins.0, stand_ins.1)?;
    (node.group_expr, node.aggr_expr) = (keys, calls);
    Ok(LogicalPlan::Aggregate(node))
}

/// [`Window::try_new`], in linear time.
pub fn window(calls: Vec<Expr>, input: LogicalPlan) -> Result<LogicalPlan> {
    let stand_ins = Positions::new(input.schema()).stand_ins(&calls)?;
    let node = Window::try_new(stand_ins, input.into())?;
    Ok(LogicalPlan::Window(Window { window_expr: calls, ..node }))
}
