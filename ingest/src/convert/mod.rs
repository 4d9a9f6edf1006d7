//! The one cast that data takes on its way into a table. It changes a value's type, never the value.

mod hex;
mod json;
mod nested;
mod number;
mod scalar;
#[cfg(test)]
mod tests;
mod text;
mod time;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use skep_layout::time::DayOrder;
use skep_layout::{HiveType, TimestampUnit};

pub(crate) use json::{JsonObject, json_text};
pub use number::DecimalMark;
pub(crate) use number::{Digits, plain_number, survives_as_float};
pub(crate) use text::Texts;
pub use time::DateFormat;
pub(crate) use time::{exact_days, exact_micros};

/// A value that the wanted type cannot hold.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{value:?} {cause}")]
pub struct BadValue {
    /// Its position in the array, from 0.
    pub row: usize,
    /// The value as text, cut short if it is long.
    pub value: String,
    /// Continues a sentence that starts with the value: "does not fit TINYINT".
    pub cause: String,
}

/// Converts `array` to the in-memory form of `to`, or names the first value that would change.
///
/// `from` is only needed to tell [`TimestampUnit::Exact`] timestamps from decimals.
pub fn exact(
    array: &ArrayRef,
    from: Option<&HiveType>,
    to: &HiveType,
    unit: TimestampUnit,
) -> Result<ArrayRef, BadValue> {
    let (converted, faults) = each(array, from, to, unit);
    faults.into_iter().min_by_key(|fault| fault.row).map_or(Ok(converted), Err)
}

/// As [`exact`], but with NULL in place of each value that would change, and a list of those.
pub fn each(
    array: &ArrayRef,
    from: Option<&HiveType>,
    to: &HiveType,
    unit: TimestampUnit,
) -> (ArrayRef, Vec<BadValue>) {
    let spelling = Spelling::default();
    let mut converter = Converter::new(unit, &spelling);
    (converter.array(array, from, to), converter.faults)
}

/// How numbers and dates are written, where the text alone may not say.
#[derive(Debug, Clone, Default)]
pub(crate) struct Spelling {
    pub decimal_mark: DecimalMark,
    pub date_format: Option<DateFormat>,
    pub day_order: Option<DayOrder>,
    /// The text is from a file of rejected rows, where bytes may be in marked hex.
    pub has_hex: bool,
}

/// Why a value does not fit a type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flaw {
    Malformed,
    OutOfRange,
    DigitsLost,
    TooLong,
    TimeOfDay,
    NotUtf8,
    NullMapKey,
    AmbiguousComma,
    DecimalComma,
    AmbiguousDate,
    Milliseconds,
}

impl Flaw {
    pub(crate) fn explain(self, to: &HiveType) -> String {
        use HiveType::*;
        let name = to.to_string().to_uppercase();
        match (self, to) {
            (Flaw::Malformed, Date | Timestamp) => {
                format!("is not a valid {name}; if it is spelled another way, give --date-format")
            }
            (Flaw::Malformed, Array(_) | Map(..) | Struct(_)) => format!("is not JSON for {to}"),
            (Flaw::Malformed, _) => format!("is not a valid {name}"),
            (Flaw::OutOfRange, Timestamp) => {
                "is outside the range of the table's timestamp unit ('ns' spans 1677 to 2262)"
                    .into()
            }
            (Flaw::OutOfRange, _) => format!("does not fit {name}; use a wider type"),
            (Flaw::DigitsLost, Timestamp) => "has digits finer than the table's timestamp unit; \
                the table property 'skep.timestamp.unit'='ns' keeps nanoseconds"
                .into(),
            (Flaw::DigitsLost, _) => {
                format!("would lose digits as {name}; round it or use a wider type")
            }
            (Flaw::TooLong, _) => format!("is too long for {name}; use a wider type"),
            (Flaw::TimeOfDay, _) => {
                "has a time of day, which DATE would lose; use TIMESTAMP".into()
            }
            (Flaw::Milliseconds, _) => {
                "is too large for seconds; if it counts milliseconds, give --date-format %Q".into()
            }
            (Flaw::NotUtf8, _) => "is not UTF-8 text; use BINARY".into(),
            (Flaw::NullMapKey, _) => "cannot be a map key".into(),
            (Flaw::AmbiguousComma, _) => "is ambiguous: give --decimal-comma if the comma marks \
                decimals, or --decimal-point if it groups thousands"
                .into(),
            (Flaw::DecimalComma, _) => "seems to have a decimal comma; give --decimal-comma".into(),
            (Flaw::AmbiguousDate, _) => "is ambiguous: the day or the month may come first; give \
                --date-format, such as '%d/%m/%Y' or '%m/%d/%Y'"
                .into(),
        }
    }
}

/// Converts whole columns, leaving NULL in place of each value that it lists in `faults`.
pub(crate) struct Converter<'a> {
    unit: TimestampUnit,
    spelling: &'a Spelling,
    pub faults: Vec<BadValue>,
}

impl<'a> Converter<'a> {
    pub fn new(unit: TimestampUnit, spelling: &'a Spelling) -> Self {
        Self { unit, spelling, faults: Vec::new() }
    }

    pub fn array(&mut self, array: &ArrayRef, from: Option<&HiveType>, to: &HiveType) -> ArrayRef {
        if self.is_ready(array, from, to) {
            return array.clone();
        }
        if array.logical_null_count() == array.len() {
            return new_null_array(&to.to_arrow(self.unit), array.len());
        }
        if let Some(plain) = plain_type(array.data_type()) {
            let options = arrow::compute::CastOptions { safe: false, ..Default::default() };
            return match arrow::compute::cast_with_options(array, &plain, &options) {
                Ok(array) => self.array(&array, from, to),
                Err(_) => self.refuse_all(array, to),
            };
        }
        let converted = match array.data_type() {
            DataType::Utf8 => Some(self.strings(array, to)),
            DataType::Binary => self.bytes(array.as_binary(), to),
            DataType::List(_) | DataType::Map(..) | DataType::Struct(_) => {
                self.nested(array, from, to)
            }
            _ => self.scalars(array, from, to),
        };
        converted.unwrap_or_else(|| self.refuse_all(array, to))
    }

    /// Whether the Arrow type alone shows that every value fits.
    fn is_ready(&self, array: &ArrayRef, from: Option<&HiveType>, to: &HiveType) -> bool {
        let same_meaning = match to {
            HiveType::Varchar(_) | HiveType::Char(_) => false,
            HiveType::Array(_) | HiveType::Map(..) | HiveType::Struct(_) => false,
            HiveType::Decimal { .. } => from != Some(&HiveType::Timestamp),
            _ => true,
        };
        same_meaning && *array.data_type() == to.to_arrow(self.unit)
    }

    fn strings(&mut self, array: &ArrayRef, to: &HiveType) -> ArrayRef {
        if let (HiveType::Binary, Ok(bytes)) = (to, cast(array, &DataType::Binary)) {
            return bytes;
        }
        self.texts(array.as_string::<i32>().iter(), to)
    }

    fn bytes(&mut self, array: &arrow::array::BinaryArray, to: &HiveType) -> Option<ArrayRef> {
        to.is_text().then(|| {
            let decode = |(row, bytes): (usize, Option<_>)| {
                let bytes = bytes?;
                let text = std::str::from_utf8(bytes).ok();
                if text.is_none() {
                    self.refuse(row, &String::from_utf8_lossy(bytes), Flaw::NotUtf8.explain(to));
                }
                text
            };
            let texts: Vec<_> = array.iter().enumerate().map(decode).collect();
            self.texts(texts.into_iter(), to)
        })
    }

    fn refuse_all(&mut self, array: &ArrayRef, to: &HiveType) -> ArrayRef {
        let found = array.data_type();
        let found = HiveType::from_arrow(found).map_or(found.to_string(), |hive| hive.to_string());
        for row in (0..array.len()).filter(|&row| array.is_valid(row)) {
            self.refuse(
                row,
                &show(array, row),
                format!("is {found}, which cannot be stored as {to}"),
            );
        }
        new_null_array(&to.to_arrow(self.unit), array.len())
    }

    #[cold]
    fn refuse(&mut self, row: usize, value: &str, cause: String) {
        self.faults.push(BadValue { row, value: excerpt(value), cause });
    }
}

/// The everyday Arrow type that holds the same values as a specialised one.
fn plain_type(data_type: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match data_type {
        Dictionary(_, values) => values.as_ref().clone(),
        RunEndEncoded(_, values) => values.data_type().clone(),
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            List(item.clone())
        }
        UInt8 | UInt16 | UInt32 => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 => Float32,
        Decimal32(precision, scale) | Decimal64(precision, scale) => Decimal128(*precision, *scale),
        Decimal256(..) | Time32(_) | Time64(_) => Utf8,
        Date64 => Timestamp(TimeUnit::Millisecond, None),
        _ => return None,
    })
}

/// A value that was read with [`TimestampUnit::Exact`], as text that a load takes back.
pub(crate) fn show_typed(array: &ArrayRef, row: usize, data_type: &HiveType) -> String {
    let (value, spelling) = (array.slice(row, 1), Spelling::default());
    let mut converter = Converter::new(TimestampUnit::Nanos, &spelling);
    let mut plain = converter.array(&value, Some(data_type), data_type);
    if !converter.faults.is_empty() {
        converter = Converter::new(TimestampUnit::Micros, &spelling);
        plain = converter.array(&value, Some(data_type), data_type);
    }
    match converter.faults.pop() {
        Some(_) if *data_type == HiveType::Timestamp => scalar::show_time(array, row),
        Some(_) => show(array, row),
        None => show(&plain, 0),
    }
}

fn show(array: &dyn Array, row: usize) -> String {
    skep_layout::render::cell_with(array, row, hex::spell).unwrap_or_default()
}

/// As much of a value as belongs in a message.
pub(crate) fn excerpt(value: &str) -> String {
    match value.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &value[..end]),
        None => value.to_owned(),
    }
}
