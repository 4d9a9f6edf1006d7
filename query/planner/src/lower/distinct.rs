//! Plans a grouping with DISTINCT aggregates, as two groupings.
//!
//! The first is by the key and the distinct values, so that a hot group is spread over all threads. It
//! carries the states of the other aggregates through to the second.
//!
//! Each set of distinct arguments gets a *copy* of the rows, tagged with its number. The copies share
//! their columns, so that a row's width does not grow with the number of aggregates.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::AggregateUDF;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::{Literal, lit as literal};
use itertools::Itertools;
use skep_executor::kernels::batch::types_of;
use skep_executor::kernels::grouping::{AggregateMode, Grouping, Measure, Tag};
use skep_executor::operators::project::Project;
use skep_executor::operators::{Node, column};
use skep_hiveql::settings::Setting;

use super::Lowering;
use super::aggregate::{Call, GroupKey};
use crate::Result;

/// So many other aggregates of one kind go with each copy. More widen every row, and fewer take more copies.
const CARRIED_OF_A_KIND: usize = 8;

/// Calls of one kind have the same states: their function, and each argument's type or constant value.
type Kind<'c> = (&'c AggregateUDF, Vec<(&'c DataType, Option<&'c ScalarValue>)>);

/// Where a call finds its input in the second grouping.
enum Seat {
    /// A copy, and the column that each of the call's own has become.
    Distinct(usize, HashMap<usize, usize>),
    /// A copy, and a measure of the first grouping.
    Carried(usize, usize),
}

impl Lowering<'_> {
    pub(super) fn with_distinct(
        &self,
        mut input: Node,
        key: &GroupKey,
        calls: &[Call],
        what: &str,
    ) -> Result<Node> {
        if !self.planning.flag(Setting::SkewedGroups) {
            input = self.gathered(input, &(0..key.0).collect_vec(), &key.1);
        }
        let types = types_of(&input.schema).collect_vec();
        let sets = calls.iter().filter(|call| call.is_distinct).map(Call::columns).unique();
        let sets = sets.collect_vec();
        let is_tagged = sets.len() > 1;
        let first_value = key.0 + usize::from(is_tagged);
        let (values, places) = shared_columns(&sets, &types, first_value);
        let (seats, carriers) = seated(calls, (&sets, &places), &types, is_tagged);

        let copies = carriers.iter().map(Vec::len).fold(sets.len(), usize::max);
        let nulls: Vec<_> =
            values.iter().map(|of| ScalarValue::try_from(*of).map(literal)).try_collect()?;
        let copy = |number: usize| {
            let tag = is_tagged.then(|| literal(number as i32));
            let mut list = (0..key.0).map(column).chain(tag).chain(nulls.clone()).collect_vec();
            for (source, place) in places.get(number).into_iter().flatten() {
                list[*place] = column(*source);
            }
            list
        };
        let mut lists = (0..copies).map(copy).collect_vec();
        let names =
            [&key.1, "the distinct values"].iter().filter(|name| !name.is_empty()).join(" and ");
        let wide_key = GroupKey(lists[0].len(), names);
        let carried = carriers.iter().map(|calls| carry(calls, &mut lists)).collect_vec();
        let input = Project::node(input, lists, String::new())?;
        let first = self.group(input, &wide_key, carried.clone(), AggregateMode::Partial, "")?;

        let keys = types_of(&first.schema).take(wide_key.0).collect();
        let merging = Grouping::new(keys, carried)?.second_stage()?.measures;
        let measure = |(call, seat): (&Call, Seat)| {
            let (number, measure) = match seat {
                Seat::Distinct(copy, places) => (copy, call.measure(|source| places[&source])),
                Seat::Carried(copy, carrier) => (copy, merging[carrier].clone()),
            };
            Measure {
                tag: is_tagged.then_some(Tag { column: key.0, number: number as u32 }),
                ..measure
            }
        };
        self.group(
            first,
            key,
            calls.iter().zip(seats).map(measure).collect(),
            AggregateMode::Final,
            what,
        )
    }
}

/// The types of the columns, from `first` on, that can hold any of the sets, and for each set which of
/// them each of its own goes to.
fn shared_columns<'t>(
    sets: &[Vec<usize>],
    types: &'t [DataType],
    first: usize,
) -> (Vec<&'t DataType>, Vec<HashMap<usize, usize>>) {
    let (mut shared, mut known) = (Vec::new(), HashMap::new());
    let mut places_of = |set: &Vec<usize>| {
        let mut taken = HashMap::<_, usize>::new();
        let place = |source: &usize| {
            let of = &types[*source];
            let nth = *taken.entry(of).and_modify(|count| *count += 1).or_default();
            let place = known.entry((of, nth)).or_insert_with(|| {
                shared.push(of);
                first + shared.len() - 1
            });
            (*source, *place)
        };
        set.iter().unique().map(place).collect()
    };
    let places = sets.iter().map(&mut places_of).collect();
    (shared, places)
}

/// Each call's seat, and for each measure of the first grouping the call that it stands for in each copy.
fn seated<'c>(
    calls: &'c [Call],
    (sets, places): (&[Vec<usize>], &[HashMap<usize, usize>]),
    types: &'c [DataType],
    is_tagged: bool,
) -> (Vec<Seat>, Vec<Vec<&'c Call>>) {
    let numbers: HashMap<_, _> = sets.iter().zip(0..).collect();
    let arguments = calls.iter().map(|call| call.function.expressions()).collect_vec();
    let (mut carriers, mut of_kind) =
        (Vec::<Vec<_>>::new(), HashMap::<Kind, (Vec<_>, usize)>::new());
    let mut seats = Vec::new();
    for (call, arguments) in calls.iter().zip(&arguments) {
        if call.is_distinct {
            let copy: usize = numbers[&call.columns()];
            seats.push(Seat::Distinct(copy, places[copy].clone()));
            continue;
        }
        let constants = arguments.iter().map(|it| it.downcast_ref().map(Literal::value));
        let takes = call.arguments.iter().map(|at| &types[*at]).zip(constants).collect();
        let (own, count) = of_kind.entry((call.function.fun(), takes)).or_default();
        if !is_tagged || own.len() < CARRIED_OF_A_KIND {
            own.push(carriers.len());
            carriers.push(Vec::new());
        }
        let carrier = own[*count % own.len()];
        *count += 1;
        seats.push(Seat::Carried(carriers[carrier].len(), carrier));
        carriers[carrier].push(call);
    }
    (seats, carriers)
}

/// Adds to each copy what its call reads, and gives the measure of those columns.
fn carry(calls: &[&Call], lists: &mut [Vec<PhysicalExprRef>]) -> Measure {
    let (first, usual) = (lists[0].len(), calls[0]);
    let is_filtered = calls.len() < lists.len() || calls.iter().any(|call| call.only.is_some());
    for (number, list) in lists.iter_mut().enumerate() {
        let call = calls.get(number);
        list.extend(call.unwrap_or(&usual).arguments.iter().copied().map(column));
        let only =
            || call.and_then(|call| call.only).map_or_else(|| literal(call.is_some()), column);
        list.extend(is_filtered.then(only));
    }
    let end = first + usual.arguments.len();
    let (function, arguments) = (Arc::clone(&usual.function), (first..end).collect());
    Measure { function, arguments, only: is_filtered.then_some(end), tag: None, merges: false }
}
