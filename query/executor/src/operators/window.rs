//! Window functions, over units that hold whole partitions.
//!
//! Rankings stream. For the other functions, each partition must fit in memory.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat, partition, take};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::window::WindowExpr;
use itertools::Itertools;
use skep_storage::runs::{Order, batch_bytes};

use super::layout::Layout;
use super::units::{Step, Task};
use super::{Demand, Execution, Node, Operator, Split, Started};
use crate::Result;
use crate::kernels::batch::{
    Need, assemble, combine, evaluate, in_slices, pick, schema_of, types_of,
};
use crate::kernels::groups::for_groups;
use crate::kernels::key_ranges::KeyRanges;
use crate::kernels::ranking::{Ranker, Ranking, contenders};
use crate::kernels::stream::{
    Budget, Stream, batches, chained, in_turn, mapped, merged, next_chunk, sorted,
};

pub struct Window {
    pub functions: Vec<Function>,
    pub partition_by: Vec<usize>,
    /// The partition columns, then those of ORDER BY.
    pub order: Order,
    /// Rows that rank lower may be dropped: the functions are rankings, and a filter follows.
    pub lowest_rank: Option<usize>,
}

pub struct Function {
    pub expr: Arc<dyn WindowExpr>,
    pub method: Method,
    /// The columns of the input that it is given.
    pub columns: Vec<usize>,
}

/// How a function is worked out.
pub enum Method {
    Ranking(Ranking),
    /// An aggregate of the whole partition, for all the partitions of a batch at once.
    Total(Arc<AggregateFunctionExpr>),
    /// By DataFusion, a partition at a time.
    General,
}

impl Window {
    pub fn node(self, input: Node, title: String) -> Result<Node> {
        let fields: Vec<_> =
            self.functions.iter().map(|function| function.expr.field()).try_collect()?;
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

    /// The part of the order that each run of the input has already.
    fn presorted(&self, node: &Node) -> Order {
        let layout = &node.input().layout;
        let prefix = |keys: usize| Order::new(self.order.keys()[..keys].to_vec());
        (1..=self.order.keys().len())
            .map(prefix)
            .take_while(|order| layout.is_sorted_by(order))
            .last()
            .unwrap_or(prefix(0))
    }

    fn in_order<'s>(
        &'s self,
        runs: Vec<Stream<'s>>,
        node: &Node,
        budget: Budget<'s>,
    ) -> Stream<'s> {
        let sort = move |mut rows: Stream<'s>| {
            if let Some(most) = self.lowest_rank {
                let (mut all, bytes) = (rows.fuse(), (budget.bytes / 8).clamp(1, 32 << 20));
                rows = in_turn(move || {
                    let chunk = next_chunk(&mut all, usize::MAX, bytes)?;
                    let kept = contenders(&chunk, &self.order, self.partition_by.len(), most)?;
                    Ok((!chunk.is_empty()).then(|| batches(kept)))
                });
            }
            sorted(rows, self.order.clone(), budget)
        };
        let presorted = self.presorted(node);
        match presorted.keys().len() {
            _ if self.order.keys().is_empty() => chained(runs),
            0 => sort(chained(runs)),
            all if all == self.order.keys().len() => merged(runs, presorted, budget),
            _ => {
                let mut ranges = KeyRanges::new(runs, &presorted, budget);
                in_turn(move || Ok(ranges.next_edge()?.map(|edge| sort(ranges.until(&edge)))))
            }
        }
    }

    /// `batch` is in order, and holds whole partitions unless all the functions are rankings.
    fn evaluate(
        &self,
        batch: &RecordBatch,
        ranker: &mut Ranker,
        node: &Node,
    ) -> Result<RecordBatch> {
        let (mut columns, rankings) = (batch.columns().to_vec(), self.rankings());
        let ranks = (rankings > 0).then(|| ranker.rank(batch)).transpose()?;
        let partitions = match self.partition_by.is_empty() || rankings == self.functions.len() {
            true => std::iter::once(0..batch.num_rows()).collect(),
            false => partition(&pick(batch, &self.partition_by))?.ranges(),
        };
        for Function { expr: function, method, columns: read } in &self.functions {
            let batch = &batch.project(read)?;
            columns.push(match (method, &ranks) {
                (Method::Ranking(ranking), Some(ranks)) => Arc::clone(&ranks[*ranking as usize]),
                (Method::Total(function), _) => totals(function, batch, &partitions)?,
                _ => {
                    let parts = partitions
                        .iter()
                        .map(|rows| function.evaluate(&batch.slice(rows.start, rows.len())));
                    let parts: Vec<_> = parts.try_collect()?;
                    concat(&parts.iter().map(AsRef::as_ref).collect_vec())?
                }
            });
        }
        assemble(&node.schema, columns, batch.num_rows())
    }

    fn rankings(&self) -> usize {
        self.functions
            .iter()
            .filter(|function| matches!(function.method, Method::Ranking(_)))
            .count()
    }
}

fn totals(
    function: &Arc<AggregateFunctionExpr>,
    batch: &RecordBatch,
    partitions: &[Range<usize>],
) -> Result<ArrayRef> {
    let arguments: Vec<_> =
        function.expressions().iter().map(|argument| evaluate(argument, batch)).try_collect()?;
    let groups = partitions
        .iter()
        .enumerate()
        .flat_map(|(group, rows)| rows.clone().map(move |_| group))
        .collect_vec();
    let mut totals = for_groups(function)?;
    totals.update_batch(&arguments, &groups, None, partitions.len())?;
    let groups = UInt32Array::from_iter_values(groups.into_iter().map(|group| group as u32));
    Ok(take(&totals.evaluate(EmitTo::All)?, &groups, None)?)
}

impl Operator for Window {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        let split = if demand.split == Split::Anyhow { Split::ByKey } else { demand.split };
        let presorted = self.presorted(node).keys().len();
        let mut below = Demand { split, sorted: presorted > 0, ..Demand::plain(node.input()) };
        // Most rows are then dropped before the sort, which decodes the rest.
        if self.lowest_rank.is_some() && presorted < self.order.keys().len() {
            below.needs.fill(Need::Encoded);
            self.order.keys().iter().for_each(|key| below.needs[key.column] = Need::Plain);
        }
        Task { node, demand, execution }.start(self, below)
    }

    fn budgets(&self) -> usize {
        1
    }
}

impl Step for Window {
    fn apply<'s>(&'s self, runs: Vec<Stream<'s>>, task: &'s Task<'s>) -> Vec<Stream<'s>> {
        let (budget, node) = (task.execution.per_thread(), task.node);
        let (rows, mut ranker) =
            (self.in_order(runs, node, budget), Ranker::new(&self.order, self.partition_by.len()));
        if self.rankings() == self.functions.len() {
            return vec![mapped(mapped(rows, Ok), move |batch| {
                self.evaluate(&batch, &mut ranker, node)
            })];
        }
        let by_partition = Order::new(self.order.keys()[..self.partition_by.len()].to_vec());
        let mut ranges = KeyRanges::new(vec![rows], &by_partition, budget);
        vec![in_turn(move || {
            let Some(edge) = ranges.next_edge()? else { return Ok(None) };
            let (mut held, mut bytes) = (Vec::new(), 0);
            for batch in ranges.until(&edge) {
                bytes += batch_bytes(held.push_mut(batch?));
                if edge.is_one_key() || self.partition_by.is_empty() {
                    budget.admit(
                        bytes,
                        "the rows of one partition of a window",
                        "PARTITION BY more columns",
                    )?;
                }
            }
            let batch = combine(&node.input().schema, &held)?;
            drop(held);
            let done = (batch.num_rows() > 0)
                .then(|| self.evaluate(&batch, &mut ranker, node))
                .transpose()?;
            Ok(Some(batches(done.into_iter().flat_map(in_slices))))
        })]
    }

    fn is_row_wise(&self) -> bool {
        false
    }
}
