//! Between what a writer stored and what it meant: its calendar, its time zone, and UUIDs.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Date32Array, StringArray, make_array};
use arrow::datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType};
use skep_layout::Value;
use skep_layout::time::{
    FIRST_GREGORIAN_DAY, Moment, SECONDS_PER_DAY, START_OF_1900, Zone, ZoneRules, from_julian,
    to_julian,
};
use skep_layout::transform::Subtype;

use super::arrays::map_leaves;
use super::fault::{Fault, Outcome};
use super::time::{moments, timestamp_array};

/// What happens to one primitive part of a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conversion {
    JulianDate,
    Timestamp(Reckoning),
    /// Sixteen bytes as the usual text.
    Uuid,
}

/// How a writer turned the reading of a clock into a count of seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reckoning {
    pub zone: Zone,
    pub rules: ZoneRules,
    pub is_julian: bool,
    /// For Spark, to which the value is an instant, the zone in which it is shown. `zone` then
    /// counts only before 1900, as in its `RebaseDateTime`.
    pub shown_in: Option<Zone>,
}

/// One entry for each leaf of a column, depth first. Empty if nothing changes.
#[derive(Clone, Debug, Default)]
pub struct Conversions(Vec<Option<Conversion>>);

impl FromIterator<Option<Conversion>> for Conversions {
    fn from_iter<I: IntoIterator<Item = Option<Conversion>>>(leaves: I) -> Self {
        let leaves: Vec<_> = leaves.into_iter().collect();
        if leaves.iter().any(Option::is_some) { Self(leaves) } else { Self::default() }
    }
}

impl Conversions {
    /// With `strict`, a value is refused that would not be written back as it is.
    pub fn read(&self, array: &ArrayRef, strict: bool) -> Outcome<ArrayRef> {
        self.apply(array, |conversion, leaf| match conversion {
            Conversion::JulianDate => dates(leaf, |stored| {
                let day = from_julian(stored);
                match strict && to_julian(day) != Some(stored) {
                    true => Err(Fault::Refused(format!("the day before {} is only in the Julian calendar; correct it with the engine that wrote it", Value::Date(day as i32)))),
                    false => Ok(day),
                }
            }),
            Conversion::Timestamp(reckoning) => timestamps(leaf, reckoning, |stored| {
                let clock = reckoning.read(stored);
                match strict && reckoning.shown_in.is_some() && reckoning.write(clock) != Some(stored) {
                    true => Err(Fault::Refused(format!("two instants are shown as {}, so a copy could change it; unset 'skep.timestamp.zone' to keep instants in UTC", shown(clock)))),
                    false => Ok(clock),
                }
            }),
            Conversion::Uuid => Ok(uuids(leaf)),
        })
    }

    pub fn write(&self, array: &ArrayRef) -> Outcome<ArrayRef> {
        let skipped = |value, by: &str| {
            Fault::Refused(format!(
                "{value} does not exist in {by} of the table's files; change the value"
            ))
        };
        self.apply(array, |conversion, leaf| match conversion {
            Conversion::JulianDate => dates(leaf, |day| {
                to_julian(day)
                    .ok_or_else(|| skipped(Value::Date(day as i32), "the Julian calendar"))
            }),
            Conversion::Timestamp(reckoning) => timestamps(leaf, reckoning, |clock| {
                reckoning
                    .write(clock)
                    .ok_or_else(|| skipped(shown(clock), "the time zone or calendar"))
            }),
            Conversion::Uuid => Ok(leaf.clone()),
        })
    }

    /// Whether a value compares with the stored ones, and so with statistics, as with those meant.
    pub fn keeps_order_at(&self, value: &Value) -> bool {
        let first_second = i128::from(FIRST_GREGORIAN_DAY * SECONDS_PER_DAY);
        self.0.iter().flatten().all(|conversion| match (conversion, value) {
            (_, Value::Null) => true,
            (Conversion::JulianDate, Value::Date(day)) => i64::from(*day) >= FIRST_GREGORIAN_DAY,
            (Conversion::Timestamp(reckoning), Value::Timestamp(nanos)) => {
                reckoning.is_utc() && nanos / 1_000_000_000 > first_second
            }
            _ => false,
        })
    }

    fn apply(
        &self,
        array: &ArrayRef,
        convert: impl Fn(Conversion, &ArrayRef) -> Outcome<ArrayRef>,
    ) -> Outcome<ArrayRef> {
        if self.0.is_empty() {
            return Ok(array.clone());
        }
        let mut leaves = self.0.iter();
        map_leaves(array, &mut |leaf| match leaves.next() {
            Some(Some(conversion)) => convert(*conversion, leaf),
            _ => Ok(leaf.clone()),
        })
    }
}

impl Reckoning {
    pub fn is_utc(&self) -> bool {
        self.zone == Zone::UTC && self.shown_in.is_none_or(|zone| zone == Zone::UTC)
    }

    fn read(&self, stored: i64) -> i64 {
        let show = |instant: i64, zone: Zone| instant + zone.offset(instant, ZoneRules::Modern);
        if let Some(zone) = self.shown_in.filter(|_| stored >= START_OF_1900) {
            return show(stored, zone);
        }
        let mut clock = stored + self.zone.offset(stored, self.rules);
        if self.is_julian {
            let day = clock.div_euclid(SECONDS_PER_DAY);
            clock += (from_julian(day) - day) * SECONDS_PER_DAY;
        }
        let other = self.shown_in.filter(|zone| *zone != self.zone);
        other
            .and_then(|zone| Some(show(self.zone.instant(clock, ZoneRules::Modern)?, zone)))
            .unwrap_or(clock)
    }

    /// `None` for a time that the zone or the calendar skips.
    fn write(&self, meant: i64) -> Option<i64> {
        let mut clock = meant;
        if let Some(zone) = self.shown_in {
            let instant = zone.instant(meant, ZoneRules::Modern)?;
            if instant >= START_OF_1900 && self.read(instant) == meant {
                return Some(instant);
            }
            clock = instant + self.zone.offset(instant, ZoneRules::Modern);
        }
        if self.is_julian {
            let day = clock.div_euclid(SECONDS_PER_DAY);
            clock += (to_julian(day)? - day) * SECONDS_PER_DAY;
        }
        self.zone.instant(clock, self.rules).filter(|stored| self.read(*stored) == meant)
    }
}

fn shown(seconds: i64) -> Value {
    Moment { seconds, nanos: 0 }.value()
}

fn dates(array: &ArrayRef, convert: impl Fn(i64) -> Outcome<i64>) -> Outcome<ArrayRef> {
    let is_early = |day: &i32| i64::from(*day) < FIRST_GREGORIAN_DAY;
    let days =
        array.as_primitive_opt::<Date32Type>().filter(|days| days.values().iter().any(is_early));
    let Some(days) = days else { return Ok(array.clone()) };
    let days: Date32Array = days.try_unary(|day| convert(day.into()).map(|day| day as i32))?;
    Ok(Arc::new(days))
}

fn timestamps(
    array: &ArrayRef,
    reckoning: Reckoning,
    convert: impl Fn(i64) -> Outcome<i64>,
) -> Outcome<ArrayRef> {
    const FIRST_GREGORIAN_MICRO: i64 = FIRST_GREGORIAN_DAY * SECONDS_PER_DAY * 1_000_000;
    const FARTHEST: u64 = i32::MAX as u64 / 2 * SECONDS_PER_DAY as u64;
    let is_late = match array.data_type() {
        DataType::Timestamp(TimeUnit::Nanosecond, _) => true,
        _ => (array.as_primitive_opt::<TimestampMicrosecondType>())
            .is_some_and(|micros| micros.values().iter().all(|&at| at >= FIRST_GREGORIAN_MICRO)),
    };
    if is_late && reckoning.is_utc() {
        return Ok(array.clone());
    }
    let mut all = moments(array)?;
    for (row, moment) in all.iter_mut().enumerate() {
        match array.is_valid(row) {
            true if moment.seconds.unsigned_abs() > FARTHEST => {
                return Err(Fault::damaged("a timestamp is out of range"));
            }
            true => moment.seconds = convert(moment.seconds)?,
            false => *moment = Moment::default(),
        }
    }
    let converted = timestamp_array(all.iter().copied()).to_data().into_builder();
    Ok(make_array(converted.nulls(array.nulls().cloned()).build()?))
}

fn uuids(array: &ArrayRef) -> ArrayRef {
    let spell = |bytes: &[u8]| bytes.try_into().ok().map(Subtype::uuid_text);
    match array.as_fixed_size_binary_opt().filter(|bytes| bytes.value_length() == 16) {
        Some(bytes) => Arc::new(bytes.iter().map(|bytes| spell(bytes?)).collect::<StringArray>()),
        None => array.clone(),
    }
}
