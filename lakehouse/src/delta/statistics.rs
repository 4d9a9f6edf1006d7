//! The `stats` of an `add` action, as no more than the protocol lets a reader conclude from them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use skep_layout::time::{self, Spellings};
use skep_layout::{HiveType, Value};
use skep_storage::format::MappedField;

use crate::{Claims, ColumnClaims};

/// Some writers pass a decimal through a double, which keeps this many digits.
const EXACT_DIGITS: usize = 15;

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct Statistics<'a> {
    num_records: Option<i64>,
    tight_bounds: Option<bool>,
    #[serde(borrow)]
    min_values: Option<BTreeMap<String, &'a RawValue>>,
    max_values: Option<BTreeMap<String, &'a RawValue>>,
    null_count: Option<BTreeMap<String, &'a RawValue>>,
}

pub(super) fn claims(json: &str, fields: &[MappedField], has_deletes: bool) -> Claims {
    let stated: Statistics = serde_json::from_str(json).unwrap_or_default();
    let is_wide = stated.tight_bounds == Some(false);
    // Beside a deletion vector, tight bounds are those of the live rows, and say nothing of the stored ones.
    let fields =
        fields.iter().filter(|field| !field.data_type.is_nested() && (is_wide || !has_deletes));
    let column = |field: &MappedField| {
        let [lower, upper, nulls] = [&stated.min_values, &stated.max_values, &stated.null_count]
            .map(|values| Some(values.as_ref()?.get(field.aliases.first()?)?.get()));
        let claims = ColumnClaims {
            nulls: nulls.filter(|_| !is_wide).and_then(|count| count.parse().ok()),
            lower: lower.and_then(|json| bound(json, &field.data_type)),
            upper: upper.and_then(|json| bound(json, &field.data_type)).map(widened),
            ..ColumnClaims::default()
        };
        (claims != ColumnClaims::default())
            .then(|| ColumnClaims { column: field.name.clone(), ..claims })
    };
    Claims {
        rows: stated.num_records,
        columns: fields.filter_map(column).collect(),
        ..Claims::default()
    }
}

fn bound(json: &str, data_type: &HiveType) -> Option<Value> {
    let text = serde_json::from_str::<String>(json).unwrap_or_else(|_| json.to_owned());
    match data_type {
        _ if json == "null" => None,
        HiveType::Binary => None,
        HiveType::Timestamp => Some(time::parse(&text, Spellings::Cast).ok()?.moment.value()),
        HiveType::Decimal { precision, .. }
            if usize::from(*precision) > EXACT_DIGITS && text.len() > EXACT_DIGITS =>
        {
            None
        }
        other => Value::parse(other, &text).ok(),
    }
}

/// A maximum may be cut to milliseconds, or to the start of a text, which Spark then ends with a high character.
fn widened(maximum: Value) -> Value {
    match maximum {
        Value::Timestamp(nanos) => Value::Timestamp(nanos + 999_999),
        Value::String(text) => {
            Value::String(format!("{}{}", text.trim_end_matches(['\x7f', '\u{fffd}']), char::MAX))
        }
        other => other,
    }
}
