//! Constants, and the types that Hive gives them.

use datafusion::logical_expr::lit;
use skep_hiveql::ast;
use skep_layout::HiveType;
use skep_layout::numeral::Numeral;

use super::unsupported;
use crate::functions::Typed;
use crate::{Result, refuse};

pub(super) fn literal(value: &ast::Value) -> Result<Typed> {
    match value {
        ast::Value::Null => Ok(Typed::null()),
        ast::Value::Boolean(value) => Ok(Typed::boolean(lit(*value))),
        ast::Value::SingleQuotedString(text) => Ok(Typed::text(text)),
        ast::Value::Number(text, _) => number(text),
        other => unsupported(other),
    }
}

/// A number in the first type that holds it, or in that of its suffix.
fn number(text: &str) -> Result<Typed> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let (is_whole, has_exponent) = (!digits.contains(['.', 'E']), digits.contains('E'));
    let types = match &text[digits.len()..] {
        "Y" if is_whole => vec![HiveType::TinyInt],
        "S" if is_whole => vec![HiveType::SmallInt],
        "L" if is_whole => vec![HiveType::BigInt],
        "BD" => Vec::from_iter(decimal(digits)),
        "D" => vec![HiveType::Double],
        "" if has_exponent => vec![HiveType::Double],
        "" => {
            let whole = [HiveType::Int, HiveType::BigInt].into_iter().filter(|_| is_whole);
            whole.chain(decimal(digits)).chain([HiveType::Double]).collect()
        }
        _ => Vec::new(),
    };
    for data_type in types {
        if let Some(value) = parsed(digits, data_type)? {
            return Ok(value);
        }
    }
    refuse!("{text} does not fit the type that its suffix names")
}

/// `DATE '…'` or `TIMESTAMP '…'`, which unlike a `CAST` must be right.
pub(super) fn time(text: &str, data_type: HiveType) -> Result<Typed> {
    match parsed(text, data_type.clone())? {
        Some(value) => Ok(value),
        None => {
            refuse!("'{text}' is no {data_type}; write it as 2024-03-25 or 2024-03-25 14:30:00")
        }
    }
}

fn parsed(text: &str, data_type: HiveType) -> Result<Option<Typed>> {
    let value = Typed::text(text).cast(data_type)?;
    Ok(value.constant().is_some_and(|constant| !constant.is_null()).then_some(value))
}

/// Hive drops the zeros at the end of the fraction.
fn decimal(digits: &str) -> Option<HiveType> {
    let (whole, scale) = Numeral::parse(digits)?.places();
    (whole.saturating_add(scale) <= 38)
        .then(|| HiveType::Decimal { precision: (whole + scale).max(1) as u8, scale: scale as u8 })
}
