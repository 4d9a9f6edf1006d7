//! Joins two inputs unit by unit, whether buckets or a shuffle paired their keys.
//!
//! Both inputs are started with the same split, so unit `i` of one can match only unit `i` of the other.
//! Each pair is one thread's work: a merge join if both are sorted, and a hash join otherwise. A unit
//! far larger than the rest is cut into shares of its probe side, which share one hash table.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skep_storage::runs::Order;

use super::units::{Share, Units, for_each};
use super::{
    Demand, Execution, KeyFilter, LearntKeys, Node, Operator, Split, Started, column, map_join,
};
use crate::Result;
use crate::kernels::batch::Need;
use crate::kernels::joining::Joining;
use crate::kernels::key_set::DistinctKeys;
use crate::kernels::matching::{BuildSide, JoinRule, LEFT, Preserve, RIGHT};
use crate::kernels::stream::{Stream, chained, lazily, merged, nothing};

pub struct Join {
    pub rule: JoinRule,
    pub method: Method,
    /// The side to hold in memory.
    pub build: usize,
    pub pruning: Vec<Pruning>,
    /// A unit with more rows than this, and far more than its share, is split among the threads.
    pub hot_rows: u64,
    /// For each side, whether reading it again gives the same rows.
    pub is_repeatable: [bool; 2],
    pub events: Mutex<Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Method {
    /// Both sides come in `count` units, or in a multiple of that.
    Paired {
        count: u32,
        /// What the runs of each side are sorted by, for a merge.
        orders: Option<[Order; 2]>,
        /// Both sides were shuffled, so the true size of each unit is known.
        is_measured: bool,
    },
    /// One side is built once, for all the units of the other.
    Map,
}

/// The values of a key column of one side go to a scan of the other.
pub struct Pruning {
    pub side: usize,
    /// Its place among the join's keys, and among the side's columns.
    pub key: usize,
    pub column: usize,
    pub keys: Arc<LearntKeys>,
    /// The side is shuffled first, and its keys are sent only if its rows then turn out to be few.
    pub awaits_shuffle: bool,
}

/// The keys of so many rows are learnt in a moment, and stay in the cache.
const FEW_ROWS: u64 = 1 << 17;

impl Pruning {
    /// Sends one side's values of a key to the scans of the other, if they can use them. Unless that is
    /// the `built` side of a map join, they cost a pass over it, and are used to skip partitions only.
    pub fn wire(
        rule: &JoinRule,
        inputs: &mut [Node; 2],
        (side, key): (usize, usize),
        built: Option<usize>,
    ) -> Option<Self> {
        let (theirs, keys) = (column(rule.keys[1 - side][key]), Arc::default());
        let filter = KeyFilter {
            key: theirs,
            keys: Arc::clone(&keys),
            is_for_partitions: built != Some(side),
        };
        inputs[1 - side].prune_by(filter).then(|| Self {
            side,
            key,
            column: rule.keys[side][key],
            keys,
            awaits_shuffle: false,
        })
    }

    /// For a side that is about to be shuffled. Its keys also drop rows.
    pub fn wire_shuffled(
        rule: &JoinRule,
        inputs: &mut [Node; 2],
        (side, key): (usize, usize),
    ) -> Option<Self> {
        Self::wire(rule, inputs, (side, key), Some(side))
            .map(|it| Self { awaits_shuffle: true, ..it })
    }

    /// In one pass over the units of their side. Keys are forgotten if they pass their share of the memory.
    fn learn(all: &[&Self], side: &Node, units: &dyn Units, execution: Execution) -> Result<()> {
        let new = |it: &&Self| {
            let keys = DistinctKeys::new(side.schema.field(it.column).data_type());
            keys.map(|keys| Mutex::new(Some(keys)))
        };
        let learnt: Vec<_> = all.iter().map(new).try_collect()?;
        for_each(units, execution, 1, |_, batch| {
            all.iter().zip(&learnt).try_for_each(|(pruning, keys)| {
                let mut keys = keys.lock();
                keys.take_if(|keys| keys.bytes() > execution.memory / all.len());
                keys.as_mut().map_or(Ok(()), |keys| keys.add(batch.column(pruning.column)))
            })
        })?;
        for (pruning, keys) in all.iter().zip(learnt) {
            pruning.keys.set(keys.into_inner().map(DistinctKeys::finish).transpose()?);
        }
        Ok(())
    }
}

/// The share of all rows past which one unit would keep the other threads waiting. It is more than a
/// thread's own share, as the rows of one key are joined faster than others: all they touch is in the cache.
pub fn hot_share(threads: usize) -> f64 {
    1.5 / threads as f64
}

impl Join {
    /// Notes, for EXPLAIN ANALYZE, what only running could show.
    pub fn record(&self, event: String) {
        let mut events = self.events.lock();
        if !events.contains(&event) {
            events.push(event);
        }
    }

    /// What the join needs of a side, to give what `rule` needs.
    pub fn needs_of(rule: &JoinRule, side: usize) -> Vec<Need> {
        let width = rule.sides[side].fields().len();
        let mut needs = match rule.offset(side) {
            Some(offset) => rule.needs[offset..offset + width].to_vec(),
            None => vec![Need::Nothing; width],
        };
        if let Some((_, filtered)) = &rule.filter {
            let filtered = &filtered[side * rule.sides[LEFT].fields().len()..];
            needs.iter_mut().zip(filtered).for_each(|(need, more)| *need = (*need).max(*more));
        }
        rule.keys[side].iter().for_each(|key| needs[*key] = Need::Plain);
        needs
    }

    /// Reads a side once beforehand, for the keys that choose the other's partitions.
    fn learn_keys(&self, pruning: &Pruning, side: &Node, execution: Execution) -> Result<()> {
        let mut needs = vec![Need::Nothing; side.width()];
        needs[pruning.column] = Need::Plain;
        Pruning::learn(&[pruning], side, &*side.start(Demand::anyhow(needs), execution)?, execution)
    }

    /// Joins unit `i` of one side with unit `i` of the other.
    pub fn pair<'a>(
        &'a self,
        rule: JoinRule,
        sides: [Started<'a>; 2],
        demand: &Demand,
        execution: Execution<'a>,
    ) -> Started<'a> {
        let (orders, is_measured) = match &self.method {
            Method::Paired { orders, is_measured, .. } => (orders.as_ref(), *is_measured),
            Method::Map => (None, true),
        };
        let weights = [sides[LEFT].weights(), sides[RIGHT].weights()];
        let total: u64 = weights.iter().flatten().sum();
        let fair = (total as f64 * hot_share(execution.threads())) as u64;
        let mut parts = Vec::new();
        for (unit, rows) in
            weights[LEFT].iter().zip(&weights[RIGHT]).map(|(l, r)| [*l, *r]).enumerate()
        {
            let build =
                if is_measured { usize::from(rows[RIGHT] <= rows[LEFT]) } else { self.build };
            let is_hot = rows[1 - build] > self.hot_rows && rows[LEFT] + rows[RIGHT] > fair;
            // Each share of a merge reads the built side anew, and cannot know what others matched.
            let can_split = demand.split == Split::Anyhow
                && sides[1 - build].is_divisible()
                && (orders.is_none()
                    || (rule.keeps(build) == Preserve::Nothing && self.is_repeatable[build]));
            let shares = if is_hot && can_split { execution.threads() } else { 1 };
            if shares > 1 {
                let rows = rows[1 - build];
                self.record(format!("skew: a unit of about {rows} rows was split {shares} ways"));
            }
            let shared = Arc::new(SharedBuild::new(shares));
            let weight = (rows[LEFT] + rows[RIGHT]) / shares as u64;
            let part = |share| Part { unit, share, build, weight, shared: Arc::clone(&shared) };
            parts.extend(Share::all(shares).map(part));
        }
        Box::new(Paired { rule, sides, parts, orders, sorted: demand.sorted, execution })
    }
}

impl Operator for Join {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        let is_built = |side| matches!(self.method, Method::Map) && side == self.build;
        let (by_the_way, beforehand): (Vec<_>, Vec<_>) =
            self.pruning.iter().partition(|it| is_built(it.side) || it.awaits_shuffle);
        // Those of an earlier start may be of other rows.
        by_the_way.iter().for_each(|pruning| pruning.keys.set(None));
        for pruning in beforehand {
            if pruning.keys.get().is_none() {
                self.learn_keys(pruning, &node.inputs[pruning.side], execution)?;
            }
        }
        let rule = JoinRule { needs: demand.needs.clone(), ..self.rule.clone() };
        let Method::Paired { count, orders, .. } = &self.method else {
            return map_join::start(self, rule, node, demand, execution);
        };
        let split = match demand.split {
            Split::Modulo(fewer) => Split::Modulo(fewer),
            _ => Split::Modulo(*count),
        };
        let start = |side: usize| {
            let needs = Self::needs_of(&rule, side);
            node.inputs[side].start(Demand { split, sorted: orders.is_some(), needs }, execution)
        };
        let first = by_the_way.first().map_or(LEFT, |pruning| pruning.side);
        let units = start(first)?;
        if !by_the_way.is_empty() && units.weights().iter().sum::<u64>() <= FEW_ROWS {
            Pruning::learn(&by_the_way, &node.inputs[first], &*units, execution)?;
        }
        let mut sides = [units, start(1 - first)?];
        sides.swap(LEFT, first);
        Ok(self.pair(rule, sides, &demand, execution))
    }

    fn prune_by(&mut self, inputs: &mut [Node], filter: KeyFilter) -> bool {
        // A row that is gone from one side would pad the other's partners, not remove them.
        let sides =
            [LEFT, RIGHT].into_iter().filter(|side| self.rule.keeps(1 - side) != Preserve::Padded);
        let below = sides.filter_map(|side| {
            let (offset, width) = (self.rule.offset(side)?, inputs[side].width());
            let own = |at: usize| at.checked_sub(offset).filter(|at| *at < width).map(column);
            Some((side, filter.below(own)?))
        });
        below.collect_vec().into_iter().any(|(side, filter)| inputs[side].prune_by(filter))
    }

    fn budgets(&self) -> usize {
        1
    }

    fn details(&self, _: bool) -> Vec<String> {
        self.events.lock().clone()
    }
}

/// A built side that several threads probe. The last to finish gives the side's own rows.
pub struct SharedBuild {
    /// Outer `None` until it is built, inner if it did not fit.
    built: Mutex<Option<Option<Arc<BuildSide>>>>,
    unfinished: AtomicUsize,
}

impl SharedBuild {
    pub fn new(probes: usize) -> Self {
        Self { built: Mutex::new(None), unfinished: AtomicUsize::new(probes) }
    }

    fn get_or_build(
        &self,
        build: impl FnOnce() -> Result<Option<Arc<BuildSide>>>,
    ) -> Result<Option<Arc<BuildSide>>> {
        let mut built = self.built.lock();
        if built.is_none() {
            *built = Some(build()?);
        }
        Ok(built.clone().flatten())
    }

    pub fn probe<'s>(
        &'s self,
        joining: Joining<'s>,
        built: Arc<BuildSide>,
        rows: Stream<'s>,
    ) -> Stream<'s> {
        let pairs = joining.probe(Arc::clone(&built), rows);
        let finish = lazily(move || {
            if self.unfinished.fetch_sub(1, Ordering::AcqRel) > 1 {
                return Ok(nothing());
            }
            self.built.lock().take();
            built.leftovers(joining.rule)
        });
        chained([pairs, finish])
    }
}

struct Paired<'a> {
    rule: JoinRule,
    sides: [Started<'a>; 2],
    parts: Vec<Part>,
    orders: Option<&'a [Order; 2]>,
    sorted: bool,
    execution: Execution<'a>,
}

/// A unit, with a share of its probing side.
struct Part {
    unit: usize,
    share: Share,
    build: usize,
    weight: u64,
    shared: Arc<SharedBuild>,
}

impl Units for Paired<'_> {
    fn weights(&self) -> Vec<u64> {
        self.parts.iter().map(|part| part.weight).collect()
    }

    fn open(&self, part: usize, _: Share) -> Vec<Stream<'_>> {
        let &Part { unit, share, build, ref shared, .. } = &self.parts[part];
        let joining = Joining { rule: &self.rule, build, budget: self.execution.per_thread() };
        let built_runs = move || self.sides[build].open(unit, Share::WHOLE);
        let probing_runs = move |share| self.sides[1 - build].open(unit, share);
        let alone =
            move || joining.hash(chained(built_runs()), chained(probing_runs(Share::WHOLE)));
        vec![match self.orders {
            Some(orders) if self.sorted => {
                let one_run =
                    merged(probing_runs(share), orders[1 - build].clone(), joining.budget);
                joining.merge(built_runs(), vec![one_run], orders)
            }
            Some(orders) => joining.merge(built_runs(), probing_runs(share), orders),
            None if share == Share::WHOLE => alone(),
            None => lazily(move || {
                Ok(match shared.get_or_build(|| joining.try_build(chained(built_runs())))? {
                    Some(built) => shared.probe(joining, built, chained(probing_runs(share))),
                    None if share.index == 0 => alone(),
                    None => nothing(),
                })
            }),
        }]
    }
}
