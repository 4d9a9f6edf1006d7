//! Plans and runs queries.
//!
//! DataFusion holds the logical plan, optimizes it and evaluates its expressions. [`lower`] then
//! picks, by what is proven of each table, among skep's own [`operators`], which run [`kernels`]
//! over independent units on the session's threads and within its memory.

mod cluster;
mod explain;
mod kernels;
mod known_rows;
mod logical;
mod lower;
mod operators;
mod planning;
mod predicates;
mod sample;
mod source;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::logical_expr::LogicalPlan;
use itertools::Itertools;
use skep_hiveql::{ExplainMode, Query};
use skep_layout::Column;
use skep_metastore::ReadGuard;
use skep_runtime::Resources;

pub use self::cluster::JoinUnit;
use self::cluster::{Recipe, distributed};
pub(crate) use self::kernels::batch::evaluate;
use self::kernels::batch::{BATCH_ROWS, assemble, types_of};
pub(crate) use self::known_rows::rows_plan;
use self::logical::Optimizing;
use self::lower::{Lowering, converted, unit_of};
use self::operators::units::{for_each, in_order};
use self::operators::{Demand, Node, Run};
pub(crate) use self::planning::Planning;
pub(crate) use self::predicates::column_predicates;
pub(crate) use self::sample::in_bucket;
pub(crate) use self::source::{TableInput, only_files};
use crate::{Result, Session, Sink, dialect};

pub(crate) fn select(session: &Session, query: &Query, sink: &mut dyn Sink) -> Result<()> {
    Prepared::new(session, query)?.send(sink)
}

pub(crate) fn explain(
    session: &Session,
    mode: ExplainMode,
    query: &Query,
    sink: &mut dyn Sink,
) -> Result<()> {
    let started = Instant::now();
    let prepared = Prepared::new(session, query)?;
    let has_run = matches!(mode, ExplainMode::Analyze);
    if has_run {
        prepared.for_each(|_, _| Ok(()))?;
    }
    let mut text = String::new();
    explain::render(&prepared.root, 0, has_run, &mut text);
    for subquery in &prepared.subqueries {
        text += "Subquery, answered first\n";
        explain::render(subquery, 1, has_run, &mut text);
    }
    text.extend(prepared.notes.iter().map(|note| format!("{note}\n")));
    match mode {
        ExplainMode::Plain => {}
        ExplainMode::Extended => {
            text += &format!("\n{}\n", prepared.logical.display_indent_schema())
        }
        ExplainMode::Analyze => text += &format!("time={:.3}s\n", started.elapsed().as_secs_f64()),
    }
    sink.text(&text)
}

/// A planned query. It holds its tables' read locks until it is dropped.
pub(crate) struct Prepared {
    root: Node,
    columns: Vec<Column>,
    schema: SchemaRef,
    resources: Resources,
    logical: LogicalPlan,
    subqueries: Vec<Node>,
    notes: Vec<String>,
    _locks: ReadGuard,
}

impl Prepared {
    pub fn new(session: &Session, query: &Query) -> Result<Self> {
        let (prepared, planning) = Self::plan(session, query)?;
        if session.resources().cluster().is_none() {
            return Ok(prepared);
        }
        let recipe = Arc::new(Recipe::new(session, query, prepared.fingerprint(&planning)));
        Ok(Self { root: distributed(prepared.root, &recipe, Vec::new()), ..prepared })
    }

    fn plan<'s>(session: &'s Session, query: &Query) -> Result<(Self, Planning<'s>)> {
        let planning = Planning::new(session);
        let dialect::Planned { plan, columns, mapjoin } = dialect::plan(query, &planning)?;
        let locks = session.warehouse().read_lock(&planning.names_to_lock())?;
        let mut optimizing = Optimizing::new(&planning, &mapjoin);
        let logical = optimizing.optimize(plan)?;
        let root = Lowering::new(&planning, &mapjoin).lower(&logical)?;
        let field = |(column, made): (&Column, _)| column.to_arrow(unit_of(&made));
        let fields: Vec<Field> =
            columns.iter().zip(types_of(&root.schema)).map(field).collect_vec();
        let schema = Arc::new(Schema::new(fields));
        let prepared = Self {
            root: converted(root, types_of(&schema))?,
            columns,
            schema,
            resources: session.resources().clone(),
            logical,
            subqueries: optimizing.answered,
            notes: planning.take_notes(),
            _locks: locks,
        };
        Ok((prepared, planning))
    }

    /// Equal for equal plans over the same files.
    fn fingerprint(&self, planning: &Planning) -> u64 {
        let mut text = self.logical.display_indent().to_string();
        explain::render(&self.root, 0, false, &mut text);
        let mut hasher = DefaultHasher::new();
        (text, planning.listed_files()).hash(&mut hasher);
        hasher.finish()
    }

    /// For a query that runs beside other work.
    pub fn with_memory(self, bytes: usize) -> Self {
        Self { resources: self.resources.with_memory(bytes), ..self }
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Calls `take` from all threads, with numbers that put the batches in order.
    pub fn for_each(&self, take: impl Fn(u64, RecordBatch) -> Result<()> + Sync) -> Result<()> {
        let run = Run::new(&self.root, &self.resources);
        let units = self.root.start(Demand::plain(&self.root), run)?;
        for_each(&*units, run, BATCH_ROWS / 2, |sequence, batch| {
            take(sequence, self.named(&batch)?)
        })
    }

    pub fn send(&self, sink: &mut dyn Sink) -> Result<()> {
        let run = Run::new(&self.root, &self.resources);
        let units = self.root.start(Demand::plain(&self.root), run)?;
        in_order(&*units, run, usize::MAX, |rows| {
            // A query that fails at once prints no header.
            let mut rows = rows.filter_ok(|batch| batch.num_rows() > 0);
            let first = rows.next().transpose()?;
            sink.begin(&self.schema)?;
            first
                .map(Ok)
                .into_iter()
                .chain(rows)
                .try_for_each(|batch| sink.batch(&self.named(&batch?)?))
        })?;
        sink.end()
    }

    fn named(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        assemble(&self.schema, batch.columns().to_vec(), batch.num_rows())
    }
}
