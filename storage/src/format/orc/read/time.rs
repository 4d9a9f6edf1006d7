//! ORC's dates and timestamps, which depend on their writer's calendar and time zone.

use arrow::array::timezone::Tz;
use chrono::{DateTime, Days, NaiveDate, Offset, TimeZone};
use skep_layout::time::{Moment, NANOS_PER_SECOND, SECONDS_PER_DAY};

use crate::format::fault::{Fault, Outcome};
use crate::format::orc::{EPOCH, is_stored_late};

/// 1582-10-15, in days from 1970.
pub const FIRST_GREGORIAN_DAY: i64 = -141_427;

/// Java counts earlier days in the Julian calendar. This is the day that has the same year, month
/// and number in the Gregorian one, as Hive and Spark read it.
pub fn from_julian(day: i64) -> i64 {
    const JULIAN_MARCH_1_OF_YEAR_0: i64 = -719_470;
    if day >= FIRST_GREGORIAN_DAY {
        return day;
    }
    let days = day - JULIAN_MARCH_1_OF_YEAR_0;
    let year = (4 * days + 3).div_euclid(1461);
    let into_year = days - (1461 * year).div_euclid(4);
    let march = i32::try_from(year).ok().and_then(|year| NaiveDate::from_ymd_opt(year, 3, 1));
    let date = march.and_then(|march| march.checked_add_days(Days::new(into_year as u64)));
    date.map_or(day, |date| date.to_epoch_days().into())
}

/// Turns a stripe's timestamps back into what its writer's clock showed.
pub struct WallClock {
    zone: Option<Tz>,
    epoch: i64,
    julian: bool,
}

impl WallClock {
    pub fn new(zone: Option<&str>, julian: bool) -> Outcome<Self> {
        let zone = match zone {
            None | Some("" | "UTC" | "GMT" | "Etc/UTC") => None,
            Some(name) => {
                let offset = name.strip_prefix("GMT").filter(|offset| offset.contains(':'));
                Some(offset.unwrap_or(name).parse::<Tz>().map_err(|_| {
                    Fault::Damaged(format!("it was written in the unknown time zone {name:?}"))
                })?)
            }
        };
        Ok(Self { epoch: EPOCH - zone.map_or(0, |zone| offset(zone, EPOCH)), zone, julian })
    }

    #[inline]
    pub fn moment(&self, seconds: i64, nanos: i64) -> Outcome<Moment> {
        const SCALES: [i64; 8] =
            [1, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
        const FARTHEST: u64 = i32::MAX as u64 / 2 * SECONDS_PER_DAY as u64;
        let nanos = (nanos >> 3).saturating_mul(SCALES[(nanos & 7) as usize]);
        if nanos.unsigned_abs() >= NANOS_PER_SECOND as u64 || seconds.unsigned_abs() > FARTHEST {
            return Err(Fault::damaged("a timestamp is out of range"));
        }
        let mut seconds = seconds + self.epoch;
        // Arrow's writer gives times before 1970 negative nanoseconds.
        seconds -= i64::from(nanos < 0 || is_stored_late(seconds, nanos));
        seconds += self.zone.map_or(0, |zone| offset(zone, seconds));
        if self.julian && seconds < FIRST_GREGORIAN_DAY * SECONDS_PER_DAY {
            let day = seconds.div_euclid(SECONDS_PER_DAY);
            seconds += (from_julian(day) - day) * SECONDS_PER_DAY;
        }
        Ok(Moment {
            seconds,
            nanos: (if nanos < 0 { nanos + NANOS_PER_SECOND } else { nanos }) as u32,
        })
    }
}

fn offset(zone: Tz, seconds: i64) -> i64 {
    let at = DateTime::from_timestamp(seconds, 0).unwrap_or_default();
    zone.offset_from_utc_datetime(&at.naive_utc()).fix().local_minus_utc().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn julian_days_keep_their_year_month_and_day() {
        let day = |y, m, d| i64::from(NaiveDate::from_ymd_opt(y, m, d).unwrap().to_epoch_days());
        assert_eq!(from_julian(-719_164), day(1, 1, 1));
        assert_eq!(from_julian(FIRST_GREGORIAN_DAY - 1), day(1582, 10, 4));
        assert_eq!(from_julian(FIRST_GREGORIAN_DAY), day(1582, 10, 15));
    }
}
