//! Dates and timestamps from text, by `--date-format` or else in any spelling that is clear.

use std::str::FromStr;
use std::sync::Arc;

use chrono::format::{Item, Numeric, Parsed, StrftimeItems, parse_and_remainder};
use serde::{Deserialize, Serialize};
use skep_layout::time::{
    self, DatePattern, Days, Moment, NANOS_PER_SECOND, SECONDS_PER_DAY, Spellings, TimeFlaw,
    WrittenTime,
};

use super::{Flaw, Spelling};

/// A pattern for dates, in strftime's letters (`%d/%m/%Y`) or Hive's (`dd/MM/yyyy`).
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct DateFormat {
    written: Arc<str>,
    items: Arc<[Item<'static>]>,
    /// `%Q`: milliseconds since 1970.
    is_millis: bool,
}

/// A count of seconds for the year 5138, and of milliseconds for 1973.
const LEAST_MILLIS: u64 = 100_000_000_000;

impl FromStr for DateFormat {
    type Err = String;

    fn from_str(pattern: &str) -> Result<Self, String> {
        if pattern == "%Q" {
            return Ok(Self { written: pattern.into(), items: Arc::default(), is_millis: true });
        }
        let strftime = if pattern.contains('%') {
            pattern.to_owned()
        } else {
            DatePattern::as_people_mean_it(pattern).to_strftime()
        };
        // chrono passes over a zone's name, so `10:00 EST` would be stored as ten in UTC.
        if strftime.contains("%Z") && !strftime.contains('z') {
            return Err("%Z gives no offset; write %z, or UTC if that is the zone".to_owned());
        }
        let format = StrftimeItems::new(&strftime).parse_to_owned().map(|items| DateFormat {
            written: pattern.into(),
            items: items.into(),
            is_millis: false,
        });
        format.ok().filter(DateFormat::names_a_day).ok_or_else(|| {
            format!(
                "{pattern:?} is not a pattern with a year, a month and a day, such as '%d/%m/%Y'"
            )
        })
    }
}

impl DateFormat {
    pub(crate) fn fits(&self, text: &str) -> bool {
        self.read(text).is_some()
    }

    /// Whether it would read a count of milliseconds, or of anything finer, as seconds.
    fn takes_for_seconds(&self, text: &str) -> bool {
        matches!(*self.items, [Item::Numeric(Numeric::Timestamp, _), ..])
            && text.split('.').next().is_some_and(|whole| {
                whole.parse::<i128>().is_ok_and(|count| count.unsigned_abs() >= LEAST_MILLIS.into())
            })
    }

    fn names_a_day(&self) -> bool {
        use std::fmt::Write;
        let (sample, mut text) = (chrono::DateTime::UNIX_EPOCH, String::new());
        write!(text, "{}", sample.format_with_items(self.items.iter())).is_ok()
            && self.read(&text).is_some()
    }

    /// A time may follow a pattern that has only a date, so one pattern serves both types.
    fn read(&self, text: &str) -> Option<WrittenTime> {
        if self.is_millis {
            return Some(WrittenTime {
                moment: Moment::from_ticks(text.parse().ok()?, 1000),
                has_time: true,
            });
        }
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text, self.items.iter()).ok()?;
        // `%Y` would take the 24 of `03/04/24` for the year 24.
        if parsed.year().is_some_and(|year| year < 1000) {
            return None;
        }
        if parsed.hour_mod_12().is_none() && parsed.timestamp().is_none() {
            return time::time_on(parsed.to_naive_date().ok()?, rest, Spellings::SAVED).ok();
        }
        let offset = parsed.offset().unwrap_or(0);
        let local = parsed.to_naive_datetime_with_offset(offset).ok()?.and_utc();
        let (seconds, nanos) =
            (local.timestamp() - i64::from(offset), local.timestamp_subsec_nanos());
        let written = WrittenTime { moment: Moment { seconds, nanos }, has_time: true };
        (rest.is_empty() && i64::from(nanos) < NANOS_PER_SECOND).then_some(written)
    }
}

impl Spelling {
    #[inline]
    pub fn time(&self, text: &str) -> Result<WrittenTime, Flaw> {
        let text = text.trim();
        let days = match &self.date_format {
            None => Days::Any(self.day_order),
            Some(format) if format.takes_for_seconds(text) => return Err(Flaw::Milliseconds),
            Some(format) => match format.read(text) {
                Some(written) => return Ok(written),
                None => Days::Unmistakable,
            },
        };
        time::parse(text, Spellings::Saved(days)).map_err(|flaw| match flaw {
            TimeFlaw::Malformed => Flaw::Malformed,
            TimeFlaw::Ambiguous => Flaw::AmbiguousDate,
            TimeFlaw::DigitsLost => Flaw::DigitsLost,
        })
    }
}

#[inline]
pub(crate) fn exact_days(moment: Moment) -> Result<i32, Flaw> {
    if moment.seconds % SECONDS_PER_DAY != 0 || moment.nanos != 0 {
        return Err(Flaw::TimeOfDay);
    }
    i32::try_from(moment.seconds / SECONDS_PER_DAY).map_err(|_| Flaw::OutOfRange)
}

#[inline]
pub(crate) fn exact_micros(moment: Moment) -> Result<i64, Flaw> {
    if !moment.nanos.is_multiple_of(1000) {
        return Err(Flaw::DigitsLost);
    }
    moment.ticks(1_000_000).ok_or(Flaw::OutOfRange)
}

impl From<DateFormat> for String {
    fn from(format: DateFormat) -> Self {
        format.written.to_string()
    }
}

impl TryFrom<String> for DateFormat {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        pattern.parse()
    }
}
