//! Arrays, maps and structs, converted child by child.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, UInt32Array, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::DataType;
use skep_layout::HiveType;

use super::{Converter, Flaw, show};

/// Which children belong to each row of an array or map column.
pub(super) struct Offsets {
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
}

impl Offsets {
    /// `None` is a NULL row.
    pub fn of(lengths: &[Option<usize>]) -> Offsets {
        let nulls: NullBuffer = lengths.iter().map(Option::is_some).collect();
        Offsets {
            offsets: OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0))),
            nulls: (nulls.null_count() > 0).then_some(nulls),
        }
    }

    /// The shape of an Arrow column, and the children that its rows really hold: a slice or a NULL
    /// row can hide others, which are no values and must not be refused.
    fn visible(array: &dyn Array, offsets: &[i32]) -> (Offsets, UInt32Array) {
        let span =
            |row: usize| array.is_valid(row).then(|| offsets[row] as u32..offsets[row + 1] as u32);
        let lengths: Vec<_> =
            (0..array.len()).map(|row| span(row).map(|span| span.len())).collect();
        (
            Offsets::of(&lengths),
            UInt32Array::from_iter_values((0..array.len()).filter_map(span).flatten()),
        )
    }

    fn rows(&self) -> usize {
        self.offsets.len() - 1
    }
}

/// The position of a struct's field, whatever the letter case in which it is written.
pub(super) fn field_named(fields: &[(String, HiveType)], written: &str) -> Option<usize> {
    let find =
        |written: &str| fields.iter().position(|(name, _)| name.eq_ignore_ascii_case(written));
    find(written).or_else(|| find(&written.to_lowercase()))
}

impl Converter<'_> {
    pub(super) fn nested(
        &mut self,
        array: &ArrayRef,
        from: Option<&HiveType>,
        to: &HiveType,
    ) -> Option<ArrayRef> {
        match to {
            HiveType::Array(item) => {
                let list = array.as_list_opt::<i32>()?;
                let from =
                    if let Some(HiveType::Array(item)) = from { Some(&**item) } else { None };
                let (shape, visible) = Offsets::visible(list, list.offsets());
                let items = take(list.values(), &visible, None).ok()?;
                Some(self.list(shape, to, |this| this.array(&items, from, item)))
            }
            HiveType::Map(key, value) => {
                let map = array.as_map_opt()?;
                let from = if let Some(HiveType::Map(key, value)) = from {
                    Some((&**key, &**value))
                } else {
                    None
                };
                let (from_key, from_value) = from.unzip();
                let (shape, visible) = Offsets::visible(map, map.offsets());
                let keys = take(map.keys(), &visible, None).ok()?;
                let values = take(map.values(), &visible, None).ok()?;
                Some(self.map(shape, to, |this| {
                    [this.array(&keys, from_key, key), this.array(&values, from_value, value)]
                }))
            }
            HiveType::Struct(fields) => self.fields(array.as_struct_opt()?, from, fields, to),
            _ => None,
        }
    }

    /// Fields match by name. One that the source lacks is NULL; one that the target lacks must be.
    fn fields(
        &mut self,
        array: &StructArray,
        from: Option<&HiveType>,
        fields: &[(String, HiveType)],
        to: &HiveType,
    ) -> Option<ArrayRef> {
        let visible: UInt32Array =
            (0..array.len()).map(|row| array.is_valid(row).then_some(row as u32)).collect();
        let mut children: Vec<_> = fields
            .iter()
            .map(|(_, wanted)| new_null_array(&wanted.to_arrow(self.unit), array.len()))
            .collect();
        for (position, (field, child)) in array.fields().iter().zip(array.columns()).enumerate() {
            let child = take(child, &visible, None).ok()?;
            let from =
                if let Some(HiveType::Struct(from)) = from { from.get(position) } else { None };
            match field_named(fields, field.name()) {
                Some(at) => {
                    children[at] = self.array(&child, from.map(|(_, from)| from), &fields[at].1)
                }
                None => {
                    for row in (0..child.len()).filter(|&row| child.is_valid(row)) {
                        self.refuse_field(row, &show(&child, row), field.name(), to);
                    }
                }
            }
        }
        Some(self.record(children, array.nulls().cloned(), array.len(), to))
    }

    pub(super) fn refuse_field(&mut self, row: usize, value: &str, field: &str, to: &HiveType) {
        self.refuse(row, value, format!("is in a field {field:?}, for which {to} has no room"));
    }

    pub(super) fn list(
        &mut self,
        shape: Offsets,
        to: &HiveType,
        items: impl FnOnce(&mut Self) -> ArrayRef,
    ) -> ArrayRef {
        let items = self.within(&shape, items);
        let DataType::List(field) = to.to_arrow(self.unit) else {
            unreachable!("{to} is an array")
        };
        Arc::new(ListArray::new(field, shape.offsets, items, shape.nulls))
    }

    pub(super) fn map(
        &mut self,
        shape: Offsets,
        to: &HiveType,
        entries: impl FnOnce(&mut Self) -> [ArrayRef; 2],
    ) -> ArrayRef {
        let data_type = to.to_arrow(self.unit);
        let DataType::Map(entry, sorted) = &data_type else { unreachable!("{to} is a map") };
        let DataType::Struct(fields) = entry.data_type() else {
            unreachable!("a map holds structs")
        };
        let [mut keys, values] = self.within(&shape, |this| {
            let [keys, values] = entries(this);
            for at in (0..keys.len()).filter(|&at| keys.is_null(at)) {
                this.refuse(at, "NULL", Flaw::NullMapKey.explain(to));
            }
            [keys, values]
        });
        if keys.null_count() > 0 {
            // Arrow allows no NULL key, so a good one stands in until the refused rows are dropped.
            let Some(good) = (0..keys.len()).find(|&at| keys.is_valid(at)) else {
                return self.empty_maps(shape, to);
            };
            let filled = (0..keys.len()).map(|at| if keys.is_valid(at) { at } else { good } as u32);
            keys = take(&keys, &UInt32Array::from_iter_values(filled), None).unwrap_or(keys);
        }
        let entries = StructArray::new(fields.clone(), vec![keys, values], None);
        Arc::new(MapArray::new(entry.clone(), shape.offsets, entries, shape.nulls, *sorted))
    }

    fn empty_maps(&mut self, shape: Offsets, to: &HiveType) -> ArrayRef {
        let none = new_null_array(&to.to_arrow(self.unit), shape.rows());
        let (entry, offsets, entries, _, sorted) = none.as_map().clone().into_parts();
        Arc::new(MapArray::new(entry, offsets, entries, shape.nulls, sorted))
    }

    pub(super) fn record(
        &self,
        children: Vec<ArrayRef>,
        nulls: Option<NullBuffer>,
        rows: usize,
        to: &HiveType,
    ) -> ArrayRef {
        let DataType::Struct(fields) = to.to_arrow(self.unit) else {
            unreachable!("{to} is a struct")
        };
        if fields.is_empty() {
            return Arc::new(StructArray::new_empty_fields(rows, nulls));
        }
        Arc::new(StructArray::new(fields, children, nulls))
    }

    /// Converts children, and lays their faults at the rows that hold them.
    fn within<T>(&mut self, shape: &Offsets, convert: impl FnOnce(&mut Self) -> T) -> T {
        let first_fault = self.faults.len();
        let converted = convert(self);
        for fault in &mut self.faults[first_fault..] {
            fault.row = shape.offsets.partition_point(|&start| start as usize <= fault.row) - 1;
        }
        converted
    }
}
