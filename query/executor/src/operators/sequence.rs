//! Operators that pass rows along as they are: known rows, LIMIT and UNION ALL.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use parking_lot::Mutex;

use super::layout::Layout;
use super::units::{Share, Units, in_order};
use super::{Demand, Execution, KeyFilter, Node, Operator, Started};
use crate::Result;
use crate::kernels::batch::assemble;
use crate::kernels::stream::{SpillBuffer, Stream, first_rows, mapped};

/// One unit, which can be read once.
pub struct Single<'a> {
    weight: u64,
    make: Mutex<Option<MakeStream<'a>>>,
}

type MakeStream<'a> = Box<dyn FnOnce() -> Stream<'a> + Send + 'a>;

impl<'a> Single<'a> {
    pub fn started(weight: u64, make: impl FnOnce() -> Stream<'a> + Send + 'a) -> Started<'a> {
        Box::new(Self { weight, make: Mutex::new(Some(Box::new(make))) })
    }
}

impl Units for Single<'_> {
    fn weights(&self) -> Vec<u64> {
        vec![self.weight]
    }

    fn open(&self, _: usize, _: Share) -> Vec<Stream<'_>> {
        let make = self.make.lock().take();
        make.map(|make| make() as Stream).into_iter().collect()
    }
}

pub struct Rows(Arc<Vec<RecordBatch>>);

impl Rows {
    pub fn node(schema: SchemaRef, batches: Arc<Vec<RecordBatch>>, title: String) -> Node {
        Node::new(Self(batches), title, schema, Layout::none("one side is not a table"), Vec::new())
    }
}

impl Operator for Rows {
    fn start<'a>(&'a self, node: &'a Node, _: Demand, _: Execution<'a>) -> Result<Started<'a>> {
        let rows = self.0.iter().map(|batch| batch.num_rows() as u64).sum();
        let renamed = |batch: &RecordBatch| {
            assemble(&node.schema, batch.columns().to_vec(), batch.num_rows())
        };
        Ok(Single::started(rows, move || Box::new(self.0.iter().map(renamed))))
    }
}

pub struct Limit {
    skip: usize,
    fetch: usize,
}

impl Limit {
    pub fn node(input: Node, skip: usize, fetch: Option<usize>) -> Node {
        let rows = fetch.map_or("all".to_owned(), |rows| rows.to_string());
        let offset = if skip > 0 { format!(" offset={skip}") } else { String::new() };
        let (limit, schema) =
            (Self { skip, fetch: fetch.unwrap_or(usize::MAX) }, Arc::clone(&input.schema));
        let layout = Layout::none("its rows passed a LIMIT");
        let mut node =
            Node::new(limit, format!("Limit {rows}{offset}"), schema, layout, vec![input]);
        node.is_repeatable = false;
        node
    }
}

impl Operator for Limit {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        let input = node.input().start(Demand::anyhow(demand.needs), execution)?;
        let (end, mut skip) = (self.skip.saturating_add(self.fetch), self.skip);
        let stored = in_order(&*input, execution, end, |rows| {
            let wanted = mapped(first_rows(rows, end), |batch| {
                let skipped = skip.min(batch.num_rows());
                skip -= skipped;
                Ok(batch.slice(skipped, batch.num_rows() - skipped))
            });
            SpillBuffer::new(execution.per_thread()).store(wanted)
        })?;
        let weight = input.weights().into_iter().sum::<u64>().min(self.fetch as u64);
        Ok(Single::started(weight, move || stored.read()))
    }

    fn budgets(&self) -> usize {
        1
    }
}

pub struct Union;

impl Union {
    /// The inputs have the same types.
    pub fn node(inputs: Vec<Node>) -> Node {
        let (schema, layout) = (Arc::clone(&inputs[0].schema), Layout::none("one side is a UNION"));
        Node::new(Self, "Union".to_owned(), schema, layout, inputs)
    }
}

impl Operator for Union {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        _: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        let inputs = node.inputs.iter().map(|input| input.start(Demand::plain(node), execution));
        let inputs: Vec<_> = inputs.try_collect()?;
        let units_of = |(input, units): (usize, &Started)| {
            (0..units.weights().len()).map(move |unit| (input, unit))
        };
        Ok(Box::new(Appended {
            units: inputs.iter().enumerate().flat_map(units_of).collect(),
            inputs,
        }))
    }

    fn prune_by(&mut self, inputs: &mut [Node], filter: KeyFilter) -> bool {
        let pruned = inputs.iter_mut().map(|input| input.prune_by(filter.clone()));
        pruned.filter(|is_pruned| *is_pruned).count() > 0
    }
}

struct Appended<'a> {
    inputs: Vec<Started<'a>>,
    units: Vec<(usize, usize)>,
}

impl Units for Appended<'_> {
    fn weights(&self) -> Vec<u64> {
        self.inputs.iter().flat_map(|input| input.weights()).collect()
    }

    fn open(&self, unit: usize, share: Share) -> Vec<Stream<'_>> {
        let (input, unit) = self.units[unit];
        self.inputs[input].open(unit, share)
    }
}
