//! The map join: one side is built once, and the other stays where it is.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::RecordBatch;
use skep_storage::runs::Order;

use super::join::{Join, SharedBuild};
use super::shuffle::{MOST_CELLS, Shuffle};
use super::units::{Share, Units, rows_of};
use super::{Demand, Node, Run, Split, Started};
use crate::Result;
use crate::query::kernels::joining::{Joining, LARGEST_BUILD, built_bytes};
use crate::query::kernels::key_set::KeySet;
use crate::query::kernels::matching::{Built, JoinRule, Keeps, LEFT, RIGHT};
use crate::query::kernels::stream::{Stream, chained};

pub(super) fn start<'a>(
    join: &'a Join,
    rule: JoinRule,
    node: &'a Node,
    demand: Demand,
    run: Run<'a>,
) -> Result<Started<'a>> {
    let (build, probe) = (join.build, 1 - join.build);
    let small = node.inputs[build].start(Demand::anyhow(Join::needs_of(&rule, build)), run)?;
    let held = hold(&*small, run)?;
    drop(small);
    let Some(held) = held else {
        join.record("the side outgrew the memory budget, so both were shuffled".to_owned());
        return by_shuffle(join, node, &demand, run);
    };
    let built = Joining { rule: &rule, build, budget: run.per_thread() }.build_from(&held)?;
    drop(held);
    for pruning in join.pruning.iter().filter(|pruning| pruning.side == build) {
        let values = built.batch().column(pruning.column);
        let mut keys = KeySet::new(values.data_type())?;
        keys.add(values)?;
        pruning.keys.get_or_init(|| keys);
    }
    let needs = Join::needs_of(&rule, probe);
    let input = node.inputs[probe].start(Demand { needs, ..demand }, run)?;
    let weights = input.weights();
    let shared = SharedBuild::new(weights.len().max(1));
    Ok(Box::new(Mapped { rule, built, input, weights, shared, run }))
}

/// All the rows, unless they outgrow the budget.
fn hold(units: &dyn Units, run: Run) -> Result<Option<Vec<RecordBatch>>> {
    let bytes = AtomicUsize::new(0);
    let fits = || bytes.load(Relaxed) <= run.memory.min(LARGEST_BUILD);
    let held = run.resources.run_units(0..units.weights().len(), |unit| {
        let mut rows = rows_of(units, unit);
        let while_it_fits = std::iter::from_fn(|| fits().then(|| rows.next())?);
        let count = |batch: &RecordBatch| _ = bytes.fetch_add(built_bytes(batch), Relaxed);
        while_it_fits.map(|batch| batch.inspect(count)).collect::<Result<Vec<_>>>()
    })?;
    Ok(fits().then(|| held.concat()))
}

/// Starts again the plain way, and then restores whatever layout the consumer counts on.
fn by_shuffle<'a>(
    join: &'a Join,
    node: &'a Node,
    demand: &Demand,
    run: Run<'a>,
) -> Result<Started<'a>> {
    let split = Split::Modulo(if join.rule.keys[LEFT].is_empty() { 1 } else { MOST_CELLS });
    let share = Run { memory: run.memory / 3, ..run };
    let moved = |side: usize| {
        let input = &node.inputs[side];
        let units = input.start(Demand::plain(input), run)?;
        Shuffle::by(join.rule.keys[side].clone()).move_rows(
            &*units,
            &input.schema,
            (split, None),
            share,
        )
    };
    let sides = [moved(LEFT)?, moved(RIGHT)?];
    let joined = join.pair(join.rule.clone(), sides, &Demand::plain(node), share);
    if demand.split == Split::Anyhow && !demand.sorted {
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
    shuffle.move_rows(&*joined, &node.schema, (demand.split, order), share)
}

struct Mapped<'a> {
    rule: JoinRule,
    built: Arc<Built>,
    input: Started<'a>,
    weights: Vec<u64>,
    shared: SharedBuild,
    run: Run<'a>,
}

impl Mapped<'_> {
    fn keeps_built_rows(&self) -> bool {
        self.rule.keeps(self.built.side()) != Keeps::Nothing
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
        let joining =
            Joining { rule: &self.rule, build: self.built.side(), budget: self.run.per_thread() };
        let runs = if self.weights.is_empty() { Vec::new() } else { self.input.open(unit, share) };
        if self.keeps_built_rows() {
            return vec![self.shared.probe(joining, Arc::clone(&self.built), chained(runs))];
        }
        runs.into_iter().map(|run| joining.probe(Arc::clone(&self.built), run)).collect()
    }
}
