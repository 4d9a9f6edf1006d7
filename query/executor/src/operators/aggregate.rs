//! One stage of a grouping.
//!
//! Where the input is placed by the key, one stage finishes each group inside its unit, and streams if the
//! unit is also sorted. Otherwise a partial stage shrinks each unit, a shuffle brings equal keys
//! together, and a final stage merges their states.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skep_storage::runs::Order;

use super::layout::Layout;
use super::units::{Step, Task, dealt};
use super::{Demand, Execution, KeyFilter, Node, Operator, Split, Started, column};
use crate::Result;
use crate::kernels::batch::Need;
use crate::kernels::grouping::{AggregateMode, Grouping};
use crate::kernels::stream::{Stream, chained};

pub struct Aggregate {
    pub grouping: Grouping,
    pub stage: Stage,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Stage {
    /// Shrinks each unit before its rows move.
    First,
    /// Every group is in one unit.
    Whole(AggregateMode),
    /// And each run of a unit is sorted by some of the key.
    Streaming(AggregateMode, Order),
}

impl Aggregate {
    pub fn node(input: Node, grouping: Grouping, stage: Stage, title: String) -> Node {
        let keys = grouping.keys.len();
        let kept = input.layout.moved(|column| (column < keys).then_some(column));
        let grouped = Layout::none("its rows were grouped by another key");
        let (mode, layout) = match &stage {
            Stage::First => (AggregateMode::Partial, grouped),
            Stage::Whole(mode) if keys == 0 => (*mode, grouped),
            Stage::Whole(mode) => (*mode, Layout { orders: grouped.orders, ..kept }),
            Stage::Streaming(mode, order) => {
                (*mode, Layout { orders: Ok(vec![order.keys().to_vec()]), ..kept })
            }
        };
        let schema = Arc::clone(grouping.schema(mode));
        Node::new(Self { grouping, stage }, title, schema, layout, vec![input])
    }
}

impl Operator for Aggregate {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        let mut needs = vec![Need::Nothing; node.input().width()];
        needs[..self.grouping.keys.len()].fill(Need::Encoded);
        let measures = self.grouping.measures.iter();
        let read = measures.flat_map(|measure| measure.arguments.iter().chain(&measure.only));
        read.for_each(|column| needs[*column] = Need::Plain);
        self.grouping.tag_column().into_iter().for_each(|column| needs[column] = Need::Plain);
        if let Stage::Streaming(_, order) = &self.stage {
            order.keys().iter().for_each(|key| needs[key.column] = Need::Plain);
        }
        let split = match (&self.stage, demand.split) {
            (Stage::First, _) => Split::Anyhow,
            (_, Split::Anyhow) => Split::ByKey,
            (_, split) => split,
        };
        let sorted = matches!(self.stage, Stage::Streaming(..));
        let mut input = node.input().start(Demand { split, sorted, needs }, execution)?;
        // The more rows a first stage sees, the more of them share a group.
        if matches!(self.stage, Stage::First)
            && !self.grouping.keys.is_empty()
            && self.grouping.has_plain_measures()
        {
            input = dealt(input, execution.threads());
        }
        Ok(Task { node, demand, execution }.over(self, input))
    }

    fn prune_by(&mut self, inputs: &mut [Node], filter: KeyFilter) -> bool {
        let keys = self.grouping.keys.len();
        let on_keys = filter.below(|position| (position < keys).then(|| column(position)));
        keys > 0 && on_keys.is_some_and(|filter| inputs[0].prune_by(filter))
    }

    fn budgets(&self) -> usize {
        usize::from(!self.grouping.keys.is_empty())
    }
}

impl Step for Aggregate {
    fn apply<'s>(&'s self, runs: Vec<Stream<'s>>, task: &'s Task<'s>) -> Vec<Stream<'s>> {
        let budget = task.execution.per_thread();
        vec![match &self.stage {
            Stage::First => self.grouping.first_stage(chained(runs), budget),
            Stage::Whole(mode) => self.grouping.whole(chained(runs), *mode, budget),
            Stage::Streaming(mode, order) => {
                self.grouping.streaming(runs, order, (*mode, task.demand.sorted), budget)
            }
        }]
    }

    fn is_row_wise(&self) -> bool {
        false
    }
}
