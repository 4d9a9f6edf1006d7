//! One node of the file's tree of types, with the nodes below it.

use arrow::array::{Array, ArrayRef, AsArray};
use orc_rust::proto::stream::Kind;
use orc_rust::proto::r#type::Kind as TypeKind;
use orc_rust::proto::{self, ColumnStatistics};
use prost::Message;
use skep_layout::HiveType;

use super::statistics::Tally;
use super::stream::{Bits, compress};
use super::values::Values;
use crate::format::arrays::{offsets_and_items, without_nulls};
use crate::format::codec::Codec;
use crate::format::fault::Outcome;

pub struct ColumnWriter {
    data_type: HiveType,
    present: Bits,
    values: Values,
    group: Tally,
    groups: Vec<Tally>,
    file: Tally,
    children: Vec<ColumnWriter>,
}

/// A stripe being put together, column by column in the order of their numbers.
#[derive(Default)]
pub struct Stripe {
    pub indexes: Vec<(proto::Stream, Vec<u8>)>,
    pub data: Vec<(proto::Stream, Vec<u8>)>,
    pub encodings: Vec<proto::ColumnEncoding>,
    pub statistics: Vec<ColumnStatistics>,
}

impl ColumnWriter {
    pub fn new(data_type: &HiveType) -> Self {
        let children = match data_type {
            HiveType::Array(item) => vec![Self::new(item)],
            HiveType::Map(key, value) => vec![Self::new(key), Self::new(value)],
            HiveType::Struct(fields) => fields.iter().map(|(_, field)| Self::new(field)).collect(),
            _ => Vec::new(),
        };
        Self {
            data_type: data_type.clone(),
            present: Bits::default(),
            values: Values::new(data_type),
            group: Tally::default(),
            groups: Vec::new(),
            file: Tally::default(),
            children,
        }
    }

    /// Appends rows to a struct, none of them NULL.
    pub fn append_rows(&mut self, fields: &[ArrayRef], rows: usize) -> Outcome<()> {
        self.group.values += rows as u64;
        let HiveType::Struct(names) = &self.data_type else { return Ok(()) };
        for ((child, array), (name, _)) in self.children.iter_mut().zip(fields).zip(names) {
            child.append(array).map_err(|fault| fault.in_column(name))?;
        }
        Ok(())
    }

    fn append(&mut self, array: &ArrayRef) -> Outcome<()> {
        match array.nulls() {
            Some(nulls) => self.present.bits.append_buffer(nulls.inner()),
            None => self.present.bits.append_n(array.len(), true),
        }
        self.group.has_null |= array.null_count() > 0;
        let array = without_nulls(array)?;
        if let Some(fields) = array.as_struct_opt() {
            return self.append_rows(fields.columns(), array.len());
        }
        self.group.values += array.len() as u64;
        self.values.append(&array, &mut self.group)?;
        if self.data_type.is_nested() {
            let (_, items) = offsets_and_items(&array);
            self.children
                .iter_mut()
                .zip(&items)
                .try_for_each(|(child, items)| child.append(items))?;
        }
        Ok(())
    }

    pub fn memory_size(&self) -> usize {
        let children: usize = self.children.iter().map(Self::memory_size).sum();
        children + self.values.memory_size() + self.present.bits.len() / 8
    }

    pub fn end_group(&mut self) {
        self.present.end_group();
        self.values.end_group(&mut self.group);
        self.groups.push(std::mem::take(&mut self.group));
        self.children.iter_mut().for_each(Self::end_group);
    }

    pub fn end_stripe(&mut self, stripe: &mut Stripe, codec: Codec) -> Outcome<()> {
        let column = Some(stripe.encodings.len() as u32);
        let described = |kind: Kind, bytes: Vec<u8>| {
            let length = Some(bytes.len() as u64);
            (proto::Stream { kind: Some(kind.into()), column, length }, bytes)
        };
        let groups = std::mem::take(&mut self.groups);
        let mut tally = Tally::default();
        groups.iter().for_each(|group| tally.add(group));

        let present = std::mem::take(&mut self.present);
        let present = tally.has_null.then(|| (Kind::Present, present.into_stream()));
        let encoded = std::mem::replace(&mut self.values, Values::new(&self.data_type)).finish();
        let mut positions = vec![Vec::new(); groups.len()];
        for (kind, stream) in present.into_iter().chain(encoded.streams) {
            stripe.data.push(described(kind, stream.finish(codec, &mut positions)?));
        }
        let entries = positions.into_iter().zip(&groups).map(|(positions, group)| {
            proto::RowIndexEntry { positions, statistics: Some(group.to_proto(&self.data_type)) }
        });
        let index = proto::RowIndex { entry: entries.collect() }.encode_to_vec();
        stripe.indexes.push(described(Kind::RowIndex, compress(index, codec)?.0));
        stripe.encodings.push(encoded.encoding);
        stripe.statistics.push(tally.to_proto(&self.data_type));
        self.file.add(&tally);
        self.children.iter_mut().try_for_each(|child| child.end_stripe(stripe, codec))
    }

    /// Adds the types and the statistics of this column and those below it to the footer.
    pub fn describe(&self, footer: &mut proto::Footer) {
        let own = footer.types.len();
        footer.types.push(type_of(&self.data_type));
        footer.statistics.push(self.file.to_proto(&self.data_type));
        for child in &self.children {
            let number = footer.types.len() as u32;
            footer.types[own].subtypes.push(number);
            child.describe(footer);
        }
    }
}

fn type_of(data_type: &HiveType) -> proto::Type {
    let mut out = proto::Type::default();
    let kind = match data_type {
        HiveType::Boolean => TypeKind::Boolean,
        HiveType::TinyInt => TypeKind::Byte,
        HiveType::SmallInt => TypeKind::Short,
        HiveType::Int => TypeKind::Int,
        HiveType::BigInt => TypeKind::Long,
        HiveType::Float => TypeKind::Float,
        HiveType::Double => TypeKind::Double,
        HiveType::String => TypeKind::String,
        HiveType::Binary => TypeKind::Binary,
        HiveType::Date => TypeKind::Date,
        HiveType::Timestamp => TypeKind::Timestamp,
        HiveType::Array(_) => TypeKind::List,
        HiveType::Map(..) => TypeKind::Map,
        &HiveType::Decimal { precision, scale } => {
            (out.precision, out.scale) = (Some(precision.into()), Some(scale.into()));
            TypeKind::Decimal
        }
        &HiveType::Varchar(length) => {
            out.maximum_length = Some(length);
            TypeKind::Varchar
        }
        &HiveType::Char(length) => {
            out.maximum_length = Some(length);
            TypeKind::Char
        }
        HiveType::Struct(fields) => {
            out.field_names = fields.iter().map(|(name, _)| name.clone()).collect();
            TypeKind::Struct
        }
    };
    out.set_kind(kind);
    out
}
