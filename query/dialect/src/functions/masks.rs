//! The `mask` family, after Hive's `MaskTransformer`. A type that it does not know gives NULL.

use std::ops::Range;

use arrow::array::{Date32Array, Int64Array, StringArray};
use arrow::datatypes::{Date32Type, Int64Type};
use chrono::{Datelike, Days, NaiveDate};
use skep_layout::HiveType::{BigInt, Date, String as Text};

use super::kernel::{apply, collect, texts, values};
use super::{Call, Function, Typed, bytes};
use crate::Result;

/// As an argument, it leaves that kind of character or that part of a date alone.
const KEEP: i64 = -1;

pub(super) const FUNCTIONS: &[Function] = &[
    (&["mask"], 1..=9, |c| mask(c, |length, _| 0..length)),
    (&["mask_first_n"], 1..=10, |c| mask(c, |_, count| 0..count)),
    (&["mask_last_n"], 1..=10, |c| mask(c, |length, count| length.saturating_sub(count)..length)),
    (&["mask_show_first_n"], 1..=10, |c| mask(c, |length, count| count..length)),
    (&["mask_show_last_n"], 1..=10, |c| mask(c, |length, count| 0..length.saturating_sub(count))),
    (&["mask_hash"], 1..=1, |c| match c.hive_type(0).is_text() {
        true => bytes::md5(c),
        false => Typed::null().cast(c.get(0).of),
    }),
];

/// `hidden` gives the positions to mask, from the length of a value and the call's count.
fn mask(call: &Call, hidden: fn(usize, usize) -> Range<usize>) -> Result<Typed> {
    let number = |at: usize, usual: i64| match call.arguments.get(at).filter(|given| !given.of.void)
    {
        Some(given) => Call::new(call.name, vec![given.clone().cast(BigInt)?]).constant_integer(0),
        None => Ok(usual),
    };
    let character = |at: usize, usual: i64| -> Result<_> {
        let code = match call.arguments.get(at).and_then(Typed::constant_text) {
            Some(text) => text.chars().next().map_or(usual, |first| u32::from(first).into()),
            None => number(at, usual)?,
        };
        Ok(u32::try_from(code).ok().and_then(char::from_u32))
    };
    let (first, count) =
        if call.name == "mask" { (1, 0) } else { (2, number(1, 4)?.max(0) as usize) };
    let (value, of) = (call.get(0), call.get(0).of);
    let with_options =
        |value: Typed| [value].into_iter().chain(call.arguments[1..].iter().cloned());
    let masked = if of.hive.is_text() {
        let (upper, lower) = (character(first, b'X'.into())?, character(first + 1, b'x'.into())?);
        let (digit, other) = (character(first + 2, b'n'.into())?, character(first + 3, KEEP)?);
        let replace = move |c: char| match () {
            () if c.is_uppercase() => upper,
            () if c.is_lowercase() => lower,
            () if c.is_numeric() => digit,
            () => other,
        };
        apply(call.name, with_options(call.text(0)?), Text, move |arrays| {
            collect::<StringArray, _>(
                texts(&arrays[0])
                    .map(|text| Some(within(text?, hidden(text?.chars().count(), count), replace))),
            )
        })
    } else if of.hive.is_integer() {
        let digit = u32::try_from(number(first + 4, 1)?)
            .ok()
            .and_then(|digit| char::from_digit(digit, 10))
            .or(Some('1'));
        apply(call.name, with_options(value.cast(BigInt)?), BigInt, move |arrays| {
            collect::<Int64Array, _>(values::<Int64Type>(&arrays[0]).map(|number| {
                let digits = number?.unsigned_abs().to_string();
                let masked: u64 =
                    within(&digits, hidden(digits.len(), count), |_| digit).parse().ok()?;
                Some(masked.cast_signed().wrapping_mul(number?.signum()))
            }))
        })
    } else if of.hive == Date {
        let or_usual = |given: i64, valid: Range<i64>| {
            if given == KEEP || valid.contains(&given) { given } else { valid.start }
        };
        let (day, month, year) = (
            or_usual(number(first + 5, 1)?, 1..32),
            or_usual(number(first + 6, 0)?, 0..12),
            number(first + 7, 0)?,
        );
        // As in `java.util.Date`: years count from 1900, months from 0, and days roll over.
        let one = move |date: NaiveDate| {
            let year = if year == KEEP {
                date.year()
            } else {
                i32::try_from(year).ok()?.checked_add(1900)?
            };
            let month = if month == KEEP { date.month() } else { month as u32 + 1 };
            let days = if day == KEEP { date.day0().into() } else { day as u64 - 1 };
            Some(
                NaiveDate::from_ymd_opt(year, month, 1)?
                    .checked_add_days(Days::new(days))?
                    .to_epoch_days(),
            )
        };
        apply(call.name, with_options(value), Date, move |arrays| {
            collect::<Date32Array, _>(
                values::<Date32Type>(&arrays[0])
                    .map(|days| one(NaiveDate::from_epoch_days(days?)?)),
            )
        })
    } else {
        Ok(Typed::null())
    };
    masked?.cast(of)
}

fn within(text: &str, positions: Range<usize>, replace: impl Fn(char) -> Option<char>) -> String {
    text.chars()
        .enumerate()
        .map(|(at, c)| replace(c).filter(|_| positions.contains(&at)).unwrap_or(c))
        .collect()
}
