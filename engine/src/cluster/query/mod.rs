//! Sends to a cluster the parts of a plan in which no row has to meet another unit's.
//!
//! Those are scans, with their filters, bucket joins, map joins and the groupings that shrink or
//! finish a unit. The coordinator deals the files into units, and runs what is above them.

mod codec;
mod fragment;
mod unit;

use std::collections::HashMap;
use std::ptr;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use skep_dialect::Result;
use skep_executor::kernels::batch::assemble;
use skep_executor::kernels::matching::Preserve;
use skep_executor::kernels::stream::{Stream, lazily};
use skep_executor::operators::aggregate::{Aggregate, Stage};
use skep_executor::operators::join::{Join, Method};
use skep_executor::operators::project::{Filter, Project};
use skep_executor::operators::scan::Scan;
use skep_executor::operators::scan_files::ScanFile;
use skep_executor::operators::sequence::Limit;
use skep_executor::operators::units::{Share, Units, in_order};
use skep_executor::operators::{Demand, Execution, Node, Operator, Split, Started};
use skep_hiveql::Query;
use skep_planner::{Binding, Functions, QueryPlan};
use skep_storage::Scratch;
use skep_storage::runs::{Extent, PackedRun, RunPacker};

use self::codec::Codec;
use self::fragment::{Fragment, Leaves};
pub use self::unit::QueryUnit;
use crate::Session;

/// Files that may go anyhow make about this many units, of so many rows at least and at most.
const UNITS: u64 = 256;
const UNIT_ROWS: [u64; 2] = [1 << 14, 1 << 25];

/// The plan of a query, with as much of it on the cluster as can go there.
pub(crate) fn plan(session: &Session, query: &Query) -> crate::Result<QueryPlan> {
    let (plan, binding, functions) = QueryPlan::with_functions(session.environment(), query)?;
    let names = |of: &Functions| {
        of.scalar
            .iter()
            .map(|it| it.name())
            .chain(of.aggregate.iter().map(|it| it.name()))
            .join(" ")
    };
    // The catalog's own tables are known only here.
    if !binding.functions().is_ok_and(|theirs| names(&theirs) == names(&functions)) {
        return Ok(plan);
    }
    let shipping = Arc::new(Shipping { binding: Arc::new(binding), codec: Codec(functions) });
    Ok(plan.map_root(|root| shipping.distributed(root)))
}

struct Shipping {
    binding: Arc<Binding>,
    codec: Codec,
}

impl Shipping {
    /// Puts a [`Distribute`] above each largest part of the plan that can travel and is worth it.
    fn distributed(self: &Arc<Self>, mut node: Node) -> Node {
        if self.can_travel(&node) && does_work(&node) {
            self.mark_broadcasts(&mut node);
            return above(
                node,
                Distribute { shipping: Arc::clone(self), counts: Mutex::default() },
                "On the cluster",
            );
        }
        // Here, a LIMIT stops the reading as soon as it has its rows.
        if node.operator::<Limit>().is_none() || !is_plain(node.input()) {
            node.inputs = std::mem::take(&mut node.inputs)
                .into_iter()
                .map(|input| self.distributed(input))
                .collect();
        }
        node
    }

    fn can_travel(&self, node: &Node) -> bool {
        // Only after all units is it known which rows of a map join's small side found no partner.
        let keeps_small_side = node
            .operator::<Join>()
            .zip(small_side(node))
            .is_some_and(|(join, side)| join.rule.keeps(side) != Preserve::Nothing);
        node.is_repeatable
            && !keeps_small_side
            && Fragment::takes(node, &Dealt::default(), &self.codec)
            && streamed(node).all(|input| self.can_travel(input))
    }

    fn mark_broadcasts(self: &Arc<Self>, node: &mut Node) {
        let small = small_side(node);
        let mark = |(side, mut input)| {
            if small == Some(side) {
                return above(
                    self.distributed(input),
                    Broadcast,
                    "Sent to each unit by the coordinator",
                );
            }
            self.mark_broadcasts(&mut input);
            input
        };
        node.inputs = std::mem::take(&mut node.inputs).into_iter().enumerate().map(mark).collect();
    }
}

fn above(node: Node, operator: impl Operator, title: &str) -> Node {
    Node::new(operator, title.to_owned(), Arc::clone(&node.schema), node.layout.clone(), vec![node])
}

fn small_side(node: &Node) -> Option<usize> {
    node.operator::<Join>().filter(|join| matches!(join.method, Method::Map)).map(|join| join.build)
}

/// The inputs whose files are dealt among the units.
fn streamed(node: &Node) -> impl Iterator<Item = &Node> {
    node.inputs
        .iter()
        .enumerate()
        .filter(|(side, _)| small_side(node) != Some(*side))
        .map(|(_, input)| input)
}

/// The node, and all that are streamed into it, each before its inputs.
fn spine(node: &Node) -> Vec<&Node> {
    std::iter::once(node).chain(streamed(node).flat_map(spine)).collect()
}

/// Rows that are only read would come back the longer way.
fn does_work(node: &Node) -> bool {
    spine(node).iter().any(|node| {
        node.operator::<Scan>()
            .map_or(node.operator::<Project>().is_none(), |scan| scan.filter.is_some())
    })
}

fn is_plain(node: &Node) -> bool {
    spine(node).iter().all(|node| {
        node.operator::<Scan>().is_some()
            || node.operator::<Project>().is_some()
            || node.operator::<Filter>().is_some()
    })
}

/// Into how many units the files must go by their buckets, unless they may go anyhow.
fn bucket_count(node: &Node, split: Split) -> Option<u32> {
    let placed =
        |node: &Node| node.layout.placement.as_ref().map_or(1, |placement| placement.count.max(1));
    let own = |node: &Node| match (node.operator(), node.operator()) {
        (Some(Join { method: Method::Paired { count, .. }, .. }), _) => Some(*count),
        (_, Some(Aggregate { stage: Stage::Whole(_) | Stage::Streaming(..), .. })) => {
            Some(placed(node.input()))
        }
        _ => None,
    };
    match split {
        Split::Modulo(count) => Some(count),
        Split::ByKey => Some(placed(node)),
        Split::Anyhow => spine(node).into_iter().find_map(own),
    }
}

/// What one unit reads, by the addresses of the leaves.
#[derive(Default, Clone)]
struct Dealt<'a> {
    files: HashMap<*const Node, Vec<&'a ScanFile>>,
    rows: HashMap<*const Node, Extent>,
}

impl Leaves for Dealt<'_> {
    fn files(&self, scan: &Node) -> &[&ScanFile] {
        self.files.get(&ptr::from_ref(scan)).map_or(&[], Vec::as_slice)
    }

    fn rows(&self, broadcast: &Node) -> Option<Extent> {
        self.rows.get(&ptr::from_ref(broadcast)).cloned()
    }
}

fn deal<'a>(root: &'a Node, split: Split, broadcasts: Dealt<'a>) -> Result<Vec<Dealt<'a>>> {
    let count = bucket_count(root, split);
    let mut units = vec![broadcasts.clone(); count.unwrap_or(0) as usize];
    for (node, scan) in
        spine(root).into_iter().filter_map(|node| Some((node, node.operator::<Scan>()?)))
    {
        let (files, _) = scan.narrowed()?;
        let enough = (files.iter().map(|file| file.weight).sum::<u64>() / UNITS)
            .clamp(UNIT_ROWS[0], UNIT_ROWS[1]);
        let mut weight = enough;
        for file in files {
            if count.is_none() && weight >= enough {
                units.push(broadcasts.clone());
                weight = 0;
            }
            weight += file.weight;
            let unit =
                count.map_or(units.len() - 1, |count| (file.bucket.unwrap_or(0) % count) as usize);
            units[unit].files.entry(ptr::from_ref(node)).or_default().push(file);
        }
    }
    Ok(units)
}

/// Runs its input on the cluster.
struct Distribute {
    shipping: Arc<Shipping>,
    /// The units, and the rows that they sent.
    counts: Mutex<(usize, u64)>,
}

impl Operator for Distribute {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        let (root, resources, scratch) =
            (node.input(), execution.resources, Scratch::new(execution.resources)?);
        let mut broadcasts = Dealt::default();
        for side in spine(root).into_iter().filter_map(|node| Some(&node.inputs[small_side(node)?]))
        {
            let (all, mut packer) =
                (Demand::plain(side), RunPacker::new(scratch.location(), resources)?);
            in_order(&*side.start(all.clone(), execution)?, execution, usize::MAX, |rows| {
                packer.add_part(unit::sendable(Box::new(rows), &all.needs))
            })?;
            broadcasts
                .rows
                .extend(packer.finish()?.extent(0..1).map(|rows| (ptr::from_ref(side), rows)));
        }
        let dealt = deal(root, demand.split, broadcasts)?;
        let unit = |dealt: &Dealt| {
            let (binding, fragment) = (
                Arc::clone(&self.shipping.binding),
                Fragment::of(root, dealt, &self.shipping.codec)?,
            );
            Result::<_>::Ok(QueryUnit {
                binding,
                fragment,
                demand: demand.clone(),
                shared: scratch.location().clone(),
            })
        };
        let units = dealt.iter().filter(|dealt| !dealt.files.is_empty()).map(unit).try_collect()?;
        let runs: Vec<PackedRun> = resources.distribute(units)?;
        let (count, mut runs) = (runs.len(), runs.into_iter());
        let extents = |dealt: &Dealt| {
            let run = (!dealt.files.is_empty()).then(|| runs.next()).flatten();
            run.iter()
                .flat_map(|run| (0..run.parts()).filter_map(|part| run.extent(part..part + 1)))
                .collect_vec()
        };
        let extents = dealt.iter().map(extents).collect_vec();
        let (units, rows) = &mut *self.counts.lock();
        (*units, *rows) = (
            *units + count,
            *rows + extents.iter().flatten().map(|extent| extent.rows).sum::<u64>(),
        );
        Ok(Box::new(Extents { units: extents, node, _scratch: Some(scratch) }))
    }

    fn details(&self, has_run: bool) -> Vec<String> {
        let (units, rows) = *self.counts.lock();
        has_run.then(|| format!("units={units} rows_sent={rows}")).into_iter().collect()
    }

    fn counted_inputs(&self) -> bool {
        false
    }
}

/// The small side of a map join, which the coordinator makes once.
struct Broadcast;

impl Operator for Broadcast {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        node.input().start(demand, execution)
    }
}

/// Those rows, as an executor has them.
struct Received(Vec<Vec<Extent>>);

impl Operator for Received {
    fn start<'a>(&'a self, node: &'a Node, _: Demand, _: Execution<'a>) -> Result<Started<'a>> {
        Ok(Box::new(Extents { units: self.0.clone(), node, _scratch: None }))
    }
}

struct Extents<'a> {
    units: Vec<Vec<Extent>>,
    node: &'a Node,
    _scratch: Option<Scratch>,
}

impl Units for Extents<'_> {
    fn weights(&self) -> Vec<u64> {
        self.units.iter().map(|runs| runs.iter().map(|run| run.rows).sum()).collect()
    }

    fn open(&self, unit: usize, _: Share) -> Vec<Stream<'_>> {
        let named = |batch: skep_storage::Result<_>| {
            let (_, columns, rows) = arrow::array::RecordBatch::into_parts(batch?);
            assemble(&self.node.schema, columns, rows)
        };
        self.units[unit]
            .iter()
            .map(|run| lazily(move || Ok(Box::new(run.read().map(named)))))
            .collect()
    }
}
