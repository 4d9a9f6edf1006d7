//! The plan that runs: a tree of operators, each of which gives its rows as independent units.
//!
//! Starting an operator does, on all threads, whatever needs its whole input first, such as a
//! shuffle. What is left is a list of units. Reading one takes a single thread, from the files up
//! through every operator that works unit by unit.

use std::any::Any;

pub mod aggregate;
pub mod join;
pub mod layout;
mod map_join;
pub mod project;
mod read_ahead;
pub mod reuse;
pub mod scan;
pub mod scan_files;
pub mod sequence;
pub mod shuffle;
mod sieve;
pub mod sort;
#[cfg(test)]
mod tests;
pub mod units;
pub mod unnest;
pub mod window;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skep_runtime::Resources;

use self::layout::Layout;
use self::units::{Share, Units};
use super::kernels::batch::Need;
use super::kernels::key_set::KeySet;
use super::kernels::stream::{Budget, Stream};
use crate::Result;

/// One step of a physical plan. [`Self::start`] does whatever needs the whole input, on all threads, and
/// gives units that meet the demand.
pub trait Operator: Any + Send + Sync {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>>;

    /// Hands the filter on to a scan below, if that drops only rows which fail it.
    fn prune_by(&mut self, _inputs: &mut [Node], _filter: KeyFilter) -> bool {
        false
    }

    /// How many budgets it may fill.
    fn budgets(&self) -> usize {
        0
    }

    /// Whether it only reads rows, or treats each by itself.
    fn works_row_by_row(&self) -> bool {
        false
    }

    /// Lines for EXPLAIN beyond those known when the node was made.
    fn details(&self, _has_run: bool) -> Vec<String> {
        Vec::new()
    }

    /// False if its inputs ran on other machines, so that nothing was counted here.
    fn counted_inputs(&self) -> bool {
        true
    }
}

pub type Started<'a> = Box<dyn Units + 'a>;

/// An operator with its inputs, and what the planner knows of its rows. A plan is a tree of them.
pub struct Node {
    operator: Box<dyn Operator>,
    pub inputs: Vec<Node>,
    pub schema: SchemaRef,
    pub layout: Layout,
    /// Its line in EXPLAIN, and the lines below that.
    pub title: String,
    pub remarks: Vec<String>,
    /// Running it again gives the same rows.
    pub is_repeatable: bool,
    rows: AtomicU64,
}

/// What a consumer asks of an operator, out of what its [`Layout`] offers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Demand {
    pub split: Split,
    /// Each run of a unit is in the layout's order.
    pub sorted: bool,
    pub needs: Vec<Need>,
}

/// How rows are divided among units.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Split {
    Anyhow,
    /// Rows with equal keys are in one unit.
    ByKey,
    /// Unit `i` of this many has the keys whose bucket is `i` modulo their number.
    Modulo(u32),
}

impl Demand {
    pub fn anyhow(needs: Vec<Need>) -> Self {
        Self { split: Split::Anyhow, sorted: false, needs }
    }

    pub fn plain(node: &Node) -> Self {
        Self::anyhow(vec![Need::Plain; node.width()])
    }
}

/// One execution of a plan.
#[derive(Clone, Copy)]
pub struct Execution<'a> {
    pub resources: &'a Resources,
    /// The bytes that one operator may hold, on all threads together.
    pub memory: usize,
    file_bytes: usize,
}

impl<'a> Execution<'a> {
    pub fn new(root: &Node, resources: &'a Resources) -> Self {
        // One more share is for the pages and batches in flight.
        let memory = resources.memory() / (root.budgets() + 1);
        Self { resources, memory, file_bytes: root.largest_file_bytes() }
    }

    pub fn threads(self) -> usize {
        self.resources.threads()
    }

    pub fn per_thread(self) -> Budget<'a> {
        Budget {
            bytes: self.memory / self.threads(),
            file_bytes: self.file_bytes,
            resources: self.resources,
        }
    }
}

/// Only rows whose `key` is among those of a join's other side are wanted.
#[derive(Clone)]
pub struct KeyFilter {
    pub key: PhysicalExprRef,
    /// Filled before the filtered side starts, unless the keys turn out too many.
    pub keys: Arc<LearntKeys>,
    /// Learning the keys costs a pass, which only skipped partitions repay.
    pub is_for_partitions: bool,
}

/// The keys of a join's side as it was last read. A side that is read again may give other rows.
#[derive(Default)]
pub struct LearntKeys(Mutex<Option<Arc<KeySet>>>);

impl LearntKeys {
    pub fn get(&self) -> Option<Arc<KeySet>> {
        self.0.lock().clone()
    }

    pub fn set(&self, keys: Option<KeySet>) {
        *self.0.lock() = keys.map(Arc::new);
    }
}

impl KeyFilter {
    /// The same filter on an input, if `source` gives an expression for each of its columns.
    pub fn below(&self, source: impl Fn(usize) -> Option<PhysicalExprRef>) -> Option<Self> {
        Some(Self { key: substituted(&self.key, source)?, ..self.clone() })
    }
}

/// `expr` with each column replaced by its `source`, if all have one.
pub fn substituted(
    expr: &PhysicalExprRef,
    source: impl Fn(usize) -> Option<PhysicalExprRef>,
) -> Option<PhysicalExprRef> {
    let mut is_whole = true;
    let replaced = Arc::clone(expr).transform_up(|expr| {
        let Some(column) = column_of(&expr) else { return Ok(Transformed::no(expr)) };
        let source = source(column);
        is_whole &= source.is_some();
        Ok(Transformed::yes(source.unwrap_or(expr)))
    });
    Some(replaced.ok().filter(|_| is_whole)?.data)
}

pub fn column(position: usize) -> PhysicalExprRef {
    Arc::new(Column::new("", position))
}

pub fn column_of(expr: &PhysicalExprRef) -> Option<usize> {
    expr.downcast_ref::<Column>().map(Column::index)
}

pub fn columns_in(expr: &PhysicalExprRef) -> impl Iterator<Item = usize> + use<> {
    let columns = datafusion::physical_expr::utils::collect_columns(expr);
    columns.into_iter().map(|column| column.index())
}

impl Node {
    pub fn new(
        operator: impl Operator + 'static,
        title: String,
        schema: SchemaRef,
        layout: Layout,
        inputs: Vec<Node>,
    ) -> Self {
        Self {
            operator: Box::new(operator),
            is_repeatable: inputs.iter().all(|input| input.is_repeatable),
            inputs,
            schema,
            layout,
            title,
            remarks: Vec::new(),
            rows: AtomicU64::new(0),
        }
    }

    /// About what one thread holds for the footers, pages and decoders of the columns that are scanned.
    pub fn reading_bytes(&self) -> usize {
        const BYTES_PER_COLUMN: usize = 8 << 10;
        match self.inputs.as_slice() {
            [] => BYTES_PER_COLUMN * self.width(),
            inputs => inputs.iter().map(Self::reading_bytes).sum(),
        }
    }

    fn largest_file_bytes(&self) -> usize {
        let inputs = self.inputs.iter().map(Self::largest_file_bytes);
        inputs.max().unwrap_or_else(|| self.reading_bytes() / 2)
    }

    pub fn width(&self) -> usize {
        self.schema.fields().len()
    }

    /// Its operator, if that is a `T`.
    pub fn operator<T: Operator>(&self) -> Option<&T> {
        (&*self.operator as &dyn Any).downcast_ref()
    }

    pub fn input(&self) -> &Node {
        &self.inputs[0]
    }

    pub fn start<'a>(&'a self, demand: Demand, execution: Execution<'a>) -> Result<Started<'a>> {
        let units = self.operator.start(self, demand, execution)?;
        Ok(Box::new(Watched { units, rows: &self.rows, execution }))
    }

    pub fn prune_by(&mut self, filter: KeyFilter) -> bool {
        self.operator.prune_by(&mut self.inputs, filter)
    }

    pub fn details(&self, has_run: bool) -> Vec<String> {
        self.operator.details(has_run)
    }

    pub fn counted_inputs(&self) -> bool {
        self.operator.counted_inputs()
    }

    /// How many it has given so far.
    pub fn rows(&self) -> u64 {
        self.rows.load(Relaxed)
    }

    /// Whether it only reads, filters and projects, and does so alike each time.
    fn is_row_wise(&self) -> bool {
        self.is_repeatable
            && self.operator.works_row_by_row()
            && self.inputs.iter().all(Self::is_row_wise)
    }

    fn budgets(&self) -> usize {
        self.operator.budgets() + self.inputs.iter().map(Self::budgets).sum::<usize>()
    }
}

/// Counts an operator's rows, and stops it at the next batch when the query is cancelled.
struct Watched<'a> {
    units: Started<'a>,
    rows: &'a AtomicU64,
    execution: Execution<'a>,
}

impl Units for Watched<'_> {
    fn weights(&self) -> Vec<u64> {
        self.units.weights()
    }

    fn is_divisible(&self) -> bool {
        self.units.is_divisible()
    }

    fn open(&self, unit: usize, share: Share) -> Vec<Stream<'_>> {
        let watch = |batch: Result<arrow::array::RecordBatch>| {
            self.execution.resources.check_cancelled()?;
            batch.inspect(|batch| _ = self.rows.fetch_add(batch.num_rows() as u64, Relaxed))
        };
        let runs = self.units.open(unit, share).into_iter();
        runs.map(|run| Box::new(run.map(watch)) as Stream).collect()
    }
}
