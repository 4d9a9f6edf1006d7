//! How many rows a plan gives, and how their values are spread.
//!
//! A [`Profile`] is carried from the scans up. A filter scales it by its selectivity, a join by the distinct
//! values of its keys, and a grouping is bounded by those of its own. Columns are taken to be
//! independent. The `USUAL_` constants stand in where nothing was measured.

use std::rc::Rc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::DFSchema;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, FetchType, Join, JoinType, LogicalPlan, TableScan};
use itertools::Itertools;
use skep_dialect::wide::{Positions, columns_of};
use skep_executor::operators::join::hot_share;
use skep_hiveql::settings::Setting;
use skep_layout::{TableSpec, Value};

use super::selectivity::{UNKNOWN_SHARE, selectivity};
use crate::constraints::bound_pairs;
use crate::context::Planning;
use crate::optimizer::bundles::StandIn;
use crate::optimizer::sharing::Shared;
use crate::source::TableInput;
use crate::statistics::stored::{ColumnStatistics, TableStatistics};
use crate::tree::position;

const USUAL_TEXT_BYTES: f64 = 24.0;
const USUAL_NESTED_BYTES: f64 = 64.0;
const USUAL_STORED_VALUE_BYTES: f64 = 4.0;
const USUAL_ARRAY_LENGTH: f64 = 4.0;
const USUAL_ROWS_PER_GROUP: f64 = 10.0;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Estimate {
    /// In memory.
    pub bytes: f64,
}

pub(crate) fn estimate(plan: &LogicalPlan, planning: &Planning) -> Estimate {
    let Profile { rows, columns } = Profile::of(plan, planning);
    let width = |(field, column): (&FieldRef, &ColumnProfile)| match field.data_type() {
        DataType::Utf8 | DataType::Binary => {
            let measured =
                column.statistics().map(|known| known.total_length as f64 / known.rows as f64);
            4.0 + measured.unwrap_or(USUAL_TEXT_BYTES)
        }
        nested if nested.is_nested() => USUAL_NESTED_BYTES,
        fixed => fixed.primitive_width().unwrap_or(1) as f64,
    };
    Estimate { bytes: rows * plan.schema().fields().iter().zip(&columns).map(width).sum::<f64>() }
}

/// The keys that `SKEWED BY` names, and those that statistics put past `hive.skewjoin.key` rows
/// and past what one thread can take.
pub(crate) fn hot_keys(plan: &LogicalPlan, keys: &[Expr], planning: &Planning) -> Vec<Vec<Value>> {
    let profile = Profile::of(plan, planning);
    let origins =
        keys.iter().map(|key| profile.columns[position(key, plan.schema())?].origin.as_ref());
    let Some(origins) = origins.collect::<Option<Vec<_>>>() else { return Vec::new() };
    let Some(first) = origins.first() else { return Vec::new() };
    let names = origins.iter().map(|origin| &origin.column).collect_vec();
    let mut hot = declared_hot(&first.table.snapshot.table.spec, &names).unwrap_or_default();
    if let ([_], Some(known)) = (keys, first.table.rough(&first.column)) {
        let most = planning.settings().number(Setting::SkewKey) as f64;
        let is_hot = |(_, rows): &&(Value, u64)| {
            let share = *rows as f64 / known.rows as f64;
            share * profile.rows > most && share > hot_share(planning.resources().threads())
        };
        hot.extend(known.frequent.iter().filter(is_hot).map(|(value, _)| vec![value.clone()]));
    }
    hot.into_iter().unique().collect()
}

fn declared_hot(spec: &TableSpec, names: &[&String]) -> Option<Vec<Vec<Value>>> {
    let skew = spec.skew.as_ref().filter(|skew| skew.columns.len() == names.len())?;
    let key = |texts: &Vec<String>| {
        let value = |name: &&String| {
            let text = &texts[skew.columns.iter().position(|column| column == *name)?];
            Value::parse(&spec.column(name).ok()?.data_type, text).ok()
        };
        names.iter().map(value).collect()
    };
    Some(skew.values.iter().filter_map(key).collect())
}

#[derive(Clone)]
pub(crate) struct Profile {
    pub rows: f64,
    /// One for each column of the plan's schema.
    pub columns: Vec<ColumnProfile>,
}

#[derive(Clone, Default)]
pub(crate) struct ColumnProfile {
    pub origin: Option<Origin>,
    /// The rows of the table or grouping that its values were drawn from, before any filter.
    pub domain: f64,
    /// The share of its values that filters on it alone rule out.
    pub filtered_out: f64,
}

/// The column of a table whose values these are.
#[derive(Clone)]
pub(crate) struct Origin {
    pub table: Rc<TableStatistics>,
    pub column: String,
}

impl ColumnProfile {
    pub fn statistics(&self) -> Option<Rc<ColumnStatistics>> {
        self.origin.as_ref().and_then(|origin| origin.table.rough(&origin.column))
    }

    /// A declared key is good enough for an estimate, proven or not.
    pub fn distinct(&self) -> Option<f64> {
        let Origin { table, column } = self.origin.as_ref()?;
        let mut keys = table.snapshot.table.spec.constraints.iter();
        let is_key =
            keys.any(|key| key.kind.forbids_duplicates() && key.columns == [column.as_str()]);
        let counted = || Some(self.statistics()?.distinct? as f64);
        counted().or(is_key.then_some(self.domain)).map(|count| count.min(self.domain).max(1.0))
    }
}

impl Profile {
    pub fn of(plan: &LogicalPlan, planning: &Planning) -> Self {
        let of = |input: &LogicalPlan| Self::of(input, planning);
        let width = plan.schema().fields().len();
        let mut profile = match plan {
            LogicalPlan::TableScan(scan) if let Some(leaf) = StandIn::of(scan) => {
                Self::blank(of(&leaf.plan).rows)
            }
            LogicalPlan::TableScan(scan) => {
                Self::of_scan(scan, planning).unwrap_or(Self::blank(1.0))
            }
            LogicalPlan::Filter(filter) => {
                of(&filter.input).filtered(&filter.predicate, filter.input.schema())
            }
            LogicalPlan::Projection(projection) => {
                let (input, schema) =
                    (of(&projection.input), Positions::new(projection.input.schema()));
                let columns = projection.expr.iter().map(|expr| input.column(expr, &schema));
                Self { rows: input.rows, columns: columns.collect() }
            }
            LogicalPlan::Aggregate(aggregate) => {
                let (input, schema) =
                    (of(&aggregate.input), Positions::new(aggregate.input.schema()));
                let columns = aggregate
                    .group_expr
                    .iter()
                    .map(|expr| input.column(expr, &schema))
                    .collect_vec();
                Self { rows: input.groups(&columns), columns }
            }
            LogicalPlan::Join(join) => Self::of_join(join, planning),
            LogicalPlan::Limit(limit) => match limit.get_fetch_type() {
                Ok(FetchType::Literal(most)) => of(&limit.input).at_most(most),
                _ => of(&limit.input),
            },
            LogicalPlan::Sort(sort) => of(&sort.input).at_most(sort.fetch),
            LogicalPlan::Union(union) => {
                Self::blank(union.inputs.iter().map(|input| of(input).rows).sum())
            }
            LogicalPlan::Unnest(unnest) => Self::blank(of(&unnest.input).rows * USUAL_ARRAY_LENGTH),
            LogicalPlan::Extension(_) if let Some(shared) = Shared::of(plan) => of(&shared.plan),
            LogicalPlan::Values(values) => Self::blank(values.values.len() as f64),
            other => other.inputs().first().map_or(Self::blank(1.0), |input| of(input)),
        };
        profile.columns.resize(width, ColumnProfile { domain: profile.rows, ..Default::default() });
        profile
    }

    fn blank(rows: f64) -> Self {
        Self { rows, columns: Vec::new() }
    }

    fn at_most(self, most: Option<usize>) -> Self {
        Self { rows: most.map_or(self.rows, |most| self.rows.min(most as f64)), ..self }
    }

    fn of_scan(scan: &TableScan, planning: &Planning) -> Option<Self> {
        let spec = &TableInput::of(scan)?.table().spec;
        let table = planning.statistics.of(planning.snapshot(scan).ok()?);
        let rows = table_rows(&table);
        let column = |name: &String| {
            let origin = Origin { table: Rc::clone(&table), column: name.clone() };
            ColumnProfile { origin: Some(origin), domain: rows, filtered_out: 0.0 }
        };
        // The snapshot has applied the filters on partition columns.
        let is_on_rows = |filter: &&Expr| {
            filter
                .column_refs()
                .iter()
                .any(|column| spec.partition_position(&column.name).is_none())
        };
        let terms =
            scan.filters.iter().filter(is_on_rows).flat_map(split_conjunction).collect_vec();
        let share = |terms: &[&Expr]| {
            selectivity(terms.iter().copied(), &|named| Some(column(&named.name)))
        };
        let by_column = terms.iter().copied().into_group_map_by(|term| {
            term.column_refs().into_iter().exactly_one().ok().map(|column| &column.name)
        });
        let filtered = |field: &FieldRef| ColumnProfile {
            filtered_out: by_column.get(&Some(field.name())).map_or(0.0, |own| 1.0 - share(own)),
            ..column(field.name())
        };
        let (kept, columns) =
            (share(&terms), scan.projected_schema.fields().iter().map(filtered).collect());
        Some(Self { rows: at_least_one(rows, kept), columns }.at_most(scan.fetch))
    }

    pub fn filtered(self, predicate: &Expr, schema: &DFSchema) -> Self {
        let schema = Positions::new(schema);
        let kept =
            selectivity([predicate], &|named| Some(self.columns[schema.of_column(named)?].clone()));
        Self { rows: at_least_one(self.rows, kept), ..self }
    }

    /// Of a computed value, only the domain is known.
    pub fn column(&self, expr: &Expr, schema: &Positions) -> ColumnProfile {
        if let Some(at) = schema.of(expr) {
            return self.columns[at].clone();
        }
        let used = columns_of([expr]).into_iter().filter_map(|column| schema.of_column(column));
        let domain: f64 = used.map(|at| self.columns[at].domain).product();
        ColumnProfile { domain, ..Default::default() }
    }

    pub fn groups(&self, columns: &[ColumnProfile]) -> f64 {
        let guess = |column: &ColumnProfile| (column.domain / USUAL_ROWS_PER_GROUP).max(1.0);
        let combinations: f64 = columns
            .iter()
            .map(|column| {
                column.distinct().unwrap_or_else(|| guess(column)) * (1.0 - column.filtered_out)
            })
            .map(|values| values.max(1.0))
            .product();
        combinations.min(self.rows).max(1.0)
    }

    fn of_join(join: &Join, planning: &Planning) -> Self {
        let (left, right) = (Self::of(&join.left, planning), Self::of(&join.right, planning));
        let schemas = [&join.left, &join.right].map(|side| Positions::new(side.schema()));
        let keys = join
            .on
            .iter()
            .map(|(l, r)| (left.column(l, &schemas[0]), right.column(r, &schemas[1])));
        let (left_rows, right_rows) = (left.rows, right.rows);
        let mut pairs = matching_pairs(left_rows, right_rows, &keys.collect_vec());
        if join.filter.is_some() {
            pairs *= UNKNOWN_SHARE;
        }
        let pairs = bound_pairs(join, pairs, [left_rows, right_rows], planning);
        let unmatched = |rows: f64| (rows - pairs).max(rows * UNKNOWN_SHARE);
        let both = [left.columns.clone(), right.columns.clone()].concat();
        let (rows, columns) = match join.join_type {
            JoinType::Inner => (pairs, both),
            JoinType::Left => (pairs.max(left_rows), both),
            JoinType::Right => (pairs.max(right_rows), both),
            JoinType::Full => (pairs.max(left_rows).max(right_rows), both),
            JoinType::LeftSemi => (pairs.min(left_rows), left.columns),
            JoinType::RightSemi => (pairs.min(right_rows), right.columns),
            JoinType::LeftAnti => (unmatched(left_rows), left.columns),
            JoinType::RightAnti => (unmatched(right_rows), right.columns),
            JoinType::LeftMark => (left_rows, left.columns),
            JoinType::RightMark => (right_rows, right.columns),
        };
        Self { rows, columns }
    }
}

/// Each value of the side with fewer is taken to occur on the other. With no counts, the key is
/// taken to be the smaller table's own, as it usually is.
pub(crate) fn matching_pairs(
    left_rows: f64,
    right_rows: f64,
    keys: &[(ColumnProfile, ColumnProfile)],
) -> f64 {
    let smaller_domain =
        |(left, right): &(ColumnProfile, ColumnProfile)| left.domain.min(right.domain);
    let values = |key: &(ColumnProfile, ColumnProfile)| match (key.0.distinct(), key.1.distinct()) {
        // A few days of a long calendar are taken to be among those that the facts have.
        (Some(left), Some(right)) if left > right && left_rows <= right => right,
        (Some(left), Some(right)) if right > left && right_rows <= left => left,
        (Some(left), Some(right)) => left.max(right),
        (Some(known), None) | (None, Some(known)) => known.min(smaller_domain(key)),
        (None, None) => smaller_domain(key),
    };
    let widest = keys.iter().map(values).fold(1.0, f64::max);
    let most = keys.iter().map(smaller_domain).fold(widest, f64::max);
    let combinations = keys.iter().map(values).product::<f64>().clamp(1.0, most);
    at_least_one(left_rows * right_rows, 1.0 / combinations)
}

fn at_least_one(rows: f64, share: f64) -> f64 {
    (rows * share).max(rows.min(1.0)).min(f64::from(f32::MAX))
}

/// Files whose rows were never counted are taken to be as dense as those that were.
fn table_rows(table: &TableStatistics) -> f64 {
    let (mut rows, mut counted_bytes, mut other_bytes) = (0.0, 0.0, 0.0);
    for (at, partition) in table.snapshot.partitions.iter().enumerate() {
        match table.rows_in(at) {
            Some(count) => {
                (rows, counted_bytes) =
                    (rows + count as f64, counted_bytes + partition.bytes() as f64)
            }
            None => other_bytes += partition.bytes() as f64,
        }
    }
    let usual = USUAL_STORED_VALUE_BYTES * table.snapshot.table.spec.columns.len() as f64;
    rows + other_bytes / if rows > 0.0 { counted_bytes / rows } else { usual }
}

/// Whether a join on these columns can probably go bucket by bucket.
pub(crate) fn are_bucketed_alike(keys: &[(ColumnProfile, ColumnProfile)]) -> bool {
    keys.iter().any(|(left, right)| {
        let (Some(left), Some(right)) = (&left.origin, &right.origin) else { return false };
        let [Some(a), Some(b)] = [left, right].map(|origin| {
            let bucketing = origin.table.snapshot.table.spec.bucketing.as_ref();
            bucketing.filter(|bucketing| bucketing.columns.first() == Some(&origin.column))
        }) else {
            return false;
        };
        a.hash == b.hash && a.count.max(b.count) % a.count.min(b.count) == 0
    })
}
