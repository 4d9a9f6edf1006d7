//! ORDER BY: each thread orders what it reads, and one merge follows.
//!
//! Each thread feeds an external sorter of its own, and their outputs are merged as they are read. With a
//! LIMIT, [`TopK`] drops the rows that cannot make it before they are sorted. An input whose order is
//! proven is only merged.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, Scalar};
use arrow::compute::kernels::cmp::{gt_eq, lt_eq};
use arrow::compute::{filter_record_batch, is_null, or_kleene};
use itertools::Itertools;
use parking_lot::Mutex;
use skep_layout::order::comparable;
use skep_storage::runs::{Order, SortKey, Sorter, batch_bytes, sort_batch};

use super::layout::Layout;
use super::sequence::Single;
use super::units::{Share, Units, fold, rows_of};
use super::{Demand, Execution, KeyFilter, LearntKeys, Node, Operator, Started, column};
use crate::kernels::batch::{Need, combine};
use crate::kernels::key_set::KeySet;
use crate::kernels::stream::{SpillBuffer, Stored, Stream, first_rows, merged};
use crate::{Error, Result};

/// More rows than this are sorted in full, where they can spill.
const MOST_BEST_ROWS: usize = 1 << 16;

/// For more, few pages would be spared by finding the rows first.
const MOST_ROWS_SOUGHT: usize = 1024;

pub struct Sort {
    order: Order,
    fetch: usize,
    /// The values of the first sort column that make the limit, by which the input is pruned.
    best: Option<Arc<LearntKeys>>,
}

impl Sort {
    /// With `may_prune`, a few rows of a wide scan are found by one column before the rest is read.
    pub fn node(
        mut input: Node,
        order: Order,
        (fetch, may_prune): (Option<usize>, bool),
        keys: &str,
    ) -> Node {
        let method = if input.layout.is_sorted_by(&order) { "Merge" } else { "Sort" };
        let limit = fetch.map(|rows| format!(" limit={rows}")).unwrap_or_default();
        let is_few = fetch.is_some_and(|rows| (1..=MOST_ROWS_SOUGHT).contains(&rows));
        let has_text =
            input.schema.fields().iter().enumerate().any(|(at, field)| {
                at != order.keys()[0].column && !field.data_type().is_primitive()
            });
        let best = (may_prune
            && is_few
            && method == "Sort"
            && (has_text || input.width() > 3)
            && input.is_row_wise())
        .then(Arc::default)
        .filter(|keys| {
            input.prune_by(KeyFilter {
                key: column(order.keys()[0].column),
                keys: Arc::clone(keys),
                is_for_partitions: false,
            })
        });
        let (sort, schema) =
            (Self { order, fetch: fetch.unwrap_or(usize::MAX), best }, Arc::clone(&input.schema));
        let (title, layout) =
            (format!("{method} by {keys}{limit}"), Layout::none("its rows were sorted"));
        let mut node = Node::new(sort, title, schema, layout, vec![input]);
        if method == "Merge" {
            node.remarks.push("the order is proven, so nothing is sorted again".to_owned());
        }
        // Which of several tied rows make the limit is left to chance.
        node.is_repeatable &= fetch.is_none();
        node
    }

    fn learn_best(&self, input: &Node, execution: Execution) -> Result<KeySet> {
        let key = self.order.keys()[0];
        let mut needs = vec![Need::Nothing; input.width()];
        needs[key.column] = Need::Plain;
        let by_first = Self { order: Order::new([key]), fetch: self.fetch, best: None };
        let runs =
            by_first.sort_units(&*input.start(Demand::anyhow(needs), execution)?, execution)?;
        let runs = runs.into_iter().map(|run| run as Stream).collect();
        let best: Vec<_> =
            first_rows(merged(runs, by_first.order, execution.per_thread()), self.fetch)
                .try_collect()?;
        KeySet::of(Arc::clone(combine(&input.schema, &best)?.column(key.column)))
    }

    fn merge_units(&self, input: &dyn Units, execution: Execution) -> Result<Vec<Stored>> {
        let budget = execution.per_thread();
        let stored = Mutex::new(Vec::new());
        fold(
            input,
            execution,
            || SpillBuffer::new(budget),
            |buffer, unit| {
                let runs = input.open(unit, Share::WHOLE).into_iter();
                let runs = runs.map(|run| first_rows(run, self.fetch)).collect();
                let rows = buffer
                    .store(first_rows(merged(runs, self.order.clone(), budget), self.fetch))?;
                stored.lock().push((unit, rows));
                Ok(())
            },
        )?;
        let stored = std::mem::take(&mut *stored.lock());
        Ok(stored.into_iter().sorted_by_key(|(unit, _)| *unit).map(|(_, rows)| rows).collect())
    }

    fn sort_units(&self, input: &dyn Units, execution: Execution) -> Result<Vec<Batches>> {
        let new_sorter =
            || Sorter::new(self.order.clone(), execution.per_thread().bytes, execution.resources);
        let new_state = || (new_sorter(), TopK::new(self));
        let states = fold(input, execution, new_state, |(sorter, best), unit| {
            for batch in rows_of(input, unit) {
                let batch = best.contenders(batch?)?;
                best.watch(&batch, execution.per_thread().bytes / 4)?;
                sorter.push(batch)?;
            }
            Ok(())
        })?;
        execution.resources.run_units(states, |(sorter, _)| {
            Ok(Box::new(sorter.finish()?.map(|batch| batch.map_err(Error::from))) as Batches)
        })
    }
}

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

impl Operator for Sort {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        _: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        if let Some(best) = &self.best {
            best.set(None);
            best.set(Some(self.learn_best(node.input(), execution)?));
        }
        let sorted = node.input().layout.is_sorted_by(&self.order);
        let input = node.input().start(Demand { sorted, ..Demand::plain(node) }, execution)?;
        let weight = input.weights().into_iter().sum();
        let runs = match sorted {
            true => self
                .merge_units(&*input, execution)?
                .into_iter()
                .map(|rows| Box::new(rows.into_batches()) as Batches)
                .collect(),
            false => self.sort_units(&*input, execution)?,
        };
        Ok(Single::started(weight, move || {
            let runs = runs.into_iter().map(|run| run as Stream).collect();
            first_rows(merged(runs, self.order.clone(), execution.per_thread()), self.fetch)
        }))
    }

    fn budgets(&self) -> usize {
        1
    }
}

/// Follows the first sort column of the best rows so far, to drop rows that cannot make the limit.
struct TopK<'a> {
    sort: &'a Sort,
    held: Vec<RecordBatch>,
    /// The value of the last row that makes the limit.
    bar: Option<ArrayRef>,
    is_watching: bool,
}

impl<'a> TopK<'a> {
    fn new(sort: &'a Sort) -> Self {
        let is_watching = (1..=MOST_BEST_ROWS).contains(&sort.fetch);
        Self { sort, held: Vec::new(), bar: None, is_watching }
    }

    fn contenders(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let Some(bar) = &self.bar else { return Ok(batch) };
        let key = self.sort.order.keys()[0];
        let (values, bar) = (&comparable(batch.column(key.column))?, Scalar::new(bar));
        let mut is_wanted =
            if key.direction.descends() { gt_eq(values, &bar)? } else { lt_eq(values, &bar)? };
        if key.direction.nulls_first() {
            is_wanted = or_kleene(&is_wanted, &is_null(values)?)?;
        }
        Ok(filter_record_batch(&batch, &is_wanted)?)
    }

    fn watch(&mut self, batch: &RecordBatch, budget: usize) -> Result<()> {
        if !self.is_watching || batch.num_rows() == 0 {
            return Ok(());
        }
        let (key, fetch) = (self.sort.order.keys()[0], self.sort.fetch);
        self.held.push(batch.project(&[key.column])?);
        if self.held.iter().map(RecordBatch::num_rows).sum::<usize>() >= 2 * fetch {
            let order = Order::new([SortKey { column: 0, ..key }]);
            let best = sort_batch(&self.held, &order)?.slice(0, fetch);
            let bar = comparable(&best.column(0).slice(fetch - 1, 1))?;
            let is_comparable = !bar.data_type().is_nested();
            self.is_watching = is_comparable && batch_bytes(&best) < budget;
            self.bar = (is_comparable && bar.logical_null_count() == 0).then_some(bar);
            self.held = vec![best];
        }
        Ok(())
    }
}
