//! Window functions, over units that hold whole partitions. Each partition must fit in memory.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{concat, partition};
use datafusion::physical_expr::window::WindowExpr;
use itertools::Itertools;
use skep_storage::runs::Order;

use super::layout::Layout;
use super::units::{Step, Task};
use super::{Demand, Execution, Node, Operator, Split, Started};
use crate::Result;
use crate::kernels::batch::{assemble, combine, in_slices, pick, schema_of, types_of};
use crate::kernels::key_ranges::KeyRanges;
use crate::kernels::stream::{Stream, batches, chained, in_turn, merged, sorted};

pub struct Window {
    pub functions: Vec<Arc<dyn WindowExpr>>,
    pub partition_by: Vec<usize>,
    /// The partition columns, then those of ORDER BY.
    pub order: Order,
}

impl Window {
    pub fn node(self, input: Node, title: String) -> Result<Node> {
        let fields: Vec<_> =
            self.functions.iter().map(|function| function.field()).try_collect()?;
        let added = fields.iter().map(|field| field.data_type().clone());
        let schema = schema_of(types_of(&input.schema).chain(added));
        let mut layout = Layout::none("its rows passed a window function");
        if !self.partition_by.is_empty() {
            layout.placement = input.layout.placement.clone();
        }
        let mut node = Node::new(self, title, schema, layout, vec![input]);
        // Tied rows are numbered by chance.
        node.is_repeatable = false;
        Ok(node)
    }

    fn is_presorted(&self, node: &Node) -> bool {
        node.input().layout.is_sorted_by(&self.order)
    }

    /// `batch` holds whole partitions, in order.
    fn evaluate(&self, batch: &RecordBatch, node: &Node) -> Result<RecordBatch> {
        let ranges = match self.partition_by.is_empty() {
            true => std::iter::once(0..batch.num_rows()).collect(),
            false => partition(&pick(batch, &self.partition_by))?.ranges(),
        };
        let mut columns = batch.columns().to_vec();
        for function in &self.functions {
            let parts =
                ranges.iter().map(|rows| function.evaluate(&batch.slice(rows.start, rows.len())));
            let parts: Vec<_> = parts.try_collect()?;
            columns.push(concat(&parts.iter().map(AsRef::as_ref).collect_vec())?);
        }
        assemble(&node.schema, columns, batch.num_rows())
    }
}

impl Operator for Window {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        let split = if demand.split == Split::Anyhow { Split::ByKey } else { demand.split };
        let below =
            Demand { split, sorted: self.is_presorted(node), ..Demand::plain(node.input()) };
        Task { node, demand, execution }.start(self, below)
    }

    fn budgets(&self) -> usize {
        1
    }
}

impl Step for Window {
    fn apply<'s>(&'s self, runs: Vec<Stream<'s>>, task: &'s Task<'s>) -> Vec<Stream<'s>> {
        let (budget, order) = (task.execution.per_thread(), self.order.clone());
        let rows = match () {
            () if order.keys().is_empty() => chained(runs),
            () if self.is_presorted(task.node) => merged(runs, order, budget),
            () => sorted(chained(runs), order, budget),
        };
        let by_partition = Order::new(self.order.keys()[..self.partition_by.len()].to_vec());
        let mut ranges = KeyRanges::new(vec![rows], &by_partition, budget);
        vec![in_turn(move || {
            let Some(edge) = ranges.next_edge()? else { return Ok(None) };
            let held: Vec<_> = ranges.until(&edge).try_collect()?;
            let batch = combine(&task.node.input().schema, &held)?;
            let done =
                (batch.num_rows() > 0).then(|| self.evaluate(&batch, task.node)).transpose()?;
            Ok(Some(batches(done.into_iter().flat_map(in_slices))))
        })]
    }

    fn is_row_wise(&self) -> bool {
        false
    }
}
