//! A planned query, ready to run or to explain.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::logical_expr::LogicalPlan;
use itertools::Itertools;
use parking_lot::Mutex;
use skep_dialect::Planned;
use skep_executor::explain::render;
use skep_executor::kernels::batch::{BATCH_ROWS, assemble, types_of};
use skep_executor::operators::reuse::Materialized;
use skep_executor::operators::units::{for_each, in_order};
use skep_executor::operators::{Demand, Execution, Node};
use skep_hiveql::{Modification, Query};
use skep_layout::{Column, TableSpec};
use skep_runtime::Resources;
use tracing::info_span;

use crate::context::{Environment, Planning};
use crate::lower::{Lowering, converted, unit_of};
use crate::optimizer::{QueryOptimizer, subqueries};
use crate::{Binding, Functions, Guard, Result};

/// It holds its tables' read locks until it is dropped.
pub struct QueryPlan {
    pub root: Node,
    columns: Vec<Column>,
    schema: SchemaRef,
    resources: Resources,
    /// Dropped once the plan runs, as that of a wide query takes megabytes.
    logical: Mutex<Option<LogicalPlan>>,
    subqueries: Vec<Node>,
    shared: BTreeMap<usize, Arc<Materialized>>,
    notes: Vec<String>,
    _locks: Vec<Guard>,
}

impl QueryPlan {
    /// Binds, optimizes and lowers. Subqueries that no outer row affects are run here.
    pub fn new(environment: Environment, query: &Query) -> Result<Self> {
        Planning::attempt(environment, |planning| {
            Self::with(planning, skep_dialect::plan(query, planning)?)
        })
    }

    /// The rows that a statement acts on, as [`skep_dialect::plan_modification`] lays them out.
    pub fn of_modification(
        environment: Environment,
        statement: &Modification,
        spec: &TableSpec,
    ) -> Result<Self> {
        Planning::attempt(environment, |planning| {
            Self::with(planning, skep_dialect::plan_modification(statement, spec, planning)?)
        })
    }

    /// Also gives what another process needs to make the same functions, and those of this plan.
    pub fn with_functions(
        environment: Environment,
        query: &Query,
    ) -> Result<(Self, Binding, Functions)> {
        Planning::attempt(environment, |planning| {
            let bound = skep_dialect::plan(query, planning)?;
            let (binding, functions) = (planning.binding(query), Functions::of(&bound.plan)?);
            Ok((Self::with(planning, bound)?, binding, functions))
        })
    }

    fn with(planning: &Planning, Planned { plan, columns, mapjoin }: Planned) -> Result<Self> {
        let _span = info_span!("plan").entered();

        let locks = planning.lock_tables()?;
        let mut optimizer = QueryOptimizer::new(planning, &mapjoin);
        let explain = subqueries::explaining_failure(&plan);
        let logical = optimizer.optimize(plan).map_err(&explain)?;
        let root = Lowering::new(planning, &mapjoin).lower(&logical).map_err(&explain)?;
        let field = |(column, made): (&Column, _)| column.to_arrow(unit_of(&made));
        let fields: Vec<Field> =
            columns.iter().zip(types_of(&root.schema)).map(field).collect_vec();
        let schema = Arc::new(Schema::new(fields));
        let resources = planning.resources().with_room_for(root.reading_bytes()).pooled();
        Ok(Self {
            root: converted(root, types_of(&schema))?,
            columns,
            schema,
            resources,
            logical: Mutex::new(Some(logical)),
            subqueries: optimizer.answered,
            shared: planning.take_shared(),
            notes: planning.take_notes(),
            _locks: locks,
        })
    }

    /// Replaces the operators with others that give the same rows.
    pub fn map_root(self, change: impl FnOnce(Node) -> Node) -> Self {
        Self { root: change(self.root), ..self }
    }

    /// For a query that runs beside other work.
    pub fn with_memory(self, bytes: usize) -> Self {
        let resources = self.resources.with_memory(bytes).with_room_for(self.root.reading_bytes());
        Self { resources: resources.pooled(), ..self }
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Calls `take` from all threads, with numbers that put the batches in order.
    pub fn for_each(&self, take: impl Fn(u64, RecordBatch) -> Result<()> + Sync) -> Result<()> {
        let _span = info_span!("execute").entered();
        let execution = self.execution();
        let units = self.root.start(Demand::plain(&self.root), execution)?;
        for_each(&*units, execution, BATCH_ROWS / 2, |sequence, batch| {
            take(sequence, self.named(&batch)?)
        })
    }

    /// Gives `consume` the batches in order, none of them empty. It may stop before their end.
    pub fn in_order<T: Send>(
        &self,
        consume: impl FnOnce(&mut dyn Iterator<Item = Result<RecordBatch>>) -> T + Send,
    ) -> Result<T> {
        let _span = info_span!("execute").entered();
        let execution = self.execution();
        let units = self.root.start(Demand::plain(&self.root), execution)?;
        in_order(&*units, execution, usize::MAX, |rows| {
            let rows = rows.filter_ok(|batch| batch.num_rows() > 0);
            Ok(consume(&mut rows.map(|batch| self.named(&batch?))))
        })
    }

    /// The text of EXPLAIN, with each operator's counts if the plan has run.
    pub fn explain(&self, has_run: bool) -> String {
        let mut text = String::new();
        render(&self.root, 0, has_run, &mut text);
        for (number, shared) in &self.shared {
            text += &format!("Shared rows {number}, computed once\n");
            render(&shared.node, 1, has_run, &mut text);
        }
        for subquery in &self.subqueries {
            text += "Subquery, answered first\n";
            render(subquery, 1, has_run, &mut text);
        }
        text.extend(self.notes.iter().map(|note| format!("{note}\n")));
        text
    }

    /// The optimized logical plan, for EXPLAIN EXTENDED. Empty once the plan has run.
    pub fn explain_logical(&self) -> String {
        self.logical.lock().iter().map(LogicalPlan::display_indent_schema).join("")
    }

    fn execution(&self) -> Execution<'_> {
        self.logical.lock().take();
        Execution::new(&self.root, &self.resources)
    }

    fn named(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        assemble(&self.schema, batch.columns().to_vec(), batch.num_rows())
    }
}
