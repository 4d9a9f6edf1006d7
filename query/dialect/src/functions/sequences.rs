//! `sequence`: the numbers or times from one to another.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use chrono::{DateTime, Months};
use itertools::izip;
use skep_layout::HiveType::{self, BigInt, Date, Timestamp};

use super::kernel::{apply, values};
use super::{Call, Function, Type, Typed};
use crate::{Result, refuse};

/// In all the rows of a batch together.
const MOST_ITEMS: usize = 1 << 24;
const DAY: i64 = 86_400_000_000;

pub(super) const FUNCTIONS: &[Function] = &[(&["sequence"], 2..=3, |c| {
    if c.arguments[0].of.is_time() {
        if c.has(2) {
            return Err(c.wrong(2, "an INTERVAL"));
        }
        return of_times(c, None, "day");
    }
    let (ends, common) = c.unified(c.arguments[..2].iter())?;
    if !common.hive.is_integer() {
        return Err(c.wrong(0, "a whole number, a date or a timestamp"));
    }
    let step = c.has(2).then(|| c.to(2, BigInt)).transpose()?;
    build("sequence", ends, step, common, |start, steps| start.checked_add(steps))
})];

/// `sequence(start, stop, INTERVAL amount unit)`
pub fn sequence_of_times(ends: Vec<Typed>, amount: Typed, unit: &str) -> Result<Typed> {
    of_times(&Call::new("sequence", ends), Some(amount.cast(BigInt)?), unit)
}

fn of_times(call: &Call, step: Option<Typed>, unit: &str) -> Result<Typed> {
    let (months, micros) = match unit {
        "year" => (12, 0),
        "month" => (1, 0),
        "week" => (0, 7 * DAY),
        "day" => (0, DAY),
        "hour" => (0, DAY / 24),
        "minute" => (0, 60_000_000),
        _ => (0, 1_000_000),
    };
    let are_dates = *call.hive_type(0) == Date && *call.hive_type(1) == Date && micros % DAY == 0;
    let item = Type::from(if are_dates { Date } else { Timestamp });
    build(
        &format!("sequence_of_{unit}s"),
        call.all(&[Timestamp])?,
        step,
        item,
        move |start, steps| {
            if months == 0 {
                return start.checked_add(steps.checked_mul(micros)?);
            }
            let (start, distance) = (
                DateTime::from_timestamp_micros(start)?,
                Months::new(steps.checked_mul(months)?.unsigned_abs().try_into().ok()?),
            );
            let moved = if steps < 0 {
                start.checked_sub_months(distance)
            } else {
                start.checked_add_months(distance)
            };
            Some(moved?.timestamp_micros())
        },
    )
}

/// Each item is `after(start, n * step)`, so that a short month does not shorten those after it.
fn build(
    name: &str,
    ends: Vec<Typed>,
    step: Option<Typed>,
    item: Type,
    after: impl Fn(i64, i64) -> Option<i64> + Send + Sync + 'static,
) -> Result<Typed> {
    let as_given = Type::from(HiveType::Array(ends[0].of.hive.clone().into())).to_arrow();
    let returns = Type::from(HiveType::Array(item.hive.into()));
    apply(name, ends.into_iter().chain(step), returns.clone(), move |arrays| {
        let (starts, stops) =
            (cast(&arrays[0], &DataType::Int64)?, cast(&arrays[1], &DataType::Int64)?);
        let mut steps = arrays.get(2).map(values::<Int64Type>);
        let (mut rows, mut room) = (Vec::new(), MOST_ITEMS);
        for (start, stop) in izip!(values::<Int64Type>(&starts), values::<Int64Type>(&stops)) {
            let step = steps
                .as_mut()
                .map_or(Some(if start <= stop { 1 } else { -1 }), |steps| steps.next().flatten());
            let (Some(start), Some(stop), Some(step)) = (start, stop, step) else {
                rows.push(None);
                continue;
            };
            if start != stop && stop.cmp(&start) != step.cmp(&0) {
                refuse!("a step of {step} never takes sequence() from its start to its end");
            }
            let items = (0_i64..).map_while(|count| after(start, count.checked_mul(step)?));
            let within =
                items.take_while(|item| (start.min(stop)..=start.max(stop)).contains(item));
            let items: Vec<_> =
                within.take(if start == stop { 1 } else { room + 1 }).map(Some).collect();
            let Some(left) = room.checked_sub(items.len()) else {
                refuse!("sequence() may make at most {MOST_ITEMS} items at once");
            };
            room = left;
            rows.push(Some(items));
        }
        let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(rows));
        Ok(cast(&cast(&lists, &as_given)?, &returns.to_arrow())?)
    })
}
