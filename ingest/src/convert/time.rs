//! Dates and timestamps from text, in every spelling that can be read only one way.

use std::str::FromStr;
use std::sync::Arc;

use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Month, NaiveDate};

use super::{Flaw, Spelling};

const DAY: i64 = 86_400;
const NANOS: i64 = 1_000_000_000;

/// How to read `03/04/2024`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DayOrder {
    DayFirst,
    MonthFirst,
}

impl DayOrder {
    /// The order of a date such as `25/03/2024`, which only one order can read.
    pub fn proven_by(text: &str) -> Option<Self> {
        let reads = |order| {
            Moment::parse(text, &Spelling { day_order: Some(order), ..Spelling::default() }).is_ok()
        };
        match (reads(Self::DayFirst), reads(Self::MonthFirst)) {
            (true, false) => Some(Self::DayFirst),
            (false, true) => Some(Self::MonthFirst),
            _ => None,
        }
    }
}

/// A pattern for dates, in strftime's letters (`%d/%m/%Y`) or Hive's (`dd/MM/yyyy`).
#[derive(Debug, Clone)]
pub struct DateFormat(Arc<[Item<'static>]>);

impl FromStr for DateFormat {
    type Err = String;

    fn from_str(pattern: &str) -> Result<Self, String> {
        let strftime =
            if pattern.contains('%') { pattern.to_owned() } else { to_strftime(pattern) };
        // chrono passes over a zone's name, so `10:00 EST` would be stored as ten in UTC.
        if strftime.contains("%Z") && !strftime.contains('z') {
            return Err("%Z gives no offset; write %z, or UTC if that is the zone".to_owned());
        }
        let format =
            StrftimeItems::new(&strftime).parse_to_owned().map(|items| DateFormat(items.into()));
        format.ok().filter(DateFormat::names_a_day).ok_or_else(|| {
            format!(
                "{pattern:?} is not a pattern with a year, a month and a day, such as '%d/%m/%Y'"
            )
        })
    }
}

fn to_strftime(pattern: &str) -> String {
    #[rustfmt::skip]
    const LETTERS: [(&str, &str); 21] = [
        ("yyyy", "%Y"), ("YYYY", "%Y"), ("yy", "%y"), ("YY", "%y"), ("MMMM", "%B"), ("MMM", "%b"),
        ("MM", "%m"), ("M", "%m"), ("dd", "%d"), ("DD", "%d"), ("d", "%d"), ("HH", "%H"), ("mm", "%M"),
        ("H", "%H"), ("hh", "%I"), ("h", "%I"), ("a", "%p"),
        ("ss", "%S"), (".SSS", "%.f"), ("XXX", "%:z"), ("'T'", "T"),
    ];
    // With no hour in the pattern, `mm` can only mean the month.
    let pattern =
        if pattern.contains(['H', 'h']) { pattern.to_owned() } else { pattern.replace("mm", "MM") };
    // With no AM or PM, `hh` can only count to 23.
    let pattern = if pattern.contains('a') { pattern } else { pattern.replace('h', "H") };
    let (mut rest, mut strftime) = (pattern.as_str(), String::new());
    while let Some(next) = rest.chars().next() {
        let literal = &rest[..next.len_utf8()];
        let found = LETTERS.into_iter().find(|(letters, _)| rest.starts_with(letters));
        let (letters, code) = found.unwrap_or((literal, literal));
        strftime.push_str(code);
        rest = &rest[letters.len()..];
    }
    strftime
}

impl DateFormat {
    pub(crate) fn fits(&self, text: &str) -> bool {
        self.read(text).is_some()
    }

    fn names_a_day(&self) -> bool {
        use std::fmt::Write;
        let (sample, mut text) = (chrono::DateTime::UNIX_EPOCH, String::new());
        write!(text, "{}", sample.format_with_items(self.0.iter())).is_ok()
            && self.read(&text).is_some()
    }

    /// A time may follow a pattern that has only a date, so one pattern serves both types.
    fn read(&self, text: &str) -> Option<Moment> {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text, self.0.iter()).ok()?;
        // `%Y` would take the 24 of `03/04/24` for the year 24.
        if parsed.year().is_some_and(|year| year < 1000) {
            return None;
        }
        if parsed.hour_mod_12().is_none() && parsed.timestamp().is_none() {
            return Cursor(rest.as_bytes()).time_on(parsed.to_naive_date().ok()?).ok();
        }
        let offset = parsed.offset().unwrap_or(0);
        let local = parsed.to_naive_datetime_with_offset(offset).ok()?.and_utc();
        let (seconds, nanos) =
            (local.timestamp() - i64::from(offset), local.timestamp_subsec_nanos());
        (rest.is_empty() && i64::from(nanos) < NANOS).then_some(Moment {
            seconds,
            nanos,
            has_time: true,
        })
    }
}

/// An instant in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Moment {
    seconds: i64,
    nanos: u32,
    /// Whether it was written with a time of day, even midnight.
    pub has_time: bool,
}

impl Moment {
    #[inline]
    pub fn parse(text: &str, spelling: &Spelling) -> Result<Moment, Flaw> {
        let text = text.trim();
        if let Some(moment) = spelling.date_format.as_ref().and_then(|format| format.read(text)) {
            return Ok(moment);
        }
        let mut cursor = Cursor(text.as_bytes());
        let date = match cursor.iso_date() {
            Some(date) => Ok(date),
            None => cursor.other_date(spelling),
        };
        match date {
            Ok(date) => cursor.time_on(date),
            // Text that only starts like a date is not an ambiguous one.
            Err(flaw) => cursor.time_on(NaiveDate::MIN).and(Err(flaw)),
        }
    }

    /// `2024-03-25` as days since 1970.
    #[inline]
    pub fn iso_days(date: &[u8; 10]) -> Option<i32> {
        Some(Cursor(date).iso_date()?.to_epoch_days())
    }

    /// `count` ticks since 1970, at `per_second` ticks a second.
    #[inline]
    pub fn from_ticks(count: i64, per_second: i64) -> Moment {
        let nanos = count.rem_euclid(per_second) * (NANOS / per_second);
        Moment { seconds: count.div_euclid(per_second), nanos: nanos as u32, has_time: true }
    }

    #[inline]
    pub fn from_nanos(nanos: i128) -> Result<Moment, Flaw> {
        if let Ok(nanos) = i64::try_from(nanos) {
            return Ok(Moment::from_ticks(nanos, NANOS));
        }
        let seconds =
            i64::try_from(nanos.div_euclid(NANOS.into())).map_err(|_| Flaw::OutOfRange)?;
        Ok(Moment { seconds, nanos: nanos.rem_euclid(NANOS.into()) as u32, has_time: true })
    }

    pub fn from_days(days: i32) -> Moment {
        Moment { seconds: i64::from(days) * DAY, nanos: 0, has_time: false }
    }

    #[inline]
    pub fn days(self) -> Result<i32, Flaw> {
        if self.seconds % DAY != 0 || self.nanos != 0 {
            return Err(Flaw::TimeOfDay);
        }
        i32::try_from(self.seconds / DAY).map_err(|_| Flaw::OutOfRange)
    }

    #[inline]
    pub fn micros(self) -> Result<i64, Flaw> {
        if !self.nanos.is_multiple_of(1000) {
            return Err(Flaw::DigitsLost);
        }
        let micros = i128::from(self.seconds) * 1_000_000 + i128::from(self.nanos / 1000);
        i64::try_from(micros).map_err(|_| Flaw::OutOfRange)
    }

    #[inline]
    pub fn nanos(self) -> i128 {
        i128::from(self.seconds) * i128::from(NANOS) + i128::from(self.nanos)
    }
}

/// One of the three parts of a written date.
#[derive(Clone, Copy)]
enum Part {
    Year(u32),
    Small(u32),
    MonthName(u32),
}

/// The text that is still to be read.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    fn iso_date(&mut self) -> Option<NaiveDate> {
        let [a, b, c, d, b'-', e, f, b'-', g, h, rest @ ..] = self.0 else { return None };
        let year = pair(*a, *b)? * 100 + pair(*c, *d)?;
        let date = date(year, pair(*e, *f)?, pair(*g, *h)?)?;
        self.0 = rest;
        Some(date)
    }

    fn other_date(&mut self, spelling: &Spelling) -> Result<NaiveDate, Flaw> {
        use Part::*;
        if self.0.iter().take_while(|byte| byte.is_ascii_digit()).count() == 8 {
            let all = value(self.take_while(u8::is_ascii_digit));
            let found = date(all / 10_000, all / 100 % 100, all % 100);
            // `01021103` is more likely some other number than a day in the year 102.
            let plausible = all >= 15_000_000 && spelling.date_format.is_none();
            return found.filter(|_| plausible).ok_or(Flaw::Malformed);
        }
        let found = match self.parts().ok_or(Flaw::Malformed)? {
            [Year(y), Small(m) | MonthName(m), Small(d)]
            | [Small(d), MonthName(m), Year(y)]
            | [MonthName(m), Small(d), Year(y)] => date(y, m, d),
            [Small(a), Small(b), Year(y)] if spelling.date_format.is_none() => {
                match (spelling.day_order, date(y, b, a), date(y, a, b)) {
                    (Some(DayOrder::DayFirst), day_first, _) => day_first,
                    (Some(DayOrder::MonthFirst), _, month_first) => month_first,
                    (None, Some(_), Some(_)) if a != b => return Err(Flaw::AmbiguousDate),
                    (None, day_first, month_first) => day_first.or(month_first),
                }
            }
            _ => None,
        };
        found.ok_or(Flaw::Malformed)
    }

    fn parts(&mut self) -> Option<[Part; 3]> {
        let is_gap = |byte: &u8| b"-/., ".contains(byte);
        let first = self.part()?;
        let gap = self.take_while(is_gap);
        let second = self.part()?;
        let other_gap = self.take_while(is_gap);
        let named = matches!(first, Part::MonthName(_)) || matches!(second, Part::MonthName(_));
        let regular = gap == other_gap && matches!(gap, b"-" | b"/" | b"." | b". ");
        (named || regular).then_some([first, second, self.part()?])
    }

    fn part(&mut self) -> Option<Part> {
        let digits = self.take_while(u8::is_ascii_digit);
        match digits.len() {
            0 => {
                let name = std::str::from_utf8(self.take_while(u8::is_ascii_alphabetic)).ok()?;
                Some(Part::MonthName(name.parse::<Month>().ok()?.number_from_month()))
            }
            1 | 2 => Some(Part::Small(value(digits))),
            4 => Some(Part::Year(value(digits))),
            _ => None,
        }
    }

    /// Reads all that is left: nothing, or a time of day with its zone.
    #[inline]
    fn time_on(&mut self, date: NaiveDate) -> Result<Moment, Flaw> {
        let midnight = Moment::from_days(date.to_epoch_days());
        if self.0.is_empty() {
            return Ok(midnight);
        }
        let (mut hour, rest) = self.clock().ok_or(Flaw::Malformed)?;
        let (mut nanos, mut offset) = (0, 0);
        if !self.0.is_empty() {
            nanos = self.fraction()?;
            hour = self.hour_of_day(hour).ok_or(Flaw::Malformed)?;
            offset = self.zone().filter(|_| self.0.is_empty()).ok_or(Flaw::Malformed)?;
        }
        let seconds = midnight.seconds + i64::from(hour * 3600 + rest) - offset;
        Ok(Moment { seconds, nanos, has_time: true })
    }

    /// The hour, and the seconds past it.
    #[inline]
    fn clock(&mut self) -> Option<(u32, u32)> {
        let (hour, minute, second, rest) = match self.0 {
            [b' ' | b'T' | b't', a, b, b':', c, d, rest @ ..] => {
                (pair(*a, *b)?, pair(*c, *d)?, 0, rest)
            }
            [b' ', a, b':', c, d, rest @ ..] => (pair(b'0', *a)?, pair(*c, *d)?, 0, rest),
            _ => return None,
        };
        let (second, rest) = match rest {
            [b':', a, b, rest @ ..] => (pair(*a, *b)?, rest),
            [b'.' | b',', ..] => return None,
            _ => (second, rest),
        };
        self.0 = rest;
        (hour < 24 && minute < 60 && second < 60).then_some((hour, minute * 60 + second))
    }

    fn fraction(&mut self) -> Result<u32, Flaw> {
        if !(self.eat(".") || self.eat(",")) {
            return Ok(0);
        }
        let digits = self.take_while(u8::is_ascii_digit);
        let (kept, finer) = digits.split_at(digits.len().min(9));
        if finer.iter().any(|&digit| digit != b'0') {
            return Err(Flaw::DigitsLost);
        }
        Ok(value(kept) * 10u32.pow(9 - kept.len() as u32))
    }

    fn hour_of_day(&mut self, hour: u32) -> Option<u32> {
        self.eat(" ");
        let afternoon = self.eat("pm");
        if !afternoon && !self.eat("am") {
            return Some(hour);
        }
        self.eat(" ");
        (1..=12).contains(&hour).then_some(hour % 12 + if afternoon { 12 } else { 0 })
    }

    /// Seconds east of UTC.
    fn zone(&mut self) -> Option<i64> {
        let _ = self.eat("z") || self.eat("utc") || self.eat("gmt");
        let (sign, hours, minutes) = match std::mem::take(&mut self.0) {
            [] => return Some(0),
            [sign, a, b] => (sign, pair(*a, *b)?, 0),
            [sign, a, b, c, d] | [sign, a, b, b':', c, d] => (sign, pair(*a, *b)?, pair(*c, *d)?),
            _ => return None,
        };
        let offset =
            (hours < 24 && minutes < 60).then_some(i64::from(hours * 3600 + minutes * 60))?;
        match sign {
            b'+' => Some(offset),
            b'-' => Some(-offset),
            _ => None,
        }
    }

    fn eat(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let found = split.filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()));
        found.inspect(|(_, rest)| self.0 = rest).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        self.0 = rest;
        taken
    }
}

#[inline]
fn date(year: u32, month: u32, day: u32) -> Option<NaiveDate> {
    NaiveDate::from_ymd_opt(year as i32, month, day)
}

#[inline]
fn pair(tens: u8, ones: u8) -> Option<u32> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| value(&[tens, ones]))
}

/// The value of at most nine digits.
#[inline]
fn value(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'))
}
