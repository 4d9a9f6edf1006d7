//! The map join: one side is built once, and the other stays where it is.
//!
//! This is a broadcast hash join. The small side is read on all threads into one hash table, which every
//! unit of the other side then probes, keeping its placement and order. The planner chose it on an
//! estimate, so a side that outgrows the budget makes the join start again as a shuffle join.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use skep_storage::runs::Order;

use super::join::{Join, SharedBuild};
use super::shuffle::{MOST_CELLS, Shuffle};
use super::units::{Share, Units, rows_of};
use super::{Demand, Execution, Node, Split, Started};
use crate::Result;
use crate::kernels::joining::{Held, Joining, LARGEST_BUILD, built_bytes};
use crate::kernels::key_set::KeySet;
use crate::kernels::matching::{BuildSide, JoinRule, LEFT, Preserve, RIGHT};
use crate::kernels::stream::{Stream, chained};

/// A direct array of this many keys stays in the cache.
const DIRECT_ENTRIES: usize = 1 << 19;
const COLUMNS_OF_A_FULL_SPLIT: u32 = 512;

pub fn start<'a>(
    join: &'a Join,
    rule: JoinRule,
    node: &'a Node,
    demand: Demand,
    execution: Execution<'a>,
) -> Result<Started<'a>> {
    let (build, probe) = (join.build, 1 - join.build);
    let small =
        node.inputs[build].start(Demand::anyhow(Join::needs_of(&rule, build)), execution)?;
    let held = hold(&*small, execution)?;
    drop(small);
    let Some(held) = held else {
        join.record("the side outgrew the memory budget, so both were shuffled".to_owned());
        return by_shuffle(join, rule, node, &demand, execution);
    };
    let built = Joining { rule: &rule, build, budget: execution.per_thread() }
        .build_from(held, (execution.memory / 64).min(DIRECT_ENTRIES))?;
    for pruning in join.pruning.iter().filter(|pruning| pruning.side == build) {
        let values = built.batch().column(pruning.column);
        pruning.keys.set(Some(KeySet::of(Arc::clone(values))?));
    }
    let needs = Join::needs_of(&rule, probe);
    let input = node.inputs[probe].start(Demand { needs, ..demand }, execution)?;
    let weights = input.weights();
    let shared = SharedBuild::new(weights.len().max(1));
    Ok(Box::new(Mapped { rule, built, input, weights, shared, execution }))
}

/// All the rows, unless they outgrow the budget.
fn hold(units: &dyn Units, execution: Execution) -> Result<Option<Held>> {
    let (size, fits) =
        (Mutex::new((0, execution.resources.reserve(execution.memory))), AtomicBool::new(true));
    let count = |batch: &RecordBatch| {
        let (bytes, reserved) = &mut *size.lock();
        *bytes += built_bytes(batch);
        fits.fetch_and(*bytes <= LARGEST_BUILD && reserved.resize(*bytes), Relaxed);
    };
    let held = execution.resources.run_units(0..units.weights().len(), |unit| {
        let mut rows = rows_of(units, unit);
        let while_it_fits = std::iter::from_fn(|| fits.load(Relaxed).then(|| rows.next())?);
        while_it_fits.map(|batch| batch.inspect(count)).collect::<Result<Vec<_>>>()
    })?;
    Ok(fits.into_inner().then(|| Held { batches: held.concat(), reserved: size.into_inner().1 }))
}

/// Starts again the plain way, and then restores whatever layout the consumer counts on.
fn by_shuffle<'a>(
    join: &'a Join,
    mut rule: JoinRule,
    node: &'a Node,
    demand: &Demand,
    execution: Execution<'a>,
) -> Result<Started<'a>> {
    // Each unit has a cost for each column.
    let cells = MOST_CELLS.div_ceil(1 + node.width() as u32 / COLUMNS_OF_A_FULL_SPLIT);
    let split = Split::Modulo(if join.rule.keys[LEFT].is_empty() { 1 } else { cells });
    let share = Execution { memory: execution.memory / 3, ..execution };
    let is_final = demand.split == Split::Anyhow && !demand.sorted;
    if !is_final {
        rule.needs = Demand::plain(node).needs;
    }
    let needs = rule.needs.clone();
    let moved = |side: usize| {
        let (shuffle, needs) = (Shuffle::by(rule.keys[side].clone()), Join::needs_of(&rule, side));
        shuffle.move_needed(&node.inputs[side], (&needs, split), [execution, share])
    };
    let sides = [moved(LEFT)?, moved(RIGHT)?];
    let joined = join.pair(rule, sides, &Demand::anyhow(needs.clone()), share);
    if is_final {
        return Ok(joined);
    }
    let key = node.layout.placed_keys().iter().find(|key| key.places_nulls);
    let shuffle = match (&node.layout.placement, key) {
        (Ok(placement), Some(key)) => {
            Shuffle { hash: placement.hash.clone(), ..Shuffle::by(key.columns.clone()) }
        }
        _ => Shuffle::by(Vec::new()),
    };
    let longest = node.layout.known_orders().iter().max_by_key(|order| order.len());
    let order = longest.filter(|_| demand.sorted).map(|order| Order::new(order.clone()));
    shuffle.move_rows(&*joined, (&node.schema, &needs), (demand.split, order), share)
}

struct Mapped<'a> {
    rule: JoinRule,
    built: Arc<BuildSide>,
    input: Started<'a>,
    weights: Vec<u64>,
    shared: SharedBuild,
    execution: Execution<'a>,
}

impl Mapped<'_> {
    fn keeps_built_rows(&self) -> bool {
        self.rule.keeps(self.built.side()) != Preserve::Nothing
    }
}

impl Units for Mapped<'_> {
    fn weights(&self) -> Vec<u64> {
        // The built side's own rows need a unit, even where the other side has none.
        let needs_one = self.weights.is_empty() && self.keeps_built_rows();
        if needs_one { vec![0] } else { self.weights.clone() }
    }

    fn is_divisible(&self) -> bool {
        !self.keeps_built_rows() && self.input.is_divisible()
    }

    fn open(&self, unit: usize, share: Share) -> Vec<Stream<'_>> {
        let joining = Joining {
            rule: &self.rule,
            build: self.built.side(),
            budget: self.execution.per_thread(),
        };
        let runs = if self.weights.is_empty() { Vec::new() } else { self.input.open(unit, share) };
        if self.keeps_built_rows() {
            return vec![self.shared.probe(joining, Arc::clone(&self.built), chained(runs))];
        }
        runs.into_iter().map(|run| joining.probe(Arc::clone(&self.built), run)).collect()
    }
}
