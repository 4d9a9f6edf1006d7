//! Columns whose cells are spelled as databases export them, converted straight from their bytes.
//!
//! This only saves time. At the first cell that is not a plain value it gives up, and
//! [`crate::convert::Converter`] does the column and names what is wrong.

use std::sync::Arc;

use arrow::array::{ArrayRef, PrimitiveArray, StringArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use skep_layout::time::iso_days;
use skep_layout::{HiveType, TimestampUnit};

use super::grid::{Grid, Span};
use crate::convert::{DecimalMark, Digits, Spelling, exact_micros};

const ZEROS: u64 = u64::from_ne_bytes([b'0'; 8]);
/// Short text is copied in one move of this many bytes, and the excess is overwritten.
const WIDE_COPY: usize = 32;

pub(super) fn convert(
    grid: &Grid,
    column: usize,
    to: &HiveType,
    unit: TimestampUnit,
    spelling: &Spelling,
) -> Option<ArrayRef> {
    let cells = Cells { grid, text: grid.text.chunk.as_bytes(), spans: &grid.columns[column] };
    let mark = spelling.decimal_mark;
    let has_iso_dates = spelling.date_format.is_none();
    Some(match *to {
        HiveType::String if !spelling.has_hex => Arc::new(cells.strings()?),
        HiveType::Int => {
            Arc::new(cells.values::<Int32Type>(|span| cells.integer(span, mark)?.try_into().ok())?)
        }
        HiveType::BigInt => Arc::new(cells.values::<Int64Type>(|span| cells.integer(span, mark))?),
        HiveType::Decimal { precision, scale } => {
            let limit = 10_u128.pow(precision.into());
            let parse = |span| {
                cells.decimal(span, scale, mark).filter(|value| value.unsigned_abs() < limit)
            };
            Arc::new(cells.values::<Decimal128Type>(parse)?.with_data_type(to.to_arrow(unit)))
        }
        HiveType::Date if has_iso_dates => {
            let mut days = Days::default();
            Arc::new(
                cells
                    .values::<Date32Type>(|span| days.of(cells.bytes(span)?.try_into().ok()?))?,
            )
        }
        HiveType::Timestamp if has_iso_dates && unit == TimestampUnit::Micros => {
            let mut days = Days::default();
            Arc::new(cells.values::<TimestampMicrosecondType>(|span| {
                let exact = cells.bytes(span).and_then(|cell| whole_seconds(cell, &mut days));
                let other = || exact_micros(spelling.time(grid.text.get(span)).ok()?.moment).ok();
                exact.map(|seconds| seconds * 1_000_000).or_else(other)
            })?)
        }
        _ => return None,
    })
}

struct Cells<'a> {
    grid: &'a Grid<'a>,
    text: &'a [u8],
    spans: &'a [Span],
}

impl Cells<'_> {
    /// `None` for a cell that had escapes.
    #[inline(always)]
    fn bytes(&self, span: Span) -> Option<&[u8]> {
        self.text.get(span.range())
    }

    #[inline(always)]
    fn is_null(&self, span: Span, as_text: bool) -> bool {
        (span.range().is_empty() || !self.grid.nulls.is_empty())
            && self.grid.value(span, as_text).is_none()
    }

    #[inline(always)]
    fn values<T: ArrowPrimitiveType>(
        &self,
        mut parse: impl FnMut(Span) -> Option<T::Native>,
    ) -> Option<PrimitiveArray<T>> {
        let (mut values, mut nulls) = (vec![T::Native::default(); self.spans.len()], Vec::new());
        for (row, (value, &span)) in values.iter_mut().zip(self.spans).enumerate() {
            match self.is_null(span, false) {
                true => nulls.push(row),
                false => *value = parse(span)?,
            }
        }
        Some(PrimitiveArray::new(values.into(), self.null_buffer(&nulls)))
    }

    fn strings(&self) -> Option<StringArray> {
        let total: usize = self.spans.iter().map(|span| span.range().len()).sum();
        let (mut bytes, mut offsets) = (vec![0; total + WIDE_COPY], vec![0; self.spans.len() + 1]);
        let (mut end, mut nulls) = (0, Vec::new());
        for (row, (offset, &span)) in offsets[1..].iter_mut().zip(self.spans).enumerate() {
            let range = span.range();
            if self.is_null(span, true) {
                nulls.push(row);
            } else {
                match self.text.get(range.start..range.start + WIDE_COPY) {
                    Some(wide) if range.len() <= WIDE_COPY => {
                        bytes[end..end + WIDE_COPY].copy_from_slice(wide)
                    }
                    _ => bytes[end..end + range.len()]
                        .copy_from_slice(self.grid.text.get(span).as_bytes()),
                }
                end += range.len();
            }
            *offset = end as i32;
        }
        bytes.truncate(end);
        StringArray::try_new(
            OffsetBuffer::new(offsets.into()),
            bytes.into(),
            self.null_buffer(&nulls),
        )
        .ok()
    }

    fn null_buffer(&self, nulls: &[usize]) -> Option<NullBuffer> {
        (!nulls.is_empty()).then(|| {
            let mut valid = vec![true; self.spans.len()];
            nulls.iter().for_each(|&row| valid[row] = false);
            valid.into()
        })
    }

    #[inline(always)]
    fn integer(&self, span: Span, mark: DecimalMark) -> Option<i64> {
        let range = span.range();
        match self.signed(range.start, range.end) {
            Some((sign, magnitude)) => Some(sign * magnitude),
            None => self.any_number(span, mark)?.integer().ok(),
        }
    }

    #[inline(always)]
    fn decimal(&self, span: Span, scale: u8, mark: DecimalMark) -> Option<i128> {
        let (range, places) = (span.range(), usize::from(scale));
        let with_every_place = || {
            let point = range.end.checked_sub(places + 1).filter(|&point| point > range.start)?;
            if self.text.get(point) != Some(&b'.')
                || mark == DecimalMark::Comma
                || !(1..=8).contains(&places)
            {
                return None;
            }
            let ((sign, whole), fraction) =
                (self.signed(range.start, point)?, self.digits(range.end, places)?);
            let unscaled =
                i128::from(whole) * i128::from(10_i64.pow(scale.into())) + i128::from(fraction);
            Some(if sign < 0 { -unscaled } else { unscaled })
        };
        with_every_place().or_else(|| self.any_number(span, mark)?.unscaled(scale).ok())
    }

    #[inline(never)]
    fn any_number(&self, span: Span, mark: DecimalMark) -> Option<Digits> {
        Digits::parse(self.grid.text.get(span), mark).ok()
    }

    /// The sign and the value of 1 to 16 digits.
    #[inline(always)]
    fn signed(&self, start: usize, end: usize) -> Option<(i64, i64)> {
        let is_negative = *self.text.get(start)? == b'-';
        let length = (end - start)
            .checked_sub(is_negative.into())
            .filter(|length| (1..=16).contains(length))?;
        let low = self.digits(end, length.min(8))?;
        let high = self.digits(end.checked_sub(8)?, length.saturating_sub(8))?;
        Some((if is_negative { -1 } else { 1 }, high * 100_000_000 + low))
    }

    /// The value of the 0 to 8 digits before `end`, read as one word with no branch on their count.
    #[inline(always)]
    fn digits(&self, end: usize, count: usize) -> Option<i64> {
        let word = u64::from_le_bytes(*self.text.get(..end)?.last_chunk()?);
        let wanted = !u64::MAX.unbounded_shr(8 * count as u32);
        let digits = all_digits((word ^ ZEROS) & wanted)?;
        let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        Some((fours.wrapping_mul(10_000) + (fours >> 32)) as u32 as i64)
    }
}

/// The word, if each of its bytes is below 10.
#[inline(always)]
fn all_digits(word: u64) -> Option<u64> {
    ((word | word.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0 == 0).then_some(word)
}

/// `2024-03-25 08:30:00` as seconds since 1970.
#[inline(always)]
fn whole_seconds(cell: &[u8], days: &mut Days) -> Option<i64> {
    let (date, [b' ' | b'T', clock @ ..]) = cell.split_first_chunk()? else { return None };
    let clock = u64::from_le_bytes(clock.try_into().ok()?) ^ u64::from_le_bytes(*b"00:00:00");
    let [a, b, 0, c, d, 0, e, f] = all_digits(clock)?.to_le_bytes().map(i64::from) else {
        return None;
    };
    let (hour, minute, second) = (a * 10 + b, c * 10 + d, e * 10 + f);
    let midnight = i64::from(days.of(date)?) * 86_400;
    (hour < 24 && minute < 60 && second < 60)
        .then_some(midnight + hour * 3600 + minute * 60 + second)
}

/// The latest date, as neighbouring rows often share it.
#[derive(Default)]
struct Days(Option<([u8; 10], i32)>);

impl Days {
    #[inline(always)]
    fn of(&mut self, date: &[u8; 10]) -> Option<i32> {
        match self.0 {
            Some((latest, days)) if latest == *date => Some(days),
            _ => Some(self.0.insert((*date, iso_days(date)?)).1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::convert::Converter;
    use crate::grid::CellText;

    fn spoiled(random: &mut fastrand::Rng, text: String) -> String {
        let mut bytes = text.into_bytes();
        match random.u8(..12) {
            0 => bytes.clear(),
            1 => bytes.truncate(random.usize(..bytes.len())),
            2 => bytes.insert(random.usize(..=bytes.len()), *random.choice(b"-+. 0,e").unwrap()),
            3 => {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(1..128);
            }
            _ => {}
        }
        String::from_utf8(bytes).unwrap()
    }

    fn cell(random: &mut fastrand::Rng, of: &HiveType) -> String {
        let whole = random.i64(..) >> random.u32(..64);
        let date = format!("202{}-{:02}-{:02}", random.u8(..5), random.u8(1..14), random.u8(1..32));
        let text = match of {
            HiveType::Decimal { .. } => format!("{whole}.{:02}", random.u8(..100)),
            HiveType::Date => date,
            HiveType::Timestamp => {
                format!(
                    "{date} {:02}:{:02}:{:02}",
                    random.u8(..25),
                    random.u8(..61),
                    random.u8(..61)
                )
            }
            _ => whole.to_string().repeat(if of.is_text() { random.usize(1..4) } else { 1 }),
        };
        spoiled(random, text)
    }

    #[test]
    fn whatever_it_converts_the_converter_converts_alike() {
        use HiveType::*;
        let (mut random, unit) = (fastrand::Rng::with_seed(3), TimestampUnit::Micros);
        let decimals = [2, 3].map(|scale| Decimal { precision: 14, scale });
        for to in [String, Int, BigInt, Date, Timestamp].iter().chain(&decimals) {
            let mut converted = 0;
            for _ in 0..3000 {
                let (mut text, mut spans) = ("9".repeat(random.usize(..20)), Vec::new());
                for _ in 0..2 {
                    let start = text.len();
                    text += &cell(&mut random, to);
                    spans.push(Span::new(start, text.len()));
                }
                text += &"7".repeat(random.usize(..40));
                let nulls = Vec::from_iter(random.bool().then(|| "0".to_owned()));
                let grid = Grid {
                    text: CellText::new(&text, Some(b'"')),
                    columns: vec![spans],
                    nulls: &nulls,
                };
                let decimal_mark =
                    random.choice([DecimalMark::Unstated, DecimalMark::Comma]).unwrap();
                let spelling = Spelling { decimal_mark, ..Spelling::default() };
                let Some(quick) = convert(&grid, 0, to, unit, &spelling) else { continue };
                let mut converter = Converter::new(unit, &spelling);
                let plain = converter.texts(grid.column(0, to.is_text()), to);
                assert_eq!((&quick, &converter.faults[..]), (&plain, &[][..]), "{text:?}");
                converted += 1;
            }
            assert!(converted > 200, "{to}: {converted}");
        }
    }
}
