//! Reads the records of a log out of Arrow batches. A field that is absent, NULL or of another type is `None`.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Time64MicrosecondType};
use skep_layout::Value;

/// One value that is not NULL.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    array: &'a dyn Array,
    row: usize,
}

impl<'a> Cell<'a> {
    pub fn at(array: &'a dyn Array, row: usize) -> Option<Self> {
        (array.is_valid(row) && *array.data_type() != DataType::Null).then_some(Self { array, row })
    }

    pub fn field(self, name: &str) -> Option<Self> {
        Self::at(self.array.as_struct_opt()?.column_by_name(name)?, self.row)
    }

    /// The fields of a record, in order.
    pub fn fields(self) -> impl Iterator<Item = Option<Self>> {
        self.array
            .as_struct_opt()
            .into_iter()
            .flat_map(|record| record.columns())
            .map(move |column| Self::at(column, self.row))
    }

    /// The items of a list, or the entries of a map.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let list = self
            .array
            .as_list_opt::<i32>()
            .map(|list| (list.value_offsets(), list.values() as &dyn Array));
        let spans = list.or(self
            .array
            .as_map_opt()
            .map(|map| (map.value_offsets(), map.entries() as &dyn Array)));
        spans.into_iter().flat_map(move |(offsets, items)| {
            (offsets[self.row]..offsets[self.row + 1])
                .filter_map(move |row| Self::at(items, row as usize))
        })
    }

    pub fn text(self) -> Option<&'a str> {
        Some(self.array.as_string_opt::<i32>()?.value(self.row))
    }

    pub fn bytes(self) -> Option<&'a [u8]> {
        let fixed = || self.array.as_fixed_size_binary_opt().map(|bytes| bytes.value(self.row));
        self.array.as_binary_opt::<i32>().map(|bytes| bytes.value(self.row)).or_else(fixed)
    }

    pub fn value(self) -> Option<Value> {
        match self.array.data_type() {
            DataType::Time64(_) => Some(Value::Integer(
                self.array.as_primitive_opt::<Time64MicrosecondType>()?.value(self.row),
            )),
            DataType::FixedSizeBinary(_) => self.bytes().map(|bytes| Value::Binary(bytes.to_vec())),
            _ => Value::from_arrow(self.array, self.row),
        }
    }

    pub fn integer(self) -> Option<i64> {
        if let Value::Integer(number) = self.value()? { Some(number) } else { None }
    }

    pub fn number(self, name: &str) -> Option<i64> {
        self.field(name)?.integer()
    }

    pub fn flag(self, name: &str) -> Option<bool> {
        let field = self.field(name)?;
        Some(field.array.as_boolean_opt()?.value(field.row))
    }
}
