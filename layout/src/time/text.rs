//! The one reader of dates and times in text. [`Spellings`] says how much of it a caller accepts.

use chrono::{Month, NaiveDate};

use super::Moment;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spellings {
    /// In a partition's name or a text table: `2024-3-25`, and then perhaps `14:30:00.5`.
    Stored,
    /// In a `CAST`: also a zone. Digits finer than a nanosecond are dropped.
    Cast,
    /// In a file as people save it: also names of months, other orders and marks, AM and PM.
    Saved(Days),
}

impl Spellings {
    pub const SAVED: Self = Self::Saved(Days::Any(None));
}

/// Which dates of a saved file are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Days {
    /// Those that start with the year, or name the month.
    Unmistakable,
    /// Also `20240325`, and `25/03/2024` in the given order or in the only one that fits.
    Any(Option<DayOrder>),
}

/// How to read `03/04/2024`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DayOrder {
    DayFirst,
    MonthFirst,
}

impl DayOrder {
    /// The order of a date such as `25/03/2024`, which only one order can read.
    pub fn proven_by(text: &str) -> Option<Self> {
        let reads = |order| parse(text.trim(), Spellings::Saved(Days::Any(Some(order)))).is_ok();
        match (reads(Self::DayFirst), reads(Self::MonthFirst)) {
            (true, false) => Some(Self::DayFirst),
            (false, true) => Some(Self::MonthFirst),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WrittenTime {
    pub moment: Moment,
    /// Whether it has a time of day, even midnight.
    pub has_time: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeFlaw {
    Malformed,
    /// Day and month could be either way round.
    Ambiguous,
    /// It is finer than a nanosecond.
    DigitsLost,
}

#[inline]
pub fn parse(text: &str, spellings: Spellings) -> Result<WrittenTime, TimeFlaw> {
    let mut cursor = Cursor(text.as_bytes());
    let date = match (cursor.iso_date(), spellings) {
        (Some(date), _) => Ok(date),
        (None, Spellings::Saved(days)) => cursor.other_date(days),
        (None, _) => cursor.hive_date().ok_or(TimeFlaw::Malformed),
    };
    match date {
        Ok(date) => cursor.time_on(date, spellings),
        // Text that only starts like a date is not an ambiguous one.
        Err(flaw) => cursor.time_on(NaiveDate::MIN, spellings).and(Err(flaw)),
    }
}

/// The date with which the text starts, as Hive writes one, and what follows it.
pub fn hive_date(text: &str) -> Option<(NaiveDate, &str)> {
    let mut cursor = Cursor(text.as_bytes());
    let date = cursor.hive_date()?;
    Some((date, &text[text.len() - cursor.0.len()..]))
}

/// For a date that was read in another way, and the text after it.
pub fn time_on(date: NaiveDate, rest: &str, spellings: Spellings) -> Result<WrittenTime, TimeFlaw> {
    Cursor(rest.as_bytes()).time_on(date, spellings)
}

/// `2024-03-25` as days since 1970.
#[inline]
pub fn iso_days(date: &[u8; 10]) -> Option<i32> {
    Some(Cursor(date).iso_date()?.to_epoch_days())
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

    fn other_date(&mut self, days: Days) -> Result<NaiveDate, TimeFlaw> {
        use Part::*;
        if self.0.iter().take_while(|byte| byte.is_ascii_digit()).count() == 8 {
            let all = value(self.take_while(u8::is_ascii_digit));
            let found = date(all / 10_000, all / 100 % 100, all % 100);
            // `01021103` is more likely some other number than a day in the year 102.
            let plausible = all >= 15_000_000 && days != Days::Unmistakable;
            return found.filter(|_| plausible).ok_or(TimeFlaw::Malformed);
        }
        let found = match self.parts().ok_or(TimeFlaw::Malformed)? {
            [Year(y), Small(m) | MonthName(m), Small(d)]
            | [Small(d), MonthName(m), Year(y)]
            | [MonthName(m), Small(d), Year(y)] => date(y, m, d),
            [Small(a), Small(b), Year(y)] => {
                let Days::Any(order) = days else { return Err(TimeFlaw::Malformed) };
                match (order, date(y, b, a), date(y, a, b)) {
                    (Some(DayOrder::DayFirst), day_first, _) => day_first,
                    (Some(DayOrder::MonthFirst), _, month_first) => month_first,
                    (None, Some(_), Some(_)) if a != b => return Err(TimeFlaw::Ambiguous),
                    (None, day_first, month_first) => day_first.or(month_first),
                }
            }
            _ => None,
        };
        found.ok_or(TimeFlaw::Malformed)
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

    /// `2024-3-25`, as `java.sql.Date.valueOf` reads it.
    fn hive_date(&mut self) -> Option<NaiveDate> {
        let year = Some(self.take_while(u8::is_ascii_digit)).filter(|year| year.len() == 4)?;
        date(value(year), self.field_after("-")?, self.field_after("-")?)
    }

    /// One digit or two.
    fn field_after(&mut self, mark: &str) -> Option<u32> {
        let digits = self.eat(mark).then(|| self.take_while(u8::is_ascii_digit))?;
        (1..=2).contains(&digits.len()).then(|| value(digits))
    }

    /// Reads all that is left: nothing, or a time of day with its zone.
    #[inline]
    fn time_on(&mut self, date: NaiveDate, spellings: Spellings) -> Result<WrittenTime, TimeFlaw> {
        let midnight = Moment::from_days(date.to_epoch_days());
        if self.0.is_empty() {
            return Ok(WrittenTime { moment: midnight, has_time: false });
        }
        let is_saved = matches!(spellings, Spellings::Saved(_));
        let clock = self.clock().or_else(|| self.hive_clock().filter(|_| !is_saved));
        let (mut hour, rest) = clock.ok_or(TimeFlaw::Malformed)?;
        let (mut nanos, mut offset) = (0, 0);
        if self.eat(".") || (is_saved && self.eat(",")) {
            nanos = self.fraction(spellings)?;
        }
        if is_saved && !self.0.is_empty() {
            hour = self.hour_of_day(hour).ok_or(TimeFlaw::Malformed)?;
        }
        if !self.0.is_empty() {
            self.eat(" ");
            offset = self
                .zone()
                .filter(|_| spellings != Spellings::Stored)
                .ok_or(TimeFlaw::Malformed)?;
        }
        let seconds = midnight.seconds + i64::from(hour * 3600 + rest) - offset;
        Ok(WrittenTime { moment: Moment { seconds, nanos }, has_time: true })
    }

    /// `1:2:3`, which `java.sql.Timestamp.valueOf` reads too.
    #[cold]
    fn hive_clock(&mut self) -> Option<(u32, u32)> {
        let hour = self.field_after(if self.0.starts_with(b" ") { " " } else { "T" })?;
        let minute = self.field_after(":")?;
        let second = if self.0.starts_with(b":") { self.field_after(":")? } else { 0 };
        (minute < 60 && second < 60 && hour < 24).then_some((hour, minute * 60 + second))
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
            [b'.' | b',' | b':', ..] => return None,
            _ => (second, rest),
        };
        let is_valid = hour < 24 && minute < 60 && second < 60;
        is_valid.then(|| self.0 = rest).map(|()| (hour, minute * 60 + second))
    }

    fn fraction(&mut self, spellings: Spellings) -> Result<u32, TimeFlaw> {
        let digits = self.take_while(u8::is_ascii_digit);
        let (kept, finer) = digits.split_at(digits.len().min(9));
        if digits.is_empty() && !matches!(spellings, Spellings::Saved(_)) {
            return Err(TimeFlaw::Malformed);
        }
        if spellings != Spellings::Cast && finer.iter().any(|&digit| digit != b'0') {
            return Err(TimeFlaw::DigitsLost);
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
