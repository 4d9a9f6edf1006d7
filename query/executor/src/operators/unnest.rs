//! `LATERAL VIEW explode`, by DataFusion's own operator, a batch at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::TaskContext;
use datafusion::logical_expr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::unnest::{ListUnnest, UnnestExec};
use futures::executor::block_on_stream;

use super::layout::Layout;
use super::units::{Step, Task};
use super::{Demand, Execution, Node, Operator, Started};
use crate::Result;
use crate::kernels::batch::{schema_of, types_of};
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

    fn explode<'s>(&self, batch: RecordBatch, schema: &SchemaRef) -> Result<Stream<'s>> {
        let lists = self.plan.list_type_columns.iter();
        let lists =
            lists.map(|(at, list)| ListUnnest { index_in_input_schema: *at, depth: list.depth });
        let input = MemorySourceConfig::try_new_exec(&[vec![batch.clone()]], batch.schema(), None)?;
        let (structs, options) = (self.plan.struct_type_columns.clone(), self.plan.options.clone());
        let unnest = UnnestExec::new(input, lists.collect(), structs, Arc::clone(schema), options)?;
        let rows = block_on_stream(unnest.execute(0, Arc::clone(&self.context))?);
        Ok(Box::new(rows.map(|batch| Ok(batch?))))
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
