//! The Parquet types that Hive's types are written as.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};
use skep_layout::{Column, HiveType, TimestampUnit};

use crate::format::marks::TimeMarks;
use crate::format::options::ParquetOptions;

pub fn message(columns: &[Column], options: &ParquetOptions, marks: &TimeMarks) -> Result<TypePtr> {
    let field = |column: &Column| {
        optional(&column.name, &column.data_type, &options.for_column(&column.name, marks))
    };
    let fields = columns.iter().map(field).collect::<Result<_>>()?;
    Ok(Arc::new(
        Type::group_type_builder(super::marks::names(marks).1).with_fields(fields).build()?,
    ))
}

fn optional(name: &str, data_type: &HiveType, options: &ParquetOptions) -> Result<TypePtr> {
    field(name, data_type, Repetition::OPTIONAL, options)
}

fn field(
    name: &str,
    data_type: &HiveType,
    repetition: Repetition,
    options: &ParquetOptions,
) -> Result<TypePtr> {
    let leaf = |physical, logical| {
        Type::primitive_type_builder(name, physical)
            .with_repetition(repetition)
            .with_logical_type(logical)
    };
    let built = match data_type {
        HiveType::Boolean => leaf(Physical::BOOLEAN, None),
        HiveType::TinyInt => leaf(Physical::INT32, Some(LogicalType::integer(8, true))),
        HiveType::SmallInt => leaf(Physical::INT32, Some(LogicalType::integer(16, true))),
        HiveType::Int => leaf(Physical::INT32, None),
        HiveType::BigInt => leaf(Physical::INT64, None),
        HiveType::Float => leaf(Physical::FLOAT, None),
        HiveType::Double => leaf(Physical::DOUBLE, None),
        HiveType::Date => leaf(Physical::INT32, Some(LogicalType::Date)),
        HiveType::Binary => leaf(Physical::BYTE_ARRAY, None),
        HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => {
            leaf(Physical::BYTE_ARRAY, Some(LogicalType::String))
        }
        HiveType::Timestamp => {
            let int64 = |unit| {
                leaf(Physical::INT64, Some(LogicalType::timestamp(options.has_instants, unit)))
            };
            match options.timestamps {
                TimestampUnit::Micros => int64(TimeUnit::MICROS),
                TimestampUnit::Nanos => int64(TimeUnit::NANOS),
                TimestampUnit::Exact => leaf(Physical::INT96, None),
            }
        }
        &HiveType::Decimal { precision, scale } => {
            let logical = Some(LogicalType::decimal(scale.into(), precision.into()));
            let decimal = match precision {
                ..=18 if options.modern => leaf(Physical::INT64, logical),
                _ => leaf(Physical::FIXED_LEN_BYTE_ARRAY, logical).with_length(width(precision)),
            };
            decimal.with_precision(precision.into()).with_scale(scale.into())
        }
        HiveType::Array(item) => {
            let items = vec![optional("element", item, options)?];
            let list = group("list", Repetition::REPEATED, None, items)?;
            return group(name, repetition, Some(LogicalType::List), vec![list]);
        }
        HiveType::Map(key, value) => {
            let key = field("key", key, Repetition::REQUIRED, options)?;
            let pair = vec![key, optional("value", value, options)?];
            let pairs = group("key_value", Repetition::REPEATED, None, pair)?;
            return group(name, repetition, Some(LogicalType::Map), vec![pairs]);
        }
        HiveType::Struct(fields) => {
            let fields = fields.iter().map(|(name, field)| optional(name, field, options));
            return group(name, repetition, None, fields.collect::<Result<_>>()?);
        }
    };
    Ok(Arc::new(built.build()?))
}

fn group(
    name: &str,
    repetition: Repetition,
    logical: Option<LogicalType>,
    fields: Vec<TypePtr>,
) -> Result<TypePtr> {
    let group = Type::group_type_builder(name).with_repetition(repetition);
    Ok(Arc::new(group.with_logical_type(logical).with_fields(fields).build()?))
}

/// The fewest bytes that hold `precision` digits and a sign.
fn width(precision: u8) -> i32 {
    let bits = u128::BITS - (10u128.pow(precision.into()) - 1).leading_zeros() + 1;
    bits.div_ceil(8) as i32
}

/// The same schema with INT96 as twelve plain bytes, which are encoded alike. The Arrow reader
/// would wrap such timestamps or cut their digits without a word.
pub fn with_raw_int96(node: &TypePtr) -> Result<TypePtr> {
    let info = node.get_basic_info();
    match node.as_ref() {
        Type::PrimitiveType { physical_type: Physical::INT96, .. } => {
            let bytes = Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY);
            Ok(Arc::new(bytes.with_repetition(info.repetition()).with_length(12).build()?))
        }
        Type::PrimitiveType { .. } => Ok(node.clone()),
        Type::GroupType { fields, .. } => Ok(Arc::new(Type::GroupType {
            basic_info: info.clone(),
            fields: fields.iter().map(with_raw_int96).collect::<Result<_>>()?,
        })),
    }
}
