//! Single values, as manifests and schemas hold them: appendix D of the specification.

use serde_json::Value as Json;
use skep_layout::time::{self, Spellings};
use skep_layout::transform::{Subtype, Transform};
use skep_layout::{HiveType, Value};
use skep_storage::format::MappedField;

use crate::Term;

const NANOS_PER_DAY: i128 = 86_400_000_000_000;

/// A bound. It was written in the type that the column had then, which its length tells.
pub(super) fn of_bytes(bytes: &[u8], data_type: &HiveType, subtype: Subtype) -> Option<Value> {
    let short = bytes.try_into().ok().map(i32::from_le_bytes);
    let number = short.map(i64::from).or(bytes.try_into().ok().map(i64::from_le_bytes));
    let stored = match data_type {
        _ if subtype == Subtype::Time => Value::Integer(number?),
        HiveType::Boolean => Value::Boolean(*bytes.first()? != 0),
        HiveType::Float | HiveType::Double if let Some(bits) = short => {
            Value::Float(f32::from_bits(bits as u32))
        }
        HiveType::Double => Value::Double(f64::from_bits(number? as u64)),
        HiveType::Timestamp if let Some(days) = short => Value::Date(days),
        HiveType::Int | HiveType::BigInt | HiveType::Date | HiveType::Timestamp => {
            Value::Integer(number?)
        }
        _ => Value::Binary(bytes.to_vec()),
    };
    as_type(stored, data_type, subtype)
}

/// A partition value, from what Avro made of it.
pub(super) fn of_partition(stored: Value, term: &Term) -> Option<Value> {
    match term.transform {
        Transform::Identity | Transform::Truncate(_) => {
            as_type(stored, &term.data_type, term.subtype)
        }
        // Version 1 may keep the values of a field that was since made void.
        Transform::Void => Some(Value::Null),
        _ => as_type(stored, &HiveType::Int, Subtype::Plain),
    }
}

fn as_type(stored: Value, data_type: &HiveType, subtype: Subtype) -> Option<Value> {
    Some(match (stored, data_type) {
        (Value::Null, _) => Value::Null,
        (Value::Integer(micros), _) if subtype == Subtype::Time => {
            Value::String(Subtype::time_text(micros))
        }
        (Value::Binary(bytes), _) if subtype == Subtype::Uuid => {
            Value::String(Subtype::uuid_text(bytes[..].try_into().ok()?))
        }
        (Value::Binary(bytes), HiveType::String) => Value::String(String::from_utf8(bytes).ok()?),
        (Value::Binary(bytes), &HiveType::Decimal { scale, .. })
            if (1..=16).contains(&bytes.len()) =>
        {
            let unscaled = bytes.iter().fold(i128::from(bytes[0] as i8 >> 7), |number, byte| {
                number << 8 | i128::from(*byte)
            });
            Value::Decimal { unscaled, scale }
        }
        (Value::Integer(number), HiveType::Int) => {
            Value::Integer(i32::try_from(number).ok()?.into())
        }
        (Value::Integer(days), HiveType::Date) => Value::Date(days.try_into().ok()?),
        (Value::Integer(ticks), HiveType::Timestamp) => {
            Value::Timestamp(i128::from(ticks) * if subtype == Subtype::Nanos { 1 } else { 1000 })
        }
        (Value::Date(days), HiveType::Int) => Value::Integer(days.into()),
        (Value::Date(days), HiveType::Timestamp) => {
            Value::Timestamp(i128::from(days) * NANOS_PER_DAY)
        }
        (Value::Float(number), HiveType::Double) => Value::Double(number.into()),
        (same @ Value::Boolean(_), HiveType::Boolean)
        | (same @ Value::Integer(_), HiveType::BigInt)
        | (same @ Value::Float(_), HiveType::Float)
        | (same @ Value::Double(_), HiveType::Double)
        | (same @ Value::Decimal { .. }, HiveType::Decimal { .. })
        | (same @ Value::String(_), HiveType::String)
        | (same @ Value::Binary(_), HiveType::Binary)
        | (same @ Value::Date(_), HiveType::Date)
        | (same @ Value::Timestamp(_), HiveType::Timestamp) => same,
        _ => return None,
    })
}

/// A default.
pub(super) fn of_json(json: &Json, field: &MappedField) -> Option<Value> {
    let text = json.as_str().map_or_else(|| json.to_string(), str::to_owned);
    match &field.data_type {
        _ if field.subtype == Subtype::Time => {
            Some(Value::String(Subtype::time_text(Subtype::parse_time(&text)?)))
        }
        _ if field.subtype == Subtype::Uuid => Some(Value::String(text.to_lowercase())),
        HiveType::Binary => (0..text.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok())
            .collect::<Option<_>>()
            .map(Value::Binary),
        HiveType::Timestamp => Some(time::parse(&text, Spellings::Cast).ok()?.moment.value()),
        nested if nested.is_nested() => None,
        other => Value::parse(other, &text).ok(),
    }
}
