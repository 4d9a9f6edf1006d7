use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{Int32Type, Int64Type};
use skep_layout::HiveType::{self, Array, *};
use skep_layout::TimestampUnit;

use super::{DecimalMark, Digits, Spelling, exact, show};

const MONEY: HiveType = Decimal { precision: 5, scale: 2 };

/// The first value after conversion, or the cause of the refusal.
fn outcome(array: impl arrow::array::Array + 'static, to: &HiveType) -> std::string::String {
    match exact(&(Arc::new(array) as ArrayRef), None, to, TimestampUnit::Micros) {
        Ok(converted) => {
            assert_eq!(*converted.data_type(), to.to_arrow(TimestampUnit::Micros));
            show(&converted, 0)
        }
        Err(bad) => bad.cause,
    }
}

fn read(text: &str, to: &HiveType) -> std::string::String {
    outcome(StringArray::from(vec![text]), to)
}

#[test]
fn text_that_reads_only_one_way_is_accepted() {
    for (text, to, expected) in [
        (" 12 ", Int, "12"),
        ("12.0", Int, "12"),
        ("1.2e3", Int, "1200"),
        ("\u{2212}5", TinyInt, "-5"),
        ("1,234,567", Int, "1234567"),
        ("-9223372036854775808", BigInt, "-9223372036854775808"),
        ("999.990", MONEY, "999.99"),
        ("1,234.5", Double, "1234.5"),
        ("0.1", Float, "0.1"),
        ("TRUE", Boolean, "true"),
        ("2024/03/25", Date, "2024-03-25"),
        ("25.03.2024", Date, "2024-03-25"),
        ("3/25/2024", Date, "2024-03-25"),
        ("March 25, 2024", Date, "2024-03-25"),
        ("25-MAR-2024", Date, "2024-03-25"),
        ("20240325", Date, "2024-03-25"),
        ("2024-03-25T00:00:00Z", Date, "2024-03-25"),
        ("2024-03-25T01:00:00+05:30", Timestamp, "2024-03-24 19:30:00"),
        ("2024-03-25 23:00:00 -0400", Timestamp, "2024-03-26 03:00:00"),
        ("3/25/2024 12:05 AM", Timestamp, "2024-03-25 00:05:00"),
        ("1969-12-31 23:59:59.5", Timestamp, "1969-12-31 23:59:59.5"),
        ("éé  ", Char(2), "éé"),
    ] {
        assert_eq!(read(text, &to), expected, "{text} as {to}");
    }
}

#[test]
fn text_that_would_change_is_refused_with_its_cause() {
    for (text, to, cause) in [
        ("128", TinyInt, "does not fit TINYINT"),
        ("9223372036854775808", BigInt, "does not fit"),
        ("1.5", Int, "would lose digits"),
        ("", Int, "not a valid INT"),
        ("1.2.3", Int, "not a valid INT"),
        ("1.005", MONEY, "would lose digits"),
        ("1000", MONEY, "does not fit"),
        ("1,234", Double, "--decimal-point"),
        ("12,5", Double, "--decimal-comma"),
        ("1e400", Double, "does not fit"),
        ("1e-400", Double, "does not fit"),
        ("9007199254740993", Double, "would lose digits"),
        ("16777217", Float, "would lose digits"),
        ("abc", Varchar(2), "too long"),
        ("03/04/2024", Date, "ambiguous"),
        ("2023-02-29", Date, "not a valid DATE"),
        ("2024-03-25 10:00", Date, "time of day"),
        ("2024-03-25 10:00:00 EST", Timestamp, "not a valid"),
        ("2024-03-25 10:00:00.1234567", Timestamp, "finer"),
    ] {
        assert!(read(text, &to).contains(cause), "{text} as {to}: {}", read(text, &to));
    }
}

#[test]
fn typed_values_convert_only_when_they_survive() {
    assert_eq!(outcome(Int64Array::from(vec![7]), &TinyInt), "7");
    assert_eq!(outcome(Float64Array::from(vec![19.99]), &MONEY), "19.99");
    assert_eq!(outcome(Float64Array::from(vec![0.1]), &Float), "0.1");
    assert_eq!(outcome(Float64Array::from(vec![2f64.powi(60)]), &BigInt), (1i64 << 60).to_string());
    assert_eq!(outcome(Date32Array::from(vec![1]), &Timestamp), "1970-01-02 00:00:00");
    assert!(outcome(UInt64Array::from(vec![u64::MAX]), &BigInt).contains("does not fit"));
    assert!(outcome(Float64Array::from(vec![0.5]), &Int).contains("lose digits"));
    assert!(outcome(Float64Array::from(vec![1.0 / 3.0]), &Float).contains("lose digits"));
    assert!(outcome(TimestampNanosecondArray::from(vec![1]), &Timestamp).contains("finer"));
    assert!(outcome(Date32Array::from(vec![1]), &Int).contains("cannot be stored"));
    assert!(outcome(BinaryArray::from_vec(vec![b"\xff"]), &String).contains("UTF-8"));
}

#[test]
fn exact_timestamps_go_there_and_back() {
    let micros: ArrayRef = Arc::new(TimestampMicrosecondArray::from(vec![
        Some(-1),
        None,
        Some(253_402_300_799_000_000),
    ]));
    let wide = exact(&micros, None, &Timestamp, TimestampUnit::Exact).unwrap();
    assert_eq!(
        &exact(&wide, Some(&Timestamp), &Timestamp, TimestampUnit::Micros).unwrap(),
        &micros
    );
    assert_eq!(
        exact(&wide, Some(&Timestamp), &Timestamp, TimestampUnit::Nanos).unwrap_err().row,
        2
    );
}

#[test]
fn a_bad_item_is_laid_at_its_row_and_hidden_items_are_ignored() {
    let rows = vec![Some(vec![Some(1), Some(2)]), None, Some(vec![Some(3), Some(300)])];
    let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(rows));
    let to = Array(Box::new(TinyInt));
    let bad = exact(&lists, None, &to, TimestampUnit::Micros).unwrap_err();
    assert_eq!((bad.row, bad.value.as_str()), (2, "300"));
    assert_eq!(
        show(&exact(&lists.slice(0, 2), None, &to, TimestampUnit::Micros).unwrap(), 0),
        "[1,2]"
    );
}

#[test]
fn nested_values_are_read_from_json() {
    let point = Struct(vec![("x".into(), Int), ("tags".into(), Array(Box::new(String)))]);
    assert_eq!(read(r#"{"tags": ["a", null], "X": 1}"#, &point), r#"{"x":1,"tags":["a",null]}"#);
    assert!(read(r#"{"y": 1}"#, &point).contains("no room"));
    let counts = Map(Box::new(Int), Box::new(MONEY));
    assert_eq!(read(r#"{"1": 2.25}"#, &counts), "{1:2.25}");
    assert!(read(r#"{"one": 2}"#, &counts).contains("not a valid INT"));
    assert!(read(r#"{"1": 2, "1": 3}"#, &counts).contains("twice"));
    assert_eq!(read(r#"{"Öl": 1}"#, &Struct(vec![("öl".into(), Int)])), r#"{"öl":1}"#);
}

#[test]
fn dictionaries_are_unpacked() {
    let dictionary: DictionaryArray<Int32Type> = vec!["5", "5"].into_iter().collect();
    assert_eq!(outcome(dictionary, &Int), "5");
}

#[test]
fn a_date_format_settles_the_order_for_dates_and_timestamps() {
    for pattern in ["%d/%m/%Y", "dd/MM/yyyy", "DD/MM/YYYY"] {
        let spelling =
            Spelling { date_format: Some(pattern.parse().unwrap()), ..Spelling::default() };
        let parse = |text| spelling.time(text);
        assert_eq!(parse("03/04/2024"), parse("2024-04-03"));
        assert_eq!(parse("03/04/2024 10:30").unwrap(), parse("2024-04-03 10:30:00").unwrap());
        assert!(parse("03/25/2024").is_err() && parse("03/04/24").is_err());
    }
    assert!("%H".parse::<super::DateFormat>().is_err());
}

#[test]
fn the_short_way_to_a_number_agrees_with_the_long_way() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..20_000 {
        let length = random.usize(0..20);
        let text: std::string::String =
            (0..length).map(|_| char::from(*random.choice(b"00123456789.-").unwrap())).collect();
        let short = Digits::parse(&text, DecimalMark::Point).and_then(|digits| digits.unscaled(4));
        assert_eq!(
            short,
            Digits::parse_plain(&text).and_then(|digits| digits.unscaled(4)),
            "{text}"
        );
    }
}

#[test]
fn an_exponent_is_no_group_of_thousands() {
    let read = |text, mark| Digits::parse(text, mark).and_then(Digits::integer::<i64>);
    assert!(read("1.5e3", DecimalMark::Comma).is_err());
    assert!(read("1,5e3", DecimalMark::Point).is_err());
    assert_eq!(read("1,5e3", DecimalMark::Comma), Ok(1500));
}

#[test]
fn a_date_format_reads_hours_and_ignores_no_zone() {
    for (pattern, text) in [
        ("dd/MM/yyyy hh:mm a", "03/04/2024 01:30 PM"),
        ("dd/MM/yyyy hh:mm", "03/04/2024 13:30"),
        ("%d/%m/%Y %H:%M %z %Z", "03/04/2024 15:30 +0200 CEST"),
    ] {
        let spelling =
            Spelling { date_format: Some(pattern.parse().unwrap()), ..Spelling::default() };
        let expected = Spelling::default().time("2024-04-03 13:30:00").unwrap();
        assert_eq!(spelling.time(text), Ok(expected), "{pattern}");
    }
    assert!("%Y-%m-%d %H:%M %Z".parse::<super::DateFormat>().is_err());
}
