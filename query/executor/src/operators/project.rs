//! Filters and projections.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::DataType;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use itertools::{Itertools, izip};

use super::layout::Layout;
use super::units::{Step, Task};
use super::{Demand, Execution, KeyFilter, Node, Operator, Started, column, column_of, columns_in};
use crate::Result;
use crate::kernels::batch::{Need, assemble, evaluate, schema_of, unused};
use crate::kernels::stream::{Stream, mapped};

pub struct Filter(pub PhysicalExprRef);

impl Filter {
    pub fn node(input: Node, condition: PhysicalExprRef, title: String) -> Node {
        let (schema, layout) = (Arc::clone(&input.schema), input.layout.clone());
        let is_stable = !is_volatile(&condition);
        let mut node = Node::new(Self(condition), title, schema, layout, vec![input]);
        node.is_repeatable &= is_stable;
        node
    }
}

fn passing(condition: &PhysicalExprRef, batch: &RecordBatch) -> Result<RecordBatch> {
    let verdicts = cast(&evaluate(condition, batch)?, &DataType::Boolean)?;
    Ok(filter_record_batch(batch, verdicts.as_boolean())?)
}

impl Operator for Filter {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        let mut below = demand.clone();
        columns_in(&self.0).for_each(|column| below.needs[column] = Need::Plain);
        Task { node, demand, execution }.start(self, below)
    }

    fn works_row_by_row(&self) -> bool {
        true
    }

    fn prune_by(&mut self, inputs: &mut [Node], filter: KeyFilter) -> bool {
        inputs[0].prune_by(filter)
    }
}

impl Step for Filter {
    fn apply<'s>(&'s self, runs: Vec<Stream<'s>>, _: &'s Task<'s>) -> Vec<Stream<'s>> {
        runs.into_iter().map(|run| mapped(run, |batch| passing(&self.0, &batch))).collect()
    }

    fn is_row_wise(&self) -> bool {
        true
    }
}

/// Gives each row once for every list of expressions: several are for grouping sets.
pub struct Project(pub Vec<Vec<PhysicalExprRef>>);

impl Project {
    /// An empty title keeps it out of EXPLAIN.
    pub fn node(input: Node, lists: Vec<Vec<PhysicalExprRef>>, title: String) -> Result<Node> {
        let types: Vec<_> =
            lists[0].iter().map(|expr| expr.data_type(&input.schema)).try_collect()?;
        let position = |source| {
            let is_kept =
                |at: &usize| lists.iter().all(|list| column_of(&list[*at]) == Some(source));
            (0..types.len()).find(is_kept)
        };
        let mut layout = input.layout.moved(position);
        if lists.len() > 1 {
            layout.orders = Layout::none("its rows are repeated for several groupings").orders;
        }
        let is_stable = !lists.iter().flatten().any(is_volatile);
        let mut node = Node::new(Self(lists), title, schema_of(types), layout, vec![input]);
        node.is_repeatable &= is_stable;
        Ok(node)
    }

    /// `input` with those of `exprs` appended that are no columns of it, and where each now is.
    pub fn appending(input: Node, exprs: Vec<PhysicalExprRef>) -> Result<(Node, Vec<usize>)> {
        let mut list = (0..input.width()).map(column).collect_vec();
        let mut place = |expr| {
            column_of(&expr).unwrap_or_else(|| {
                list.push(expr);
                list.len() - 1
            })
        };
        let positions = exprs.into_iter().map(&mut place).collect();
        if list.len() == input.width() {
            return Ok((input, positions));
        }
        Ok((Self::node(input, vec![list], String::new())?, positions))
    }

    pub fn keeping(input: Node, columns: impl IntoIterator<Item = usize>) -> Result<Node> {
        let columns = columns.into_iter().collect_vec();
        if columns.iter().copied().eq(0..input.width()) {
            return Ok(input);
        }
        Self::node(input, vec![columns.into_iter().map(column).collect()], String::new())
    }
}

fn project(list: &[PhysicalExprRef], batch: &RecordBatch, task: &Task) -> Result<RecordBatch> {
    let mut columns = Vec::with_capacity(list.len());
    for (expr, need, field) in izip!(list, &task.demand.needs, task.node.schema.fields()) {
        columns.push(match (need, column_of(expr)) {
            (Need::Nothing, _) => unused(batch.num_rows()),
            (_, Some(source)) => Arc::clone(batch.column(source)),
            (_, None) => match evaluate(expr, batch)? {
                values if values.data_type() == field.data_type() => values,
                values => cast(&values, field.data_type())?,
            },
        });
    }
    assemble(&task.node.schema, columns, batch.num_rows())
}

impl Operator for Project {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        // A column that two consumers share is in the form that the stricter one needs.
        let mut needs = vec![Need::Nothing; node.input().width()];
        for (expr, need) in self.0.iter().flat_map(|list| list.iter().zip(&demand.needs)) {
            let is_computed = column_of(expr).is_none() && *need != Need::Nothing;
            let need = if is_computed { Need::Plain } else { *need };
            columns_in(expr).for_each(|column| needs[column] = needs[column].max(need));
        }
        let below = Demand { needs, ..demand };
        Task { node, demand, execution }.start(self, below)
    }

    fn works_row_by_row(&self) -> bool {
        true
    }

    fn prune_by(&mut self, inputs: &mut [Node], filter: KeyFilter) -> bool {
        let [list] = self.0.as_slice() else { return false };
        let source =
            |column: usize| Some(Arc::clone(&list[column])).filter(|expr| !is_volatile(expr));
        filter.below(source).is_some_and(|filter| inputs[0].prune_by(filter))
    }
}

impl Step for Project {
    fn apply<'s>(&'s self, runs: Vec<Stream<'s>>, task: &'s Task<'s>) -> Vec<Stream<'s>> {
        let each_list = move |batch| self.0.iter().map(move |list| project(list, &batch, task));
        let projected = |run: Stream<'s>| -> Stream<'s> {
            Box::new(run.map_ok(each_list).flatten_ok().map(Result::flatten))
        };
        runs.into_iter().map(projected).collect()
    }

    fn is_row_wise(&self) -> bool {
        true
    }
}
