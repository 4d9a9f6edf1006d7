//! Views of Arrow arrays that every writer needs.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, StringArray, StructArray,
    make_array,
};
use arrow::compute::{cast, filter};
use arrow::datatypes::{DataType, FieldRef};
use skep_layout::{HiveType, TimestampUnit};

use super::fault::{Fault, Outcome};
use super::strings::offsets_and_data;

/// Checks that a column is held as its declared type, and pads its CHAR values if asked to.
pub fn prepare(array: &ArrayRef, declared: &HiveType, pad_chars: bool) -> Outcome<ArrayRef> {
    let inner = |array, declared| prepare(array, declared, pad_chars);
    let children = match (declared, array.data_type()) {
        (_, DataType::Dictionary(..) | DataType::Utf8View) if declared.is_text() => {
            return prepare(&cast(array, &DataType::Utf8)?, declared, pad_chars);
        }
        (&HiveType::Char(length), DataType::Utf8) if pad_chars => {
            let pad = |text| format!("{text:0$}", length as usize);
            let padded = array.as_string::<i32>().iter().map(|text| text.map(pad));
            return Ok(Arc::new(padded.collect::<StringArray>()));
        }
        (HiveType::Array(item), DataType::List(_)) => {
            vec![inner(array.as_list::<i32>().values(), item)?]
        }
        (HiveType::Map(key, value), DataType::Map(..)) => {
            let map = array.as_map();
            let pair = vec![inner(map.keys(), key)?, inner(map.values(), value)?];
            vec![with_children(map.entries(), pair)?]
        }
        (HiveType::Struct(fields), DataType::Struct(held)) if fields.len() == held.len() => {
            let columns = array.as_struct().columns().iter().zip(fields);
            columns.map(|(column, (_, field))| inner(column, field)).collect::<Outcome<_>>()?
        }
        (HiveType::Timestamp, DataType::Timestamp(..)) => return Ok(array.clone()),
        (_, held) if *held == declared.to_arrow(TimestampUnit::Exact) => return Ok(array.clone()),
        (_, held) => return Err(Fault::Mismatch(format!("{held} was given for {declared}"))),
    };
    if pad_chars { with_children(array, children) } else { Ok(array.clone()) }
}

fn with_children(array: &dyn Array, children: Vec<ArrayRef>) -> Outcome<ArrayRef> {
    let children = children.iter().map(|child| child.to_data()).collect();
    Ok(make_array(array.to_data().into_builder().child_data(children).build()?))
}

pub fn without_nulls(array: &ArrayRef) -> Outcome<ArrayRef> {
    match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => Ok(filter(array, &BooleanArray::new(nulls.inner().clone(), None))?),
        None => Ok(array.clone()),
    }
}

/// The offsets of a list or a map, and only those items (or keys and values) that they span.
pub fn offsets_and_items(array: &dyn Array) -> (&[i32], Vec<ArrayRef>) {
    let (offsets, items) = match array.as_map_opt() {
        Some(map) => (map.value_offsets(), vec![map.keys(), map.values()]),
        None => (array.as_list::<i32>().value_offsets(), vec![array.as_list::<i32>().values()]),
    };
    let (first, last) = (offsets[0] as usize, offsets[array.len()] as usize);
    (offsets, items.into_iter().map(|items| items.slice(first, last - first)).collect())
}

/// About how many bytes the rows of `array` hold, not counting what lies outside a slice.
pub fn payload_bytes(array: &ArrayRef) -> usize {
    match array.data_type() {
        DataType::Utf8 | DataType::Binary => {
            let (offsets, _) = offsets_and_data(array);
            (offsets[array.len()] - offsets[0]) as usize + size_of_val(offsets)
        }
        DataType::List(_) | DataType::Map(..) => {
            offsets_and_items(array).1.iter().map(payload_bytes).sum::<usize>() + array.len()
        }
        DataType::Struct(_) => array.as_struct().columns().iter().map(payload_bytes).sum(),
        other => array.len() * other.primitive_width().unwrap_or(1),
    }
}

/// How many of `rows` rows, which hold `bytes` in all, come to about `budget` bytes.
pub fn rows_within(budget: usize, rows: usize, bytes: usize) -> usize {
    (budget.saturating_mul(rows) / bytes.max(1)).max(1)
}

/// The same array with each primitive part, depth first, replaced by what `change` makes of it.
pub fn map_leaves(
    array: &ArrayRef,
    change: &mut dyn FnMut(&ArrayRef) -> Outcome<ArrayRef>,
) -> Outcome<ArrayRef> {
    let retyped = |field: &FieldRef, child: &ArrayRef| {
        Arc::new(field.as_ref().clone().with_data_type(child.data_type().clone()))
    };
    let nulls = array.nulls().cloned();
    Ok(match array.data_type() {
        DataType::List(field) => {
            let list = array.as_list::<i32>();
            let items = map_leaves(list.values(), change)?;
            Arc::new(ListArray::try_new(
                retyped(field, &items),
                list.offsets().clone(),
                items,
                nulls,
            )?)
        }
        DataType::Map(field, is_sorted) => {
            let map = array.as_map();
            let entries = map_leaves(&(Arc::new(map.entries().clone()) as ArrayRef), change)?;
            let (field, entries) = (retyped(field, &entries), entries.as_struct().clone());
            Arc::new(MapArray::try_new(field, map.offsets().clone(), entries, nulls, *is_sorted)?)
        }
        DataType::Struct(fields) => {
            let columns =
                array.as_struct().columns().iter().map(|column| map_leaves(column, change));
            let columns = columns.collect::<Outcome<Vec<_>>>()?;
            let fields =
                fields.iter().zip(&columns).map(|(field, column)| retyped(field, column)).collect();
            Arc::new(StructArray::try_new_with_length(fields, columns, nulls, array.len())?)
        }
        _ => change(array)?,
    })
}

/// The types of the parts that [`map_leaves`] visits.
pub fn leaf_types(data_type: &DataType) -> Vec<&DataType> {
    leaf_fields(data_type).map_or(vec![data_type], |fields| {
        fields.into_iter().map(|field| field.data_type()).collect()
    })
}

/// `None` for a primitive type.
pub fn leaf_fields(data_type: &DataType) -> Option<Vec<&FieldRef>> {
    let children = match data_type {
        DataType::List(child) | DataType::Map(child, _) => std::slice::from_ref(child),
        DataType::Struct(fields) => fields,
        _ => return None,
    };
    Some(
        children
            .iter()
            .flat_map(|child| leaf_fields(child.data_type()).unwrap_or(vec![child]))
            .collect(),
    )
}
