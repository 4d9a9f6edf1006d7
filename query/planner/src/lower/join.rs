//! Chooses each join's strategy, and says why the better ones were not taken.
//!
//! In order of preference: a hinted map join, sort-merge-bucket, bucket-map, a map join of a side that is
//! estimated to be small, a skew join, and a shuffle. The first that the proofs and settings allow wins.

use std::sync::Arc;

use arrow::datatypes::DataType;
use bytesize::ByteSize;
use datafusion::common::{JoinType, NullEquality};
use datafusion::logical_expr as logical;
use datafusion::logical_expr::{Expr, LogicalPlan};
use itertools::Itertools;
use parking_lot::Mutex;
use skep_dialect::equality::null_safe_sides;
use skep_dialect::refuse;
use skep_dialect::wide::Positions;
use skep_executor::kernels::batch::{Need, schema_of, types_of};
use skep_executor::kernels::matching::{JoinRule, LEFT, Preserve, RIGHT};
use skep_executor::operators::join::{Join, Method, Pruning};
use skep_executor::operators::layout::{Layout, Placement};
use skep_executor::operators::project::Project;
use skep_executor::operators::shuffle::{MOST_CELLS, Shuffle, hashes};
use skep_executor::operators::{Node, column, columns_in, substituted};
use skep_hiveql::settings::Setting;
use skep_layout::{HiveType, Value, gcd};
use skep_storage::runs::{Order, SortKey};

use super::pairing::Sides;
use super::{Lowering, listed, shown, unit_of};
use crate::Result;
use crate::cost::{self, Estimate};

/// The built side of a shuffled unit should stay in the cache.
const UNIT_BYTES: f64 = 512e3;
/// Each batch is cut for each unit, at a cost for each column, so a wide side has fewer units.
const UNIT_BYTES_PER_COLUMN: f64 = 2e3;
const MOST_HOT_KEYS: usize = 32;

enum Strategy {
    SortMergeBucket {
        count: u32,
        orders: [Order; 2],
    },
    BucketMap {
        count: u32,
    },
    Map {
        build: usize,
    },
    Skew {
        hot: Vec<u64>,
    },
    /// A side with no shuffle stays where it is. A count of 0 leaves the choice open.
    Shuffle {
        moves: [Option<Shuffle>; 2],
        count: u32,
    },
}

/// One join, while its strategy is chosen.
struct Candidate<'a> {
    plans: [&'a LogicalPlan; 2],
    keys: [Vec<Expr>; 2],
    estimates: [Estimate; 2],
    sides: Sides<'a>,
    remarks: Vec<String>,
}

impl Candidate<'_> {
    fn smaller(&self) -> usize {
        usize::from(self.estimates[RIGHT].bytes <= self.estimates[LEFT].bytes)
    }

    fn passed_over(&mut self, strategies: &str, why: impl std::fmt::Display) {
        self.remarks.push(format!("not {strategies}: {why}"));
    }
}

impl Lowering<'_> {
    pub(super) fn join(&self, join: &logical::Join) -> Result<Node> {
        if join.null_aware {
            refuse!("NOT IN with a subquery is not supported in this place; write NOT EXISTS");
        }
        let plans = [&*join.left, &*join.right];
        let keys: [Vec<_>; 2] = <(_, _)>::into(
            keys_of(join).map(|(left, right, _)| (left.clone(), right.clone())).unzip(),
        );
        let keyed = |side: usize| {
            let schema = Positions::new(plans[side].schema());
            let compiled = keys[side].iter().map(|key| self.compile_key(key, &schema));
            Project::appending(self.lower(plans[side])?, compiled.try_collect()?)
        };
        let ((left, left_keys), (right, right_keys)) = (keyed(LEFT)?, keyed(RIGHT)?);
        let inputs = [left, right];
        let rule = self.rule(join, &inputs, [left_keys, right_keys])?;
        let names = plans.map(name_of);
        let sides = Sides {
            rule: &rule,
            layouts: inputs.each_ref().map(|input| &input.layout),
            names: &names,
            has_computed_key: keys
                .each_ref()
                .map(|keys| keys.iter().any(|key| key.try_as_col().is_none())),
        };
        let estimates = plans.map(|plan| cost::estimate(plan, self.planning));
        let mut candidate = Candidate { plans, keys, estimates, sides, remarks: Vec::new() };
        let strategy = self.choose(&mut candidate)?;
        let Candidate { keys, estimates, remarks, .. } = candidate;

        let mut node = self.build_join(strategy, rule.clone(), inputs, &keys, estimates)?;
        node.title =
            format!("Join {}{} {}", kind_name(join.join_type), condition(join), node.title);
        node.remarks.splice(0..0, remarks);
        node.is_repeatable &= !join.filter.as_ref().is_some_and(Expr::is_volatile);
        let given = [LEFT, RIGHT].into_iter().filter_map(|side| {
            rule.offset(side).map(|offset| offset..offset + plans[side].schema().fields().len())
        });
        let is_marked = [LEFT, RIGHT].into_iter().any(|side| rule.keeps(side) == Preserve::Marked);
        let mark = is_marked.then(|| node.width() - 1);
        Ok(self.unshared(Project::keeping(node, given.flatten().chain(mark))?))
    }

    fn rule(
        &self,
        join: &logical::Join,
        inputs: &[Node; 2],
        keys: [Vec<usize>; 2],
    ) -> Result<JoinRule> {
        let mut rule = JoinRule {
            kind: join.join_type,
            sides: inputs.each_ref().map(|input| Arc::clone(&input.schema)),
            keys,
            nulls_match: keys_of(join).map(|(.., nulls_match)| nulls_match).collect(),
            filter: None,
            output: schema_of([]),
            needs: Vec::new(),
        };
        let given = [LEFT, RIGHT].into_iter().filter(|side| rule.offset(*side).is_some());
        let mark = [LEFT, RIGHT].into_iter().filter(|side| rule.keeps(*side) == Preserve::Marked);
        let types = given.flat_map(|side| types_of(&inputs[side].schema));
        rule.output = schema_of(types.chain(mark.map(|_| DataType::Boolean)));
        rule.needs = vec![Need::Plain; rule.output.fields().len()];
        if let Some(filter) = &join.filter {
            let both = join.left.schema().join(join.right.schema())?;
            let filter = self.compile(filter, &Positions::new(&both))?;
            // Computed keys lie between the columns of the two sides.
            let left_width = join.left.schema().fields().len();
            let shift = |at: usize| {
                if at < left_width { at } else { at - left_width + inputs[LEFT].width() }
            };
            let filter = substituted(&filter, |at| Some(column(shift(at)))).unwrap_or(filter);
            let mut needs = vec![Need::Nothing; inputs[LEFT].width() + inputs[RIGHT].width()];
            columns_in(&filter).for_each(|column| needs[column] = Need::Plain);
            rule.filter = Some((filter, needs));
        }
        Ok(rule)
    }

    fn choose(&self, join: &mut Candidate) -> Result<Strategy> {
        const BY_BUCKET: &str = "sort-merge-bucket, bucket-map";
        let hinted = [RIGHT, LEFT].into_iter().filter(|side| self.is_hinted(join.plans[*side]));
        if let Some(build) =
            hinted.min_by(|a, b| join.estimates[*a].bytes.total_cmp(&join.estimates[*b].bytes))
        {
            join.passed_over(
                BY_BUCKET,
                format_args!("a MAPJOIN hint names {}", join.sides.names[build]),
            );
            return Ok(Strategy::Map { build });
        }
        if join.keys[LEFT].is_empty() {
            join.passed_over(BY_BUCKET, "the join has no equality to pair rows by");
            return Ok(Strategy::Map { build: join.smaller() });
        }
        let is_shuffled = join.sides.layouts[LEFT].is_shuffled();
        let paired = join.sides.paired_count();
        match (self.allowed(&[Setting::BucketJoin]), paired.clone()) {
            (Err(why), _) | (_, Err(why)) => join.passed_over(BY_BUCKET, why),
            _ if is_shuffled => join.passed_over(BY_BUCKET, "both sides were shuffled"),
            (_, Ok(count)) => {
                let allowed = self.allowed(&[Setting::SortedMerge, Setting::AutoSortMerge]);
                return Ok(match allowed.and_then(|()| join.sides.paired_orders()) {
                    Ok(orders) => Strategy::SortMergeBucket { count, orders },
                    Err(why) => {
                        join.passed_over("sort-merge-bucket", why);
                        Strategy::BucketMap { count }
                    }
                });
            }
        }
        match self.allowed(&[Setting::AutoMapJoin]).and_then(|()| self.small_side(join)) {
            Ok(build) => return Ok(Strategy::Map { build }),
            Err(why) => join.passed_over("map", why),
        }
        match self.allowed(&[Setting::SkewJoin]).map(|()| self.hot_hashes(join)) {
            Ok(hot) if hot.as_ref().is_ok_and(Vec::is_empty) => {
                join.passed_over("skew", "no key is known to be hot")
            }
            // The unit of a hot key is split as it runs, which costs less than moving a second side.
            Ok(_) if self.needs_one_move(join) => {
                join.passed_over("skew", "one side is placed by the key already")
            }
            Ok(hot) => return Ok(Strategy::Skew { hot: hot? }),
            Err(why) => join.passed_over("skew", why),
        }
        Ok(match paired {
            Ok(count) if is_shuffled => Strategy::Shuffle { moves: [None, None], count },
            _ => self.plain_shuffle(join),
        })
    }

    fn allowed(&self, settings: &[Setting]) -> Result<(), String> {
        let is_off = |setting: &&Setting| !self.planning.flag(**setting);
        let name = |setting: &Setting| setting.name();
        settings.iter().find(is_off).map_or(Ok(()), |off| Err(format!("{} is false", name(off))))
    }

    fn is_hinted(&self, plan: &LogicalPlan) -> bool {
        let is_named = |name: &str| self.hints.iter().any(|hint| hint == name);
        match (plan, plan.inputs().as_slice()) {
            (LogicalPlan::SubqueryAlias(alias), _) if is_named(alias.alias.table()) => true,
            (LogicalPlan::TableScan(scan), _) => is_named(scan.table_name.table()),
            (_, [input]) => self.is_hinted(input),
            _ => false,
        }
    }

    fn small_side(&self, join: &Candidate) -> Result<usize, String> {
        let side = join.smaller();
        let (name, bytes) = (&join.sides.names[side], join.estimates[side].bytes as u64);
        let limit = self.planning.settings().number(Setting::MapJoinSize);
        let size = format!("the smaller side, {name}, is about {}", ByteSize(bytes));
        match bytes {
            _ if bytes > limit => Err(format!("{size}, over the limit of {}", ByteSize(limit))),
            _ if bytes > self.planning.resources().memory() as u64 / 8 => {
                Err(format!("{size}, too much for --memory"))
            }
            _ => Ok(side),
        }
    }

    fn hot_hashes(&self, join: &Candidate) -> Result<Vec<u64>> {
        let hot = [LEFT, RIGHT]
            .map(|side| cost::hot_keys(join.plans[side], &join.keys[side], self.planning));
        let (rule, hot) =
            (join.sides.rule, hot.iter().flatten().unique().take(MOST_HOT_KEYS).collect_vec());
        let column = |(position, key): (usize, &usize)| {
            let data_type = rule.sides[LEFT].field(*key).data_type();
            let values = hot.iter().map(|key| &key[position]);
            Value::to_array(values, &HiveType::from_arrow(data_type)?, unit_of(data_type)).ok()
        };
        let key: Option<Vec<_>> = rule.keys[LEFT].iter().enumerate().map(column).collect();
        key.map_or(Ok(Vec::new()), |key| hashes(&key, hot.len()))
    }

    /// Whether a shuffle would leave a side where it is, and build on one that has no hot key.
    fn needs_one_move(&self, join: &Candidate) -> bool {
        let built = join.smaller();
        matches!(self.plain_shuffle(join), Strategy::Shuffle { moves, .. } if moves.iter().any(Option::is_none))
            && cost::hot_keys(join.plans[built], &join.keys[built], self.planning).is_empty()
    }

    /// Where a side is placed by the key already, only the other moves; the larger stays.
    fn plain_shuffle(&self, join: &Candidate) -> Strategy {
        let keys = &join.sides.rule.keys;
        let may_stay = |side: &usize| {
            join.sides.layouts[*side].is_shuffled() || self.planning.flag(Setting::BucketJoin)
        };
        let larger_first = [1 - join.smaller(), join.smaller()].into_iter().filter(may_stay);
        let Some((stays, (placement, placed))) =
            larger_first.filter_map(|side| Some((side, join.sides.placed(side).ok()?))).next()
        else {
            return Strategy::Shuffle {
                moves: keys.clone().map(|keys| Some(Shuffle::by(keys))),
                count: 0,
            };
        };
        let partner = |column: &usize| {
            keys[stays].iter().position(|key| key == column).map(|at| keys[1 - stays][at])
        };
        let mut moves = [None, None];
        let columns = placed[0].columns.iter().filter_map(partner).collect();
        moves[1 - stays] = Some(Shuffle { hash: placement.hash.clone(), ..Shuffle::by(columns) });
        Strategy::Shuffle { moves, count: placement.count }
    }

    /// The node's title is that of its strategy.
    fn build_join(
        &self,
        strategy: Strategy,
        rule: JoinRule,
        mut inputs: [Node; 2],
        keys: &[Vec<Expr>; 2],
        estimates: [Estimate; 2],
    ) -> Result<Node> {
        let smaller = usize::from(estimates[RIGHT].bytes <= estimates[LEFT].bytes);
        let threads = self.planning.resources().threads() as u32;
        let unit_bytes = UNIT_BYTES.max(UNIT_BYTES_PER_COLUMN * inputs[smaller].width() as f64);
        let cells =
            ((estimates[smaller].bytes / unit_bytes) as u32).max(4 * threads).min(MOST_CELLS);
        let paired = |count, orders, is_measured| Method::Paired {
            count: if count == 0 { cells } else { count },
            orders,
            is_measured,
        };
        let mut hot_rows = match self.planning.flag(Setting::SkewJoin) {
            true => self.planning.settings().number(Setting::SkewKey),
            false => u64::MAX,
        };
        let is_skewed = matches!(strategy, Strategy::Skew { .. });
        let (title, method, build, moves) = match strategy {
            Strategy::SortMergeBucket { count, orders } => {
                // The side whose rows are kept streams, so that they stay in order.
                let kept =
                    [LEFT, RIGHT].into_iter().filter(|side| rule.keeps(*side) != Preserve::Nothing);
                let build = kept.exactly_one().map_or(smaller, |side| 1 - side);
                (
                    format!("sort-merge-bucket units={count}"),
                    paired(count, Some(orders), false),
                    build,
                    [None, None],
                )
            }
            Strategy::BucketMap { count } => (
                format!("bucket-map units={count}"),
                paired(count, None, false),
                smaller,
                [None, None],
            ),
            Strategy::Map { build } => ("map".to_owned(), Method::Map, build, [None, None]),
            Strategy::Skew { hot } => {
                hot_rows = 0;
                let moves = rule
                    .keys
                    .clone()
                    .map(|keys| Some(Shuffle { hot: hot.clone(), ..Shuffle::by(keys) }));
                (format!("skew hot_keys={}", hot.len()), paired(0, None, true), smaller, moves)
            }
            Strategy::Shuffle { moves, count } => {
                let is_measured = moves.iter().all(Option::is_some);
                ("shuffle".to_owned(), paired(count, None, is_measured), smaller, moves)
            }
        };
        let pruning = self.pruning(
            &rule,
            &mut inputs,
            matches!(method, Method::Map).then_some(build),
            (&estimates, moves[smaller].is_some()),
        );
        let mut moves = moves.into_iter().zip(keys);
        let inputs = inputs.map(|input| match moves.next() {
            Some((Some(shuffle), keys)) => {
                shuffle.node(input, format!("Shuffle by {}", listed(keys)))
            }
            _ => input,
        });
        let layout = match is_skewed {
            true => Layout::none("its hot keys were split"),
            false => layout_of(&rule, &method, build, &inputs),
        };
        let title = format!("strategy={title} build={}", ["left", "right"][build]);
        let schema = Arc::clone(&rule.output);
        let is_repeatable = inputs.each_ref().map(|input| input.is_repeatable);
        let join = Join {
            rule,
            method,
            build,
            pruning,
            hot_rows,
            is_repeatable,
            events: Mutex::default(),
        };
        Ok(Node::new(join, title, schema, layout, inputs.into()))
    }

    /// Sends the keys of the smaller side to the scans of the other. `is_shuffled` says that it will be moved.
    fn pruning(
        &self,
        rule: &JoinRule,
        inputs: &mut [Node; 2],
        built: Option<usize>,
        (estimates, is_shuffled): (&[Estimate; 2], bool),
    ) -> Vec<Pruning> {
        let smaller = built.unwrap_or(usize::from(estimates[RIGHT].bytes <= estimates[LEFT].bytes));
        let small_enough = self.planning.settings().number(Setting::MapJoinSize) as f64;
        let mut pruning = Vec::new();
        for position in
            (0..rule.keys[LEFT].len()).filter(|_| self.planning.flag(Setting::DynamicPruning))
        {
            for side in
                [smaller, 1 - smaller].into_iter().filter(|side| rule.drops_unmatched(1 - side))
            {
                let is_cheap = inputs[side].is_repeatable
                    && (side == smaller || estimates[side].bytes <= small_enough);
                let mut wired = None;
                if is_cheap || built == Some(side) {
                    wired = Pruning::wire(rule, inputs, (side, position), built);
                }
                if wired.is_none() && side == smaller && is_shuffled {
                    wired = Pruning::wire_shuffled(rule, inputs, (side, position));
                }
                pruning.extend(wired);
            }
        }
        pruning
    }
}

fn layout_of(rule: &JoinRule, method: &Method, build: usize, inputs: &[Node; 2]) -> Layout {
    let given = |side: usize| {
        let offset = rule.offset(side);
        inputs[side].layout.moved(|column| Some(column + offset?))
    };
    let keeps_built_rows = rule.keeps(build) != Preserve::Nothing;
    let Method::Paired { orders, .. } = method else {
        // If the side outgrows memory, the layout is restored by a key that places every row.
        let kept = given(1 - build);
        let can_be_restored =
            kept.placed_keys().is_empty() || kept.placed_keys().iter().any(|key| key.places_nulls);
        return match keeps_built_rows || !can_be_restored {
            true => Layout::none("its rows come from a map join that keeps the small side"),
            false => kept,
        };
    };
    let placements = inputs.each_ref().map(|input| input.layout.placement.as_ref().ok());
    let mut layout = Layout::none("the order was lost in an earlier join");
    if let [Some(left), Some(right)] = placements {
        let keys = [LEFT, RIGHT].into_iter().flat_map(|side| {
            let is_padded = rule.keeps(1 - side) == Preserve::Padded;
            let mut keys = given(side).placed_keys().to_vec();
            keys.iter_mut().for_each(|key| key.places_nulls &= !is_padded);
            keys
        });
        let count = gcd(left.count, right.count);
        layout.placement = Ok(Placement { hash: left.hash.clone(), count, keys: keys.collect() });
    }
    if let Some(orders) = orders.as_ref().filter(|_| !keeps_built_rows) {
        let unpadded =
            [LEFT, RIGHT].into_iter().filter(|side| rule.keeps(1 - side) != Preserve::Padded);
        let order = |side: usize| {
            let offset = rule.offset(side)?;
            Some(
                orders[side]
                    .keys()
                    .iter()
                    .map(|key| SortKey { column: key.column + offset, ..*key })
                    .collect(),
            )
        };
        layout.orders = Ok(unpadded.filter_map(order).collect());
    }
    layout
}

/// The two sides of each key, and whether NULL matches NULL there.
fn keys_of(join: &logical::Join) -> impl Iterator<Item = (&Expr, &Expr, bool)> {
    join.on.iter().map(|(left, right)| match null_safe_sides(left, right) {
        Some((left, right)) => (left, right, true),
        None => (left, right, join.null_equality == NullEquality::NullEqualsNull),
    })
}

fn name_of(plan: &LogicalPlan) -> String {
    match (plan, plan.inputs().as_slice()) {
        (LogicalPlan::TableScan(scan), _) => scan.table_name.table().to_owned(),
        (_, inputs) if !inputs.is_empty() => inputs.iter().map(|input| name_of(input)).join("+"),
        _ => "a list of rows".to_owned(),
    }
}

fn kind_name(kind: JoinType) -> &'static str {
    match kind {
        JoinType::Inner => "inner",
        JoinType::Left => "left",
        JoinType::Right => "right",
        JoinType::Full => "full",
        JoinType::LeftSemi => "left-semi",
        JoinType::RightSemi => "right-semi",
        JoinType::LeftAnti => "left-anti",
        JoinType::RightAnti => "right-anti",
        JoinType::LeftMark | JoinType::RightMark => "mark",
    }
}

fn condition(join: &logical::Join) -> String {
    let keys = keys_of(join).map(|(left, right, nulls_match)| {
        format!("{} {} {}", shown(left), if nulls_match { "<=>" } else { "=" }, shown(right))
    });
    let terms = keys.chain(join.filter.iter().map(shown)).join(" AND ");
    if terms.is_empty() { terms } else { format!(" on {terms}") }
}
