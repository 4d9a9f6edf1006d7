//! Arrays, maps and structs.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, ListArray, MapArray, StructArray,
    UInt32Array, make_comparator, new_empty_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{SortOptions, interleave, is_null, nullif, take};
use arrow::datatypes::{DataType, Field, Int32Type};
use datafusion::functions_nested::sort::array_sort_udf;
use skep_layout::float::{self, Zeros};
use skep_layout::{HiveType, TimestampUnit, suggest};

use super::kernel::{apply, collect, stock, values};
use super::{Call, Function, MANY, Type, Typed, comparable};
use crate::equality::canonical;
use crate::{Result, refuse};

pub(super) const FUNCTIONS: &[Function] = &[
    (&["array"], 0..=MANY, array),
    (&["map"], 0..=MANY, map),
    (&["struct"], 1..=MANY, |c| {
        structure((1..).map(|number| format!("col{number}")).zip(c.arguments.clone()))
    }),
    (&["named_struct"], 2..=MANY, |c| {
        let fields = pairs(c)?.map(|at| Ok((c.constant_text(at)?.to_lowercase(), c.get(at + 1))));
        structure(fields.collect::<Result<Vec<_>>>()?)
    }),
    (&["size"], 1..=1, size),
    (&["map_keys"], 1..=1, |c| map_side(c, 0)),
    (&["map_values"], 1..=1, |c| map_side(c, 1)),
    (&["array_contains"], 2..=2, contains),
    (&["element_at"], 2..=2, element_at),
    (&["sort_array"], 1..=1, |c| match c.hive_type(0) {
        HiveType::Array(_) => {
            let lists = c.get(0);
            let one_nan = canonical(lists.expr, &lists.of.to_arrow(), Zeros::Apart)?;
            stock(array_sort_udf(), [Typed::new(one_nan, lists.of.clone())], lists.of)
        }
        _ => Err(c.wrong(0, "an array")),
    }),
];

/// `array[index]`, counted from 0, or `map[key]`. What is not there is NULL.
pub fn element(container: Typed, key: Typed) -> Result<Typed> {
    match container.of.hive.clone() {
        HiveType::Array(item) if key.of.hive.is_integer() || key.of.void => {
            let returns = container.of.with(*item);
            apply("element", [container, key.cast(HiveType::Int)?], returns, |arrays| {
                let lists = arrays[0].as_list::<i32>();
                let rows = values::<Int32Type>(&arrays[1]).enumerate().map(|(row, index)| {
                    let index =
                        index.filter(|index| (0..lists.value_length(row)).contains(index))?;
                    lists.is_valid(row).then(|| (lists.offsets()[row] + index) as u32)
                });
                Ok(take(lists.values(), &rows.collect::<UInt32Array>(), None)?)
            })
        }
        HiveType::Map(keys, item) => {
            let common = Type::common([&container.of.with(*keys), &key.of], "a map's key")?;
            let returns = container.of.with(*item.clone());
            let widened = container.of.with(HiveType::Map(common.hive.clone().into(), item));
            apply("element", [container.cast(widened)?, key.cast(common)?], returns, |arrays| {
                let maps = arrays[0].as_map();
                Ok(take(maps.values(), &search(&side_of(maps, 0), &arrays[1])?, None)?)
            })
        }
        _ => refuse!("{} cannot be indexed by {}", container.of, key.of),
    }
}

/// Counts from 1, and from the end if the index is negative.
fn element_at(call: &Call) -> Result<Typed> {
    if !matches!(call.hive_type(0), HiveType::Array(_)) {
        return element(call.get(0), call.get(1));
    }
    let from_zero =
        apply("from_zero", [size(call)?, call.to(1, HiveType::Int)?], HiveType::Int, |arrays| {
            if values::<Int32Type>(&arrays[1]).any(|index| index == Some(0)) {
                refuse!("element_at() counts from 1, and was given 0; array[0] counts from 0");
            }
            let rows = values::<Int32Type>(&arrays[0]).zip(values::<Int32Type>(&arrays[1]));
            collect::<Int32Array, _>(
                rows.map(|(size, index)| index?.checked_add(if index? < 0 { size? } else { -1 })),
            )
        });
    element(call.get(0), from_zero?)
}

/// A field of a struct, or that field of every struct in an array.
pub fn field(value: Typed, name: &str) -> Result<Typed> {
    let (inner, is_array) = match &value.of.hive {
        HiveType::Array(item) => (&**item, true),
        other => (other, false),
    };
    let HiveType::Struct(fields) = inner else {
        refuse!("{} has no fields, so no `{name}`", value.of)
    };
    let Some(position) = fields.iter().position(|(known, _)| known == name) else {
        let hint = suggest::hint(name, fields.iter().map(|(known, _)| known));
        refuse!("the struct has no field `{name}`{hint}");
    };
    let of = fields[position].1.clone();
    let returns = value.of.with(if is_array { HiveType::Array(of.into()) } else { of });
    let pick =
        move |structs: &ArrayRef| nullif(structs.as_struct().column(position), &is_null(structs)?);
    apply(&format!("field_{name}"), [value], returns, move |arrays| {
        match arrays[0].as_list_opt::<i32>() {
            Some(lists) => Ok(Arc::new(with_items(lists, pick(lists.values())?))),
            None => Ok(pick(&arrays[0])?),
        }
    })
}

/// For each array, the positions of its items.
pub(super) fn positions(arrays: Typed) -> Result<Typed> {
    apply("positions", [arrays], HiveType::Array(HiveType::Int.into()), |arrays| {
        let lists = arrays[0].as_list::<i32>().iter();
        let rows = lists.map(|list| list.map(|list| (0..list.len() as i32).map(Some)));
        Ok(Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(rows)))
    })
}

pub(super) fn array(call: &Call) -> Result<Typed> {
    let (items, common) = call.unified(call.arguments.iter())?;
    let item_type = common.to_arrow();
    apply("array", items, common.with(HiveType::Array(common.hive.clone().into())), move |arrays| {
        let (offsets, items) = row_by_row(arrays, &item_type)?;
        Ok(Arc::new(ListArray::try_new(
            Field::new_list_field(item_type.clone(), true).into(),
            offsets,
            items,
            None,
        )?))
    })
}

fn map(call: &Call) -> Result<Typed> {
    let count = pairs(call)?.count();
    let (keys, key) = call.unified(call.arguments.iter().step_by(2))?;
    let (items, item) = call.unified(call.arguments.iter().skip(1).step_by(2))?;
    let hive = HiveType::Map(key.hive.clone().into(), item.hive.clone().into());
    hive.validate()?;
    let unit = finest([&key, &item]);
    let sides = keys.into_iter().chain(items).map(|side| in_unit(side, unit));
    let (sides, returns) = (sides.collect::<Result<Vec<_>>>()?, Type::new(hive, unit));
    let DataType::Map(entry, _) = returns.to_arrow() else { refuse!("{returns} is no map") };
    let DataType::Struct(fields) = entry.data_type().clone() else {
        refuse!("{returns} is no map")
    };
    apply("map", sides, returns, move |arrays| {
        let (offsets, keys) = row_by_row(&arrays[..count], fields[0].data_type())?;
        let (_, items) = row_by_row(&arrays[count..], fields[1].data_type())?;
        if keys.null_count() > 0 {
            refuse!("a key of map() is NULL; give it a value with nvl()");
        }
        let entries = StructArray::try_new(fields.clone(), vec![keys, items], None)?;
        Ok(Arc::new(MapArray::try_new(entry.clone(), offsets, entries, None, false)?))
    })
}

pub(super) fn structure(fields: impl IntoIterator<Item = (String, Typed)>) -> Result<Typed> {
    let (names, members): (Vec<String>, Vec<Typed>) = fields.into_iter().unzip();
    let unit = finest(members.iter().map(|member| &member.of));
    let hive = HiveType::Struct(
        names.into_iter().zip(members.iter().map(|m| m.of.hive.clone())).collect(),
    );
    hive.validate()?;
    let members =
        members.into_iter().map(|member| in_unit(member, unit)).collect::<Result<Vec<_>>>()?;
    let returns = Type::new(hive, unit);
    let DataType::Struct(fields) = returns.to_arrow() else { refuse!("{returns} is no struct") };
    apply("struct", members, returns, move |arrays| {
        Ok(Arc::new(StructArray::try_new(fields.clone(), arrays.to_vec(), None)?))
    })
}

fn finest<'a>(types: impl IntoIterator<Item = &'a Type>) -> TimestampUnit {
    types
        .into_iter()
        .map(|of| of.unit)
        .find(|unit| *unit != TimestampUnit::Micros)
        .unwrap_or_default()
}

fn in_unit(value: Typed, unit: TimestampUnit) -> Result<Typed> {
    let to = Type::new(value.of.hive.clone(), unit);
    value.cast(to)
}

/// The position of the first argument of each pair.
fn pairs(call: &Call) -> Result<impl Iterator<Item = usize>> {
    if call.arguments.len() % 2 == 1 {
        refuse!("{}() takes its arguments in pairs, but has {}", call.name, call.arguments.len());
    }
    Ok((0..call.arguments.len()).step_by(2))
}

/// Lays columns end to end, one row after another. With no columns there is one empty row.
fn row_by_row(columns: &[ArrayRef], data_type: &DataType) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let Some(rows) = columns.first().map(Array::len) else {
        return Ok((OffsetBuffer::from_lengths([0]), new_empty_array(data_type)));
    };
    let places: Vec<_> =
        (0..rows).flat_map(|row| (0..columns.len()).map(move |at| (at, row))).collect();
    let items = interleave(&columns.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &places)?;
    Ok((OffsetBuffer::from_repeated_length(columns.len(), rows), items))
}

fn size(call: &Call) -> Result<Typed> {
    let lists = match call.hive_type(0) {
        _ if call.arguments[0].of.void => return Ok(Typed::int(-1)),
        HiveType::Array(_) => call.get(0),
        HiveType::Map(..) => map_side(call, 0)?,
        _ => return Err(call.wrong(0, "an array or a map")),
    };
    apply("size", [lists], HiveType::Int, |arrays| {
        let lists = arrays[0].as_list::<i32>();
        let size = |row| if lists.is_valid(row) { lists.value_length(row) } else { -1 };
        collect::<Int32Array, _>((0..lists.len()).map(size))
    })
}

/// The keys (side 0) or the values (side 1) of the first argument.
pub(super) fn map_side(call: &Call, side: usize) -> Result<Typed> {
    let HiveType::Map(key, item) = call.hive_type(0) else { return Err(call.wrong(0, "a map")) };
    let returns = call.arguments[0].of.with(HiveType::Array([key, item][side].clone()));
    apply(["map_keys", "map_values"][side], [call.get(0)], returns, move |arrays| {
        Ok(Arc::new(side_of(arrays[0].as_map(), side)))
    })
}

fn side_of(maps: &MapArray, side: usize) -> ListArray {
    let items = maps.entries().column(side).clone();
    let field = Field::new_list_field(items.data_type().clone(), true);
    ListArray::new(field.into(), maps.offsets().clone(), items, maps.nulls().cloned())
}

fn with_items(lists: &ListArray, items: ArrayRef) -> ListArray {
    let field = Field::new_list_field(items.data_type().clone(), true);
    ListArray::new(field.into(), lists.offsets().clone(), items, lists.nulls().cloned())
}

/// Never NULL, unlike Spark's.
fn contains(call: &Call) -> Result<Typed> {
    let HiveType::Array(item) = call.hive_type(0) else { return Err(call.wrong(0, "an array")) };
    let (item, wanted) = (call.arguments[0].of.with(*item.clone()), call.get(1));
    comparable(&item, &wanted.of)?;
    let common = Type::common([&item, &wanted.of], "array_contains()")?;
    let lists = call.get(0).cast(common.with(HiveType::Array(common.hive.clone().into())))?;
    apply(call.name, [lists, wanted.cast(common)?], HiveType::Boolean, |arrays| {
        let found = search(arrays[0].as_list(), &arrays[1])?;
        collect::<BooleanArray, _>(found.iter().map(|place| Some(place.is_some())))
    })
}

/// Where among all items each row's list last holds that row's `wanted`.
fn search(lists: &ListArray, wanted: &ArrayRef) -> Result<UInt32Array> {
    let [items, sought] = [lists.values(), wanted].map(|side| float::canonical(side, Zeros::Equal));
    let order = make_comparator(&items?, &sought?, SortOptions::default())?;
    let find = |(row, ends): (usize, &[i32])| {
        let places =
            (lists.is_valid(row) && wanted.is_valid(row)).then(|| ends[0] as u32..ends[1] as u32);
        places?.rfind(|&place| order(place as usize, row).is_eq())
    };
    Ok(lists.offsets().windows(2).enumerate().map(find).collect())
}
