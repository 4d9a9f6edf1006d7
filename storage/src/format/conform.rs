//! From the type that a file stores to the type that its table declares, changing no value.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, StringArray, StructArray,
    new_null_array,
};
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    DataType, Decimal128Type, Field, Fields, Int32Type, TimeUnit, TimestampMicrosecondType,
};
use itertools::Itertools;
use skep_layout::{Column, HiveType, TimestampUnit, Value};

use super::fault::{Fault, Outcome};
use super::time::{self, moments};

/// The key of a stored field's metadata under which a format names a Hive type that Arrow lacks.
pub const HIVE_TYPE: &str = "hive.type";

pub fn hive_type(field: &Field) -> Option<HiveType> {
    let inner = |field: &Field| hive_type(field).map(Box::new);
    if let Some(named) = field.metadata().get(HIVE_TYPE) {
        return serde_json::from_str(named).ok();
    }
    Some(match field.data_type() {
        DataType::List(item) => HiveType::Array(inner(item)?),
        DataType::Map(entries, _) => {
            let (key, value) = pair(entries)?;
            HiveType::Map(inner(key)?, inner(value)?)
        }
        DataType::Struct(fields) => {
            let named = fields.iter().map(|f| Some((f.name().to_lowercase(), hive_type(f)?)));
            HiveType::Struct(named.collect::<Option<_>>()?)
        }
        other => HiveType::from_arrow(other)?,
    })
}

fn pair(entries: &Field) -> Option<(&Field, &Field)> {
    let DataType::Struct(pair) = entries.data_type() else { return None };
    pair.iter().map(AsRef::as_ref).collect_tuple()
}

/// Names match whatever their case.
pub fn find(fields: &Fields, name: &str) -> Outcome<Option<usize>> {
    let same = |stored: &str| match stored.is_ascii() {
        true => stored.eq_ignore_ascii_case(name),
        false => stored.to_lowercase() == name,
    };
    fields.iter().positions(|field| same(field.name())).at_most_one().map_err(|_| {
        Fault::Mismatch(format!("it has several columns named `{name}`, in one case or another"))
    })
}

/// Whether a stored type can be read as the declared one. Single values may still not fit.
pub fn fits(stored: &DataType, declared: &HiveType) -> bool {
    use {DataType as A, HiveType as H};
    match (stored, declared) {
        (A::Null, _) | (A::Timestamp(..) | A::Date32, H::Timestamp) => true,
        // pandas stores integers as floats on the days when one is missing.
        (A::Float32 | A::Float64, H::BigInt) => true,
        (_, H::Double | H::Decimal { .. }) if stored.is_integer() => true,
        // Old writers do not mark their small integers, and the upper half of UINT64 is rare.
        (A::Int32, H::TinyInt | H::SmallInt) | (A::UInt64, H::BigInt) => true,
        (A::Utf8 | A::Binary | A::FixedSizeBinary(_) | A::Dictionary(..), _) => {
            declared.is_text() || *declared == H::Binary
        }
        (A::Decimal128(_, stored) | A::Decimal256(_, stored), H::Decimal { scale, .. }) => {
            i16::from(*stored) <= i16::from(*scale)
        }
        (A::List(item), H::Array(declared)) => fits(item.data_type(), declared),
        (A::Map(entries, _), H::Map(k, v)) => pair(entries)
            .is_some_and(|(key, value)| fits(key.data_type(), k) && fits(value.data_type(), v)),
        (A::Struct(fields), H::Struct(declared)) => {
            let stored = |name| find(fields, name).map(|at| at.map(|at| fields[at].data_type()));
            declared.iter().any(|(name, _)| matches!(stored(name), Ok(Some(_))))
                && declared.iter().all(|(name, declared)| {
                    stored(name).is_ok_and(|found| found.is_none_or(|found| fits(found, declared)))
                })
        }
        _ => H::from_arrow(stored).is_some_and(|stored| stored.widens_to(declared)),
    }
}

pub fn undeclared_fields(
    path: &str,
    stored: &DataType,
    declared: &HiveType,
    out: &mut Vec<String>,
) {
    match (stored, declared) {
        (DataType::List(item), HiveType::Array(declared)) => {
            undeclared_fields(path, item.data_type(), declared, out);
        }
        (DataType::Map(entries, _), HiveType::Map(_, declared)) => {
            if let Some((_, value)) = pair(entries) {
                undeclared_fields(path, value.data_type(), declared, out);
            }
        }
        (DataType::Struct(fields), HiveType::Struct(declared)) => {
            for field in fields {
                let name = field.name().to_lowercase();
                let path = format!("{path}.{name}");
                match declared.iter().find(|(declared, _)| *declared == name) {
                    Some((_, declared)) => {
                        undeclared_fields(&path, field.data_type(), declared, out)
                    }
                    None => out.push(path),
                }
            }
        }
        _ => {}
    }
}

/// Converts an array whose type [`fits`]. A dictionary of text stays one.
pub fn conform(array: &ArrayRef, declared: &HiveType, unit: TimestampUnit) -> Outcome<ArrayRef> {
    let target = declared.to_arrow(unit);
    let nulls = || array.nulls().cloned();
    Ok(match (declared, &target) {
        _ if *array.data_type() == DataType::Null => new_null_array(&target, array.len()),
        (HiveType::String | HiveType::Varchar(_) | HiveType::Char(_), _) => text(array, declared)?,
        (HiveType::Array(item), DataType::List(field)) => {
            let list = array.as_list::<i32>();
            let items = conform(list.values(), item, unit)?;
            Arc::new(ListArray::try_new(field.clone(), list.offsets().clone(), items, nulls())?)
        }
        (HiveType::Map(key, value), DataType::Map(field, _)) => {
            let map = array.as_map();
            let pair = vec![conform(map.keys(), key, unit)?, conform(map.values(), value, unit)?];
            let DataType::Struct(fields) = field.data_type() else { unreachable!("a map's entry") };
            let entries = StructArray::try_new(fields.clone(), pair, None)?;
            let offsets = map.offsets().clone();
            Arc::new(MapArray::try_new(field.clone(), offsets, entries, nulls(), false)?)
        }
        (HiveType::Struct(declared), DataType::Struct(fields)) => {
            let stored = array.as_struct();
            let columns = declared.iter().map(|(name, field)| match find(stored.fields(), name)? {
                Some(at) => conform(stored.column(at), field, unit),
                None => Ok(new_null_array(&field.to_arrow(unit), array.len())),
            });
            Arc::new(StructArray::try_new(fields.clone(), columns.try_collect()?, nulls())?)
        }
        _ if *array.data_type() == target => array.clone(),
        (HiveType::Timestamp, _) => match array.data_type() {
            DataType::Timestamp(own, _) if target == DataType::Timestamp(*own, None) => {
                arrow::array::make_array(array.to_data().into_builder().data_type(target).build()?)
            }
            DataType::Timestamp(TimeUnit::Microsecond, _) if unit == TimestampUnit::Exact => {
                let micros = array.as_primitive::<TimestampMicrosecondType>();
                Arc::new(
                    micros
                        .unary::<_, Decimal128Type>(|at| i128::from(at) * 1000)
                        .with_data_type(target),
                )
            }
            _ => time::in_unit(moments(array)?, nulls(), unit)?,
        },
        _ => cast_exactly(array, &target, declared)?,
    })
}

fn cast_exactly(array: &ArrayRef, target: &DataType, declared: &HiveType) -> Outcome<ArrayRef> {
    let (stored, safely) = (array.data_type(), CastOptions { safe: true, ..Default::default() });
    let cast = cast_with_options(array, target, &safely)?;
    if cast.null_count() != array.null_count() {
        let lost = (0..array.len()).find(|&row| array.is_valid(row) && cast.is_null(row));
        return Err(misfit(array, lost.unwrap_or(0), declared));
    }
    if stored.is_floating() != target.is_floating() {
        let changed = distinct(&cast_with_options(&cast, stored, &safely)?, array)?;
        if let Some(row) = changed.values().set_indices().next() {
            return Err(misfit(array, row, declared));
        }
    }
    Ok(cast)
}

/// The same rows, whose first columns are `columns`, with their timestamps in another unit.
pub fn in_unit(
    batch: &RecordBatch,
    columns: &[Column],
    unit: TimestampUnit,
) -> crate::Result<RecordBatch> {
    let mut arrays = batch.columns().to_vec();
    for (array, column) in
        arrays.iter_mut().zip(columns).filter(|(_, column)| column.data_type.has_timestamps())
    {
        *array = conform(array, &column.data_type, unit)
            .map_err(|fault| fault.in_column(&column.name).writing("a row"))?;
    }
    let names = batch.schema_ref().fields().iter().map(|field| field.name());
    Ok(RecordBatch::try_from_iter_with_nullable(
        names.zip(arrays).map(|(name, array)| (name, array, true)),
    )?)
}

#[cold]
fn misfit(array: &dyn Array, row: usize, declared: &HiveType) -> Fault {
    let value = match Value::from_arrow(array, row) {
        Some(Value::Binary(bytes)) if declared.is_text() => {
            let shown: String = bytes.escape_ascii().take(80).map(char::from).collect();
            return Fault::Mismatch(format!("\"{shown}\" is not UTF-8; declare the column BINARY"));
        }
        Some(value) => format!("{:?}", value.to_string().chars().take(80).collect::<String>()),
        None => "a value".to_owned(),
    };
    Fault::Mismatch(format!("{value} does not fit {declared}; declare a wider type"))
}

fn text(array: &ArrayRef, declared: &HiveType) -> Outcome<ArrayRef> {
    let array = match array.data_type() {
        DataType::Utf8 => array.clone(),
        DataType::Dictionary(..) => {
            let dictionary = array.as_dictionary::<Int32Type>();
            let values = text(dictionary.values(), declared)?;
            let same = Arc::ptr_eq(&values, dictionary.values());
            return Ok(if same { array.clone() } else { Arc::new(dictionary.with_values(values)) });
        }
        _ => cast_exactly(
            &cast_exactly(array, &DataType::Binary, declared)?,
            &DataType::Utf8,
            declared,
        )?,
    };
    let (HiveType::Char(most) | HiveType::Varchar(most)) = *declared else { return Ok(array) };
    let strings = array.as_string::<i32>();
    let padded = |text: Option<&str>| text.is_some_and(|text| text.ends_with(' '));
    if matches!(declared, HiveType::Char(_)) && strings.iter().any(padded) {
        let trimmed = strings.iter().map(|text| text.map(|text| text.trim_end_matches(' ')));
        return text(&(Arc::new(trimmed.collect::<StringArray>()) as ArrayRef), declared);
    }
    let too_long = |text: &str| text.len() > most as usize && text.chars().count() > most as usize;
    match strings.iter().position(|text| text.is_some_and(too_long)) {
        Some(row) => Err(misfit(strings, row, declared)),
        None => Ok(array),
    }
}
