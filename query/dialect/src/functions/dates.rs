//! Functions on dates and timestamps. The session's time zone is always UTC.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{
    ArrayRef, Date32Array, Float64Array, Int32Array, Int64Array, IntervalMonthDayNanoArray,
    StringArray, TimestampMicrosecondArray,
};
use arrow::compute::kernels::numeric::add;
use arrow::compute::{DatePart, date_part};
use arrow::datatypes::{
    Date32Type, Int32Type, Int64Type, IntervalMonthDayNano, TimestampMicrosecondType,
};
use chrono::{
    DateTime, Datelike, Days, Months, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeZone,
    Timelike, Weekday,
};
use skep_layout::HiveType::{BigInt, Date, Double, Int, String as Text, Timestamp};
use skep_layout::time::{self, DatePattern, Moment, Spellings};

use super::kernel::{apply, collect, texts, values};
use super::{Call, Function, Typed};
use crate::{Error, Result};

const USUAL_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

pub(super) const FUNCTIONS: &[Function] = &[
    (&["to_date", "date"], 1..=1, |c| c.to(0, Date)),
    (&["year"], 1..=1, |c| part(c.name, c.to(0, Date)?, DatePart::Year)),
    (&["quarter"], 1..=1, |c| part(c.name, c.to(0, Date)?, DatePart::Quarter)),
    (&["month"], 1..=1, |c| part(c.name, c.to(0, Date)?, DatePart::Month)),
    (&["weekofyear"], 1..=1, |c| part(c.name, c.to(0, Date)?, DatePart::WeekISO)),
    (&["day", "dayofmonth"], 1..=1, |c| part(c.name, c.to(0, Date)?, DatePart::Day)),
    (&["dayofweek"], 1..=1, |c| {
        let from_zero = part(c.name, c.to(0, Date)?, DatePart::DayOfWeekSunday0)?;
        super::arithmetic(super::Arithmetic::Add, from_zero, Typed::int(1))
    }),
    (&["hour"], 1..=1, |c| part(c.name, clock(c)?, DatePart::Hour)),
    (&["minute"], 1..=1, |c| part(c.name, clock(c)?, DatePart::Minute)),
    (&["second"], 1..=1, |c| part(c.name, clock(c)?, DatePart::Second)),
    (&["date_add"], 2..=2, |c| {
        moved(c, |day, days| NaiveDate::from_epoch_days(day.to_epoch_days().checked_add(days)?))
    }),
    (&["date_sub"], 2..=2, |c| {
        moved(c, |day, days| NaiveDate::from_epoch_days(day.to_epoch_days().checked_sub(days)?))
    }),
    (&["add_months"], 2..=2, |c| moved(c, add_months)?.cast(Text)),
    (&["last_day"], 1..=1, |c| moved(c, |day, _| last_day(day))?.cast(Text)),
    (&["next_day"], 2..=2, |c| by_word(c, next_day)),
    (&["date_trunc"], 2..=2, date_trunc),
    (&["to_timestamp"], 1..=2, |c| {
        if !c.has(1) || c.arguments[0].of.is_time() {
            // Unlike a CAST, it takes a whole number as seconds.
            return if c.hive_type(0).is_integer() { c.to(0, Double)? } else { c.get(0) }
                .cast(Timestamp);
        }
        let pattern = pattern(c)?;
        apply(c.name, c.all(&[Text])?, Timestamp, move |arrays| {
            collect::<TimestampMicrosecondArray, _>(
                texts(&arrays[0])
                    .map(|text| Some(pattern.parse_whole(text?)?.and_utc().timestamp_micros())),
            )
        })
    }),
    (&["datediff"], 2..=2, |c| {
        apply(c.name, c.all(&[Date])?, Int, |arrays| {
            let pairs = values::<Date32Type>(&arrays[0]).zip(values::<Date32Type>(&arrays[1]));
            collect::<Int32Array, _>(pairs.map(|(end, start)| end?.checked_sub(start?)))
        })
    }),
    (&["months_between"], 2..=2, |c| {
        apply(c.name, c.all(&[Timestamp])?, Double, |arrays| {
            let pairs = times(&arrays[0]).zip(times(&arrays[1]));
            collect::<Float64Array, _>(pairs.map(|(end, start)| Some(months_between(end?, start?))))
        })
    }),
    (&["date_format"], 2..=2, |c| {
        let pattern = DatePattern::new(&c.constant_text(1)?).map_err(Error::Invalid)?;
        apply(c.name, c.all(&[Timestamp, Text])?, Text, move |arrays| {
            collect::<StringArray, _>(times(&arrays[0]).map(|time| Some(pattern.format(time?))))
        })
    }),
    (&["from_unixtime"], 1..=2, |c| {
        let pattern = pattern(c)?;
        apply(c.name, c.all(&[BigInt, Text])?, Text, move |arrays| {
            let times = values::<Int64Type>(&arrays[0])
                .map(|seconds| DateTime::from_timestamp(seconds?, 0));
            collect::<StringArray, _>(times.map(|time| Some(pattern.format(time?.naive_utc()))))
        })
    }),
    (&["unix_timestamp", "to_unix_timestamp"], 1..=2, unix_timestamp),
    (&["from_utc_timestamp", "to_utc_timestamp"], 2..=2, change_zone),
];

/// `time + INTERVAL amount unit`. As in Hive, only years and months leave a date a date.
pub fn add_interval(time: Typed, amount: Typed, unit: &str) -> Result<Typed> {
    const SECOND: i64 = 1_000_000_000;
    let (months, days, nanos) = match unit {
        "year" => (12, 0, 0),
        "month" => (1, 0, 0),
        "week" => (0, 7, 0),
        "day" => (0, 1, 0),
        "hour" => (0, 0, 3600 * SECOND),
        "minute" => (0, 0, 60 * SECOND),
        _ => (0, 0, SECOND),
    };
    let call = Call::new("interval", vec![time, amount]);
    let stays = *call.hive_type(0) == Timestamp || (*call.hive_type(0) == Date && months > 0);
    let time = if stays { call.get(0) } else { call.to(0, Timestamp)? };
    let returns = time.of.clone();
    apply(&format!("plus_{unit}s"), [time, call.to(1, Int)?], returns, move |arrays| {
        let intervals = values::<Int32Type>(&arrays[1]).map(|amount| {
            let amount = amount?;
            let nanos = nanos.checked_mul(amount.into())?;
            Some(IntervalMonthDayNano::new(
                amount.checked_mul(months)?,
                amount.checked_mul(days)?,
                nanos,
            ))
        });
        Ok(add(&arrays[0], &intervals.collect::<IntervalMonthDayNanoArray>())?)
    })
}

fn dates(array: &ArrayRef) -> impl Iterator<Item = Option<NaiveDate>> {
    values::<Date32Type>(array).map(|days| NaiveDate::from_epoch_days(days?))
}

fn times(array: &ArrayRef) -> impl Iterator<Item = Option<NaiveDateTime>> {
    values::<TimestampMicrosecondType>(array)
        .map(|micros| Some(DateTime::from_timestamp_micros(micros?)?.naive_utc()))
}

fn part(name: &str, time: Typed, part: DatePart) -> Result<Typed> {
    apply(name, [time], Int, move |arrays| Ok(date_part(&arrays[0], part)?))
}

/// The first argument as a timestamp. Text may be a time of day alone, but not a date alone.
fn clock(call: &Call) -> Result<Typed> {
    if !call.hive_type(0).is_text() {
        return call.to(0, Timestamp);
    }
    apply("time_of_day", [call.text(0)?], Timestamp, |arrays| {
        collect::<TimestampMicrosecondArray, _>(texts(&arrays[0]).map(|text| {
            if let Some(moment) = written_time(text?) {
                return moment.ticks(1_000_000);
            }
            let time: NaiveTime = text?.trim().rsplit([' ', 'T']).next()?.parse().ok()?;
            Some(i64::from(time.num_seconds_from_midnight()) * 1_000_000)
        }))
    })
}

/// A date from a date and a count.
fn moved(call: &Call, function: fn(NaiveDate, i32) -> Option<NaiveDate>) -> Result<Typed> {
    apply(call.name, [call.to(0, Date)?, call.int_or(1, 0)?], Date, move |arrays| {
        let pairs = dates(&arrays[0]).zip(values::<Int32Type>(&arrays[1]));
        collect::<Date32Array, _>(
            pairs.map(|(day, count)| Some(function(day?, count?)?.to_epoch_days())),
        )
    })
}

/// A date from a date and a word. Hive gives it as a string.
fn by_word(call: &Call, function: fn(NaiveDate, &str) -> Option<NaiveDate>) -> Result<Typed> {
    apply(call.name, call.all(&[Date, Text])?, Text, move |arrays| {
        let pairs = dates(&arrays[0]).zip(texts(&arrays[1]));
        collect::<StringArray, _>(
            pairs.map(|(day, word)| Some(function(day?, &word?.to_uppercase())?.to_string())),
        )
    })
}

/// `trunc` of a date.
pub(super) fn truncate(call: &Call) -> Result<Typed> {
    by_word(call, first_day)
}

/// Gives a timestamp, as in Spark. A unit that it does not know gives NULL.
fn date_trunc(call: &Call) -> Result<Typed> {
    let start = |time: NaiveDateTime, unit: &str| {
        let step = match unit {
            "MICROSECOND" => 1,
            "MILLISECOND" => 1_000,
            "SECOND" => 1_000_000,
            "MINUTE" => 60_000_000,
            "HOUR" => 3_600_000_000,
            "DAY" | "DD" => 86_400_000_000,
            _ => {
                let day = if unit == "WEEK" {
                    time.date().week(Weekday::Mon).checked_first_day()
                } else {
                    first_day(time.date(), unit)
                };
                return Some(NaiveDateTime::from(day?).and_utc().timestamp_micros());
            }
        };
        Some(time.and_utc().timestamp_micros().div_euclid(step) * step)
    };
    apply(call.name, call.all(&[Text, Timestamp])?, Timestamp, move |arrays| {
        let rows = texts(&arrays[0]).zip(times(&arrays[1]));
        collect::<TimestampMicrosecondArray, _>(
            rows.map(|(unit, time)| start(time?, &unit?.to_ascii_uppercase())),
        )
    })
}

/// Text with a date and a time of day, as a `CAST` reads it.
fn written_time(text: &str) -> Option<Moment> {
    let written = time::parse(text.trim(), Spellings::Cast).ok()?;
    written.has_time.then_some(written.moment)
}

fn last_day(day: NaiveDate) -> Option<NaiveDate> {
    day.with_day(day.num_days_in_month().into())
}

/// The last day of a month goes to the last day of the other.
fn add_months(day: NaiveDate, months: i32) -> Option<NaiveDate> {
    let distance = Months::new(months.unsigned_abs());
    let moved = if months < 0 {
        day.checked_sub_months(distance)
    } else {
        day.checked_add_months(distance)
    };
    if last_day(day) == Some(day) { last_day(moved?) } else { moved }
}

fn first_day(day: NaiveDate, unit: &str) -> Option<NaiveDate> {
    let month = match unit {
        "MONTH" | "MON" | "MM" => day.month(),
        "QUARTER" | "Q" => day.month0() / 3 * 3 + 1,
        "YEAR" | "YYYY" | "YY" => 1,
        _ => return None,
    };
    NaiveDate::from_ymd_opt(day.year(), month, 1)
}

fn next_day(day: NaiveDate, name: &str) -> Option<NaiveDate> {
    let position = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
        .iter()
        .position(|start| name.starts_with(start))?;
    let wanted = Weekday::try_from(position as u8).ok()?;
    day.checked_add_days(Days::new((wanted.days_since(day.weekday().succ()) + 1).into()))
}

fn months_between(end: NaiveDateTime, start: NaiveDateTime) -> f64 {
    let months =
        f64::from((end.year() - start.year()) * 12 + end.month() as i32 - start.month() as i32);
    let is_last = |time: NaiveDateTime| last_day(time.date()) == Some(time.date());
    if end.day() == start.day() || (is_last(end) && is_last(start)) {
        return months;
    }
    let days = |time: NaiveDateTime| {
        f64::from(time.day()) + f64::from(time.num_seconds_from_midnight()) / 86_400.0
    };
    ((months + (days(end) - days(start)) / 31.0) * 1e8).round() / 1e8
}

fn pattern(call: &Call) -> Result<DatePattern> {
    DatePattern::new(&if call.has(1) { call.constant_text(1)? } else { USUAL_PATTERN.to_owned() })
        .map_err(Error::Invalid)
}

fn unix_timestamp(call: &Call) -> Result<Typed> {
    if call.arguments[0].of.is_time() {
        return call.to(0, Timestamp)?.cast(BigInt);
    }
    let (pattern, is_usual) = (pattern(call)?, !call.has(1));
    let seconds = move |text: &str| match is_usual.then(|| written_time(text)).flatten() {
        Some(moment) => Some(moment.seconds),
        None => Some(pattern.parse(text)?.and_utc().timestamp()),
    };
    apply("unix_timestamp", call.all(&[Text])?, BigInt, move |arrays| {
        collect::<Int64Array, _>(texts(&arrays[0]).map(|text| seconds(text?)))
    })
}

fn change_zone(call: &Call) -> Result<Typed> {
    let name = call.constant_text(1)?;
    let offset = name.strip_prefix("GMT").or(name.strip_prefix("UTC"));
    let offset = offset.and_then(|offset| offset.split_at_checked(1)).map(|(sign, time)| {
        let (hours, minutes) = time.split_once(':').unwrap_or((time, "00"));
        format!("{sign}{hours:0>2}:{minutes}")
    });
    let by_short_id =
        || name.parse::<time::Zone>().ok().filter(|_| !name.is_empty())?.to_string().parse().ok();
    let zone: Tz =
        offset.as_ref().unwrap_or(&name).parse().ok().or_else(by_short_id).ok_or_else(|| {
            Error::Invalid(format!(
                "{name:?} is no time zone; write one such as 'Asia/Shanghai' or 'GMT+8'"
            ))
        })?;
    let to_local = call.name == "from_utc_timestamp";
    apply(call.name, [call.get(0).cast(Timestamp)?, call.get(1)], Timestamp, move |arrays| {
        let shifted = times(&arrays[0]).map(|time| match (time?, to_local) {
            (utc, true) => utc.checked_add_offset(zone.offset_from_utc_datetime(&utc).fix()),
            (local, false) => {
                // A time that the clocks skipped keeps the offset from before the change.
                let before =
                    || Some(zone.offset_from_utc_datetime(&local.checked_sub_days(Days::new(1))?));
                local.checked_sub_offset(
                    zone.offset_from_local_datetime(&local).latest().or_else(before)?.fix(),
                )
            }
        });
        let micros = shifted.map(|time| Some(time?.and_utc().timestamp_micros()));
        Ok(Arc::new(micros.collect::<TimestampMicrosecondArray>()))
    })
}
