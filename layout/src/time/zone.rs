//! Time zones as the JVM has them.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, Offset, TimeZone};
use chrono_tz::Tz;

use super::SECONDS_PER_DAY;

/// 1900-01-01 in UTC, where the transitions of `java.util.TimeZone` begin.
pub const START_OF_1900: i64 = -2_208_988_800;
/// The last year for which chrono-tz lists changes to and from summer time.
const LAST_LISTED_YEAR: i32 = 2099;

/// `ZoneId.SHORT_IDS`. A JVM that was started with one writes it into its files.
const SHORT_IDS: &str = "ACT=Australia/Darwin AET=Australia/Sydney \
    AGT=America/Argentina/Buenos_Aires ART=Africa/Cairo AST=America/Anchorage \
    BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare CNT=America/St_Johns \
    CST=America/Chicago CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris EST=-05:00 \
    HST=-10:00 IET=America/Indiana/Indianapolis IST=Asia/Kolkata JST=Asia/Tokyo MIT=Pacific/Apia \
    MST=-07:00 NET=Asia/Yerevan NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix \
    PRT=America/Puerto_Rico PST=America/Los_Angeles SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh";

/// Java has two sets of rules for each zone, which differ before 1900.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZoneRules {
    /// `java.util.TimeZone`: today's standard time. ORC, Hive 2 and Spark 2 use these.
    Legacy,
    /// `java.time`: the local mean time of the zone's city.
    Modern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    /// Seconds east of UTC.
    Fixed(i32),
    Region(Tz),
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    /// The seconds by which its clocks are ahead of UTC at an instant.
    pub fn offset(self, instant: i64, rules: ZoneRules) -> i64 {
        let region = match self {
            Self::Fixed(offset) => return offset.into(),
            Self::Region(region) => region,
        };
        if rules == ZoneRules::Legacy && instant < START_OF_1900 {
            // January and July of 2090: one of them is in winter.
            return listed_offset(region, 3_786_912_000).min(listed_offset(region, 3_802_550_400));
        }
        listed_offset(region, in_listed_year(instant).unwrap_or(instant))
    }

    /// The first instant at which its clocks show a time. `None` if they skip it.
    pub fn instant(self, clock: i64, rules: ZoneRules) -> Option<i64> {
        let offsets = [-SECONDS_PER_DAY, 0, SECONDS_PER_DAY].into_iter();
        let mut instants = offsets.map(|away| clock - self.offset(clock + away, rules));
        instants.find(|&instant| instant + self.offset(instant, rules) == clock)
    }
}

fn listed_offset(region: Tz, instant: i64) -> i64 {
    let at = DateTime::from_timestamp(instant, 0).unwrap_or_default();
    region.offset_from_utc_datetime(&at.naive_utc()).fix().local_minus_utc().into()
}

/// Java repeats a zone's last rule for ever. This is the same time of a listed year whose weekdays
/// fall alike from March on, when those rules act.
fn in_listed_year(instant: i64) -> Option<i64> {
    let year = DateTime::from_timestamp(instant, 0)?.year();
    let march = |year| NaiveDate::from_ymd_opt(year, 3, 1);
    let own = march(year).filter(|_| year > LAST_LISTED_YEAR)?;
    let listed = (0..=LAST_LISTED_YEAR)
        .rev()
        .filter_map(march)
        .find(|day| day.weekday() == own.weekday())?;
    Some(instant - (own - listed).num_seconds())
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let mut pairs = SHORT_IDS.split(' ').filter_map(|pair| pair.split_once('='));
        let id = pairs.find(|(short, _)| *short == name).map_or(name, |(_, id)| id);
        let offset =
            ["Etc/UTC", "GMT", "UTC", "UT", "Z"].iter().find_map(|utc| id.strip_prefix(utc));
        let zone = match offset.unwrap_or(id) {
            "" => Some(Self::UTC),
            offset => {
                offset.parse().ok().map(|fixed: FixedOffset| Self::Fixed(fixed.local_minus_utc()))
            }
        };
        zone.or_else(|| id.parse().ok().map(Self::Region)).ok_or_else(|| {
            format!("{name:?} is not a time zone such as UTC, Asia/Shanghai or +05:30")
        })
    }
}

impl fmt::Display for Zone {
    /// As `ZoneId.of` reads it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Region(region) => f.write_str(region.name()),
            Self::Fixed(offset) => match FixedOffset::east_opt(offset).filter(|_| offset != 0) {
                Some(fixed) => write!(f, "{fixed}"),
                None => f.write_str("UTC"),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ZoneRules::{Legacy, Modern};
    use super::*;

    fn at(time: &str) -> i64 {
        format!("{time}Z").parse::<DateTime<FixedOffset>>().unwrap().timestamp()
    }

    /// The expected values are from `TimeZone.getOffset` and `ZoneRules.getOffset` of Java 17.
    #[test]
    fn offsets_are_javas() {
        let times = [
            "1753-07-01T00:00:00",
            "1899-12-31T23:59:59",
            "1900-01-01T00:00:00",
            "1988-07-01T00:00:00",
            "2100-01-15T00:00:00",
            "2100-03-14T10:00:00",
            "9999-07-01T00:00:00",
        ]
        .map(at);
        let cases = [
            ("Asia/Shanghai", [28800, 28800, 29143, 32400, 28800, 28800, 28800], 29143),
            ("Australia/Sydney", [36000, 36000, 36000, 36000, 39600, 39600, 36000], 36292),
            ("PST", [-28800, -28800, -28800, -25200, -28800, -25200, -25200], -28378),
            ("Europe/Dublin", [0, 0, -1521, 3600, 0, 0, 3600], -1521),
            ("IST", [19800, 19800, 19270, 19800, 19800, 19800, 19800], 21208),
            ("GMT+05:30", [19800; 7], 19800),
            ("EST", [-18000; 7], -18000),
        ];
        for (name, legacy, modern) in cases {
            let zone: Zone = name.parse().unwrap();
            assert_eq!(times.map(|time| zone.offset(time, Legacy)), legacy, "{name}");
            assert_eq!(zone.offset(times[0], Modern), modern, "{name}");
        }
    }

    #[test]
    fn a_skipped_time_has_no_instant_and_a_repeated_one_its_first() {
        let paris: Zone = "Europe/Paris".parse().unwrap();
        assert_eq!(paris.instant(at("2024-03-31T02:30:00"), Modern), None);
        assert_eq!(
            paris.instant(at("2024-10-27T02:30:00"), Modern),
            Some(at("2024-10-27T00:30:00"))
        );
    }
}
