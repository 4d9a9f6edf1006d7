//! Dates and timestamps: their one form, and their spellings.

mod calendar;
mod pattern;
mod text;
mod zone;

pub use self::calendar::{FIRST_GREGORIAN_DAY, from_julian, to_julian};
pub use self::pattern::DatePattern;
pub use self::text::{
    DayOrder, Days, Spellings, TimeFlaw, WrittenTime, hive_date, iso_days, parse, time_on,
};
pub use self::zone::{START_OF_1900, Zone, ZoneRules};
use crate::Value;

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub const SECONDS_PER_DAY: i64 = 86_400;

/// A reading of a clock, in the proleptic Gregorian calendar. It holds any timestamp of any format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    /// Since 1970, rounded down.
    pub seconds: i64,
    pub nanos: u32,
}

impl Moment {
    #[inline(always)]
    pub fn from_ticks(ticks: i64, per_second: i64) -> Self {
        let nanos = ticks.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second);
        Self { seconds: ticks.div_euclid(per_second), nanos: nanos as u32 }
    }

    #[inline]
    pub fn checked_from_nanos(nanos: i128) -> Option<Self> {
        // Dividing 128 bits is slow, and needed only outside the years 1677 to 2262.
        if let Ok(nanos) = i64::try_from(nanos) {
            return Some(Self::from_ticks(nanos, NANOS_PER_SECOND));
        }
        Some(Self {
            seconds: nanos.div_euclid(NANOS_PER_SECOND.into()).try_into().ok()?,
            nanos: nanos.rem_euclid(NANOS_PER_SECOND.into()) as u32,
        })
    }

    pub fn from_days(days: i32) -> Self {
        Self { seconds: i64::from(days) * SECONDS_PER_DAY, nanos: 0 }
    }

    #[inline]
    pub fn as_nanos(self) -> i128 {
        i128::from(self.seconds) * i128::from(NANOS_PER_SECOND) + i128::from(self.nanos)
    }

    /// Finer digits are dropped.
    #[inline(always)]
    pub fn ticks(self, per_second: i64) -> Option<i64> {
        let fraction = i64::from(self.nanos) / (NANOS_PER_SECOND / per_second);
        i64::try_from(i128::from(self.seconds) * i128::from(per_second) + i128::from(fraction)).ok()
    }

    pub fn value(self) -> Value {
        Value::Timestamp(self.as_nanos())
    }
}
