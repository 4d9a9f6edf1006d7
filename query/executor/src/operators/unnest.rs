//! `LATERAL VIEW explode`, by DataFusion's own operator, a batch at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::TaskContext;
use datafusion::logical_expr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::unnest::{ListUnnest, UnnestExec};
use futures::executor::block_on_stream;
use itertools::Itertools;

use super::layout::Layout;
use super::units::{Step, Task};
use super::{Demand, Execution, Node, Operator, Started};
use crate::Result;
use crate::kernels::batch::{assemble, rows_of_width, schema_of, types_of, widest_row};
use crate::kernels::stream::{Stream, chained, in_turn};

pub struct Unnest {
    plan: logical_expr::Unnest,
    context: Arc<TaskContext>,
}

impl Unnest {
    pub fn node(input: Node, plan: &logical_expr::Unnest) -> Node {
        let schema = schema_of(types_of(plan.schema.as_arrow()));
        let unnest = Self { plan: plan.clone(), context: Arc::default() };
        let layout = Layout::none("its rows were exploded");
        Node::new(unnest, "Explode".to_owned(), schema, layout, vec![input])
    }

    /// The other columns are repeated here, and not by DataFusion, so that long values come few at a time.
    fn explode<'s>(&self, batch: RecordBatch, schema: &'s SchemaRef) -> Result<Stream<'s>> {
        let lists = self.plan.list_type_columns.iter();
        let lists = lists
            .map(|(at, list)| ListUnnest { index_in_input_schema: *at, depth: list.depth })
            .collect_vec();
        let (structs, options) = (self.plan.struct_type_columns.clone(), self.plan.options.clone());
        let is_repeated = |at: usize| {
            !structs.contains(&at) && lists.iter().all(|list| list.index_in_input_schema != at)
        };
        let numbers =
            Arc::new(UInt32Array::from_iter_values(0..batch.num_rows() as u32)) as ArrayRef;
        let numbered = (0..batch.num_columns())
            .map(|at| Arc::clone(if is_repeated(at) { &numbers } else { batch.column(at) }));
        let numbered = assemble(batch.schema_ref(), numbered.collect(), batch.num_rows())?;
        let repeated = self
            .plan
            .dependency_indices
            .iter()
            .map(|at| is_repeated(*at).then(|| Arc::clone(batch.column(*at))))
            .collect_vec();
        let types = types_of(schema)
            .zip(&repeated)
            .map(|(own, repeated)| if repeated.is_some() { DataType::UInt32 } else { own });

        let input =
            MemorySourceConfig::try_new_exec(&[vec![numbered.clone()]], numbered.schema(), None)?;
        let unnest = UnnestExec::new(input, lists, structs, schema_of(types), options)?;
        let most = rows_of_width(widest_row(repeated.iter().flatten()));
        let cut = move |all: RecordBatch| {
            (0..all.num_rows())
                .step_by(most)
                .map(move |start| all.slice(start, most.min(all.num_rows() - start)))
        };
        let rows =
            block_on_stream(unnest.execute(0, Arc::clone(&self.context))?).map_ok(cut).flatten_ok();
        Ok(Box::new(rows.map(move |rows| {
            let rows = rows?;
            let column = |(given, repeated): (&ArrayRef, &Option<ArrayRef>)| {
                repeated.as_ref().map_or(Ok(Arc::clone(given)), |values| take(values, given, None))
            };
            assemble(
                schema,
                rows.columns().iter().zip(&repeated).map(column).try_collect()?,
                rows.num_rows(),
            )
        })))
    }
}

impl Operator for Unnest {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        Task { node, demand, execution }.start(self, Demand::plain(node.input()))
    }
}

impl Step for Unnest {
    fn apply<'s>(&'s self, runs: Vec<Stream<'s>>, task: &'s Task<'s>) -> Vec<Stream<'s>> {
        let mut rows = chained(runs);
        vec![in_turn(move || {
            rows.next().map(|batch| self.explode(batch?, &task.node.schema)).transpose()
        })]
    }

    fn is_row_wise(&self) -> bool {
        true
    }
}
