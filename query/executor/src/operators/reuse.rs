//! Rows that several parts of a query read, such as those of a WITH name, computed once.

use std::sync::Arc;

use parking_lot::Mutex;

use super::layout::Layout;
use super::units::{Share, Units, fold, rows_of};
use super::{Demand, Execution, Node, Operator, Started};
use crate::Result;
use crate::kernels::batch::BATCH_ROWS;
use crate::kernels::stream::{SpillBuffer, Stored, Stream, coalesced};

/// A plan that runs when it is first read. Its rows are kept, and spill past the budget.
pub struct Materialized {
    pub node: Node,
    units: Mutex<Option<Vec<(usize, u64, Stored)>>>,
}

impl Materialized {
    pub fn new(node: Node) -> Arc<Self> {
        Arc::new(Self { node, units: Mutex::default() })
    }

    pub fn reader(self: &Arc<Self>, title: String) -> Node {
        let layout = Layout::none("its rows were kept for several uses");
        Node::new(Arc::clone(self), title, Arc::clone(&self.node.schema), layout, Vec::new())
    }

    fn compute(&self, execution: Execution) -> Result<Vec<(usize, u64, Stored)>> {
        let input = self.node.start(Demand::plain(&self.node), execution)?;
        let new_state = || (SpillBuffer::new(execution.per_thread()), Vec::new());
        let states = fold(&*input, execution, new_state, |(buffer, stored), unit| {
            let mut rows = 0;
            let counted = rows_of(&*input, unit)
                .inspect(|batch| rows += batch.as_ref().map_or(0, |batch| batch.num_rows() as u64));
            let kept = buffer.store(coalesced(Box::new(counted), BATCH_ROWS / 2))?;
            stored.push((unit, rows, kept));
            Ok(())
        })?;
        let mut units: Vec<_> = states.into_iter().flat_map(|(_, stored)| stored).collect();
        units.sort_by_key(|(unit, ..)| *unit);
        Ok(units)
    }
}

impl Operator for Arc<Materialized> {
    fn start<'a>(
        &'a self,
        _: &'a Node,
        _: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        let mut units = self.units.lock();
        if units.is_none() {
            *units = Some(self.compute(execution)?);
        }
        Ok(Box::new(Kept(units.clone().unwrap_or_default())))
    }

    fn budgets(&self) -> usize {
        1 + self.node.budgets()
    }
}

struct Kept(Vec<(usize, u64, Stored)>);

impl Units for Kept {
    fn weights(&self) -> Vec<u64> {
        self.0.iter().map(|(_, rows, _)| *rows).collect()
    }

    fn open(&self, unit: usize, _: Share) -> Vec<Stream<'_>> {
        vec![self.0[unit].2.clone().read()]
    }
}
