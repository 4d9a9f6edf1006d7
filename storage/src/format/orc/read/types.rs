//! The footer's flat list of types, as Arrow fields.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, TimeUnit, UnionFields, UnionMode};
use orc_rust::proto::Type;
use orc_rust::proto::r#type::Kind;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use skep_layout::HiveType;

use crate::format::conform::HIVE_TYPE;
use crate::format::fault::{Fault, Outcome};

const DEEPEST: usize = 100;

/// The file's columns. Their numbers must count up in pre-order, so the types form a tree.
pub fn fields(types: &[Type]) -> Outcome<Fields> {
    match field(types, &mut 0, "", 0)?.data_type() {
        DataType::Struct(fields) => Ok(fields.clone()),
        _ => Err(Fault::Mismatch("its rows are single values, not structs of columns".into())),
    }
}

fn field(types: &[Type], next: &mut usize, name: &str, depth: usize) -> Outcome<Field> {
    let malformed = || Fault::damaged("its types are malformed or nested too deep");
    let node = types.get(*next).filter(|_| depth <= DEEPEST).ok_or_else(malformed)?;
    *next += 1;
    let mut children = Vec::new();
    for (place, &child) in node.subtypes.iter().enumerate() {
        if child as usize != *next {
            return Err(malformed());
        }
        let name = node.field_names.get(place).map_or("item", String::as_str);
        children.push(field(types, next, name, depth + 1)?);
    }
    let unreadable = DataType::Union(UnionFields::empty(), UnionMode::Sparse);
    let data_type = match (Kind::try_from(node.kind.unwrap_or(0)), children.as_slice()) {
        (Ok(Kind::Struct), _) => DataType::Struct(children.into()),
        (Ok(Kind::List), [item]) => DataType::List(Arc::new(item.clone())),
        (Ok(Kind::Map), [_, _]) => {
            DataType::Map(Arc::new(Field::new_struct("entries", children, false)), false)
        }
        (Ok(Kind::Union) | Err(_), _) => unreadable,
        (Ok(kind), []) => primitive(kind, node).ok_or_else(malformed)?,
        _ => return Err(malformed()),
    };
    let bounded = match node.kind() {
        Kind::Char => Some(HiveType::Char(node.maximum_length())),
        Kind::Varchar => Some(HiveType::Varchar(node.maximum_length())),
        _ => None,
    };
    let named = bounded.and_then(|bounded| serde_json::to_string(&bounded).ok());
    let metadata: HashMap<_, _> =
        named.map(|named| (HIVE_TYPE.into(), named)).into_iter().chain(field_id(node)).collect();
    Ok(Field::new(name, data_type, true).with_metadata(metadata))
}

/// Iceberg's id of a column, as the metadata that a Parquet field would have.
pub(super) fn field_id(node: &Type) -> Option<(String, String)> {
    node.attributes
        .iter()
        .find(|pair| pair.key() == "iceberg.id")
        .map(|pair| (PARQUET_FIELD_ID_META_KEY.into(), pair.value().to_owned()))
}

fn primitive(kind: Kind, node: &Type) -> Option<DataType> {
    Some(match kind {
        Kind::Boolean => DataType::Boolean,
        Kind::Byte => DataType::Int8,
        Kind::Short => DataType::Int16,
        Kind::Int => DataType::Int32,
        Kind::Long => DataType::Int64,
        Kind::Float => DataType::Float32,
        Kind::Double => DataType::Float64,
        Kind::String | Kind::Varchar | Kind::Char => DataType::Utf8,
        Kind::Binary => DataType::Binary,
        Kind::Date => DataType::Date32,
        Kind::Timestamp | Kind::TimestampInstant => DataType::Timestamp(TimeUnit::Nanosecond, None),
        Kind::Decimal => {
            let (precision, scale) = decimal(node)?;
            DataType::Decimal128(precision, scale)
        }
        Kind::List | Kind::Map | Kind::Struct | Kind::Union => return None,
    })
}

/// Hive 0.11 had no precision or scale; later versions read its decimals as (38, 10).
pub fn decimal(node: &Type) -> Option<(u8, i8)> {
    match (node.precision(), node.scale()) {
        (0, _) => Some((38, 10)),
        (precision @ ..=38, scale) if scale <= precision => Some((precision as u8, scale as i8)),
        _ => None,
    }
}
