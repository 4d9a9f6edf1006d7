//! What the JSON schemas of Iceberg and Delta have in common.

use itertools::Itertools;
use serde_json::Value as Json;
use skep_layout::HiveType;
use skep_storage::format::MappedField;

pub(crate) fn items(list: &Json) -> impl DoubleEndedIterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

/// `decimal(10, 2)`
pub(crate) fn decimal(name: &str) -> Option<HiveType> {
    let (precision, scale) = name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
    let data_type = HiveType::Decimal {
        precision: precision.trim().parse().ok()?,
        scale: scale.trim().parse().ok()?,
    };
    data_type.validate().ok().map(|()| data_type)
}

/// A struct, a map or else an array, of these parts.
pub(crate) fn nested(kind: &str, children: &[MappedField]) -> Result<HiveType, String> {
    let part = |position: usize| Box::new(children[position].data_type.clone());
    match kind {
        "struct" if let Some(clash) = repeated_name(children) => Err(clash),
        "struct" => Ok(HiveType::Struct(
            children.iter().map(|child| (child.name.clone(), child.data_type.clone())).collect(),
        )),
        "map" => Ok(HiveType::Map(part(0), part(1))),
        _ => Ok(HiveType::Array(part(0))),
    }
}

pub(crate) fn repeated_name(fields: &[MappedField]) -> Option<String> {
    let name = fields.iter().map(|field| &field.name).duplicates().next()?;
    Some(format!(
        "several fields are named `{name}` in one case or another, and skep's names ignore case"
    ))
}
