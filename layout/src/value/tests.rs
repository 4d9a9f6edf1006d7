use crate::{HiveType, TimestampUnit, Value};

const MONEY: HiveType = HiveType::Decimal { precision: 5, scale: 2 };

#[test]
fn values_print_as_hive_prints_them_and_survive_arrow_and_json() {
    let cases = [
        (HiveType::Boolean, "TRUE", "true"),
        (HiveType::Int, "01", "1"),
        (HiveType::Float, "0.1", "0.1"),
        (HiveType::Double, "1", "1.0"),
        (HiveType::Double, "1e300", "1.0E300"),
        (HiveType::Double, "0.00012", "1.2E-4"),
        (HiveType::Double, "-Infinity", "-Infinity"),
        (HiveType::Double, "NaN", "NaN"),
        (MONEY, "-.5", "-0.50"),
        (MONEY, "999.990", "999.99"),
        (HiveType::Char(3), "ab    ", "ab"),
        (HiveType::Binary, "00FF", "00ff"),
        (HiveType::Date, "9999-12-31", "9999-12-31"),
        (HiveType::Timestamp, "1969-12-31 23:59:59.50", "1969-12-31 23:59:59.5"),
        (HiveType::Timestamp, "2024-01-01", "2024-01-01 00:00:00"),
    ];
    for (data_type, text, printed) in cases {
        let value = Value::parse(&data_type, text).unwrap();
        assert_eq!(value.to_string(), printed);
        for unit in [TimestampUnit::Micros, TimestampUnit::Nanos, TimestampUnit::Exact] {
            let array = Value::to_array([&Value::Null, &value], &data_type, unit).unwrap();
            assert_eq!(Value::from_array(&array, 0, &data_type).unwrap(), Value::Null);
            assert_eq!(Value::from_array(&array, 1, &data_type).unwrap().to_string(), printed);
        }
        let json = serde_json::to_string(&value).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), value);
    }
}

#[test]
fn text_that_would_be_changed_is_refused() {
    let cases = [
        (HiveType::TinyInt, "128"),
        (HiveType::Int, "1.5"),
        (MONEY, "1.005"),
        (MONEY, "1000"),
        (MONEY, "."),
        (HiveType::Varchar(2), "abc"),
        (HiveType::Date, "24-01-02"),
        (HiveType::Date, "2023-02-29"),
        (HiveType::Timestamp, "2024-01-01 00:00:00.0000000001"),
    ];
    for (data_type, text) in cases {
        assert!(Value::parse(&data_type, text).is_err(), "{text} as {data_type}");
    }
    let fine = Value::Timestamp(1);
    assert!(Value::to_array([&fine], &HiveType::Timestamp, TimestampUnit::Micros).is_err());
}

#[test]
fn values_sort_in_hives_order() {
    let doubles = [f64::NEG_INFINITY, -1.0, -0.0, 0.0, f64::INFINITY, -f64::NAN].map(Value::Double);
    assert!(Value::Null < doubles[0] && doubles.is_sorted_by(|a, b| a < b));
    let decimal = |unscaled, scale| Value::Decimal { unscaled, scale };
    assert!([decimal(-151, 2), decimal(-15, 1), decimal(2, 0)].is_sorted_by(|a, b| a < b));
    assert_eq!(decimal(150, 2), decimal(15, 1));
}
