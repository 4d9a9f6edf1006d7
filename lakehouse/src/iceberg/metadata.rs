//! A table's `metadata.json`.

use std::collections::BTreeMap;
use std::io::Read;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value as Json;
use skep_storage::Location;

use crate::{Error, Result};

#[derive(Deserialize, Default)]
#[serde(rename_all = "kebab-case", default)]
pub(super) struct Metadata {
    format_version: u32,
    pub location: String,
    schemas: Vec<Json>,
    /// Version 1 may have just one schema and one spec.
    schema: Option<Json>,
    partition_spec: Option<Vec<TransformField>>,
    current_schema_id: Option<i64>,
    partition_specs: Vec<Spec>,
    pub default_spec_id: i32,
    pub sort_orders: Vec<SortOrder>,
    pub default_sort_order_id: i32,
    pub properties: BTreeMap<String, String>,
    current_snapshot_id: Option<i64>,
    snapshots: Vec<Snapshot>,
    refs: BTreeMap<String, Reference>,
    encryption_keys: Vec<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Spec {
    spec_id: i32,
    fields: Vec<TransformField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct SortOrder {
    pub order_id: i32,
    pub fields: Vec<TransformField>,
}

/// A field of a partition spec or of a sort order.
#[derive(Deserialize, Default)]
#[serde(rename_all = "kebab-case", default)]
pub(super) struct TransformField {
    pub name: String,
    pub transform: String,
    pub source_id: Option<i32>,
    pub source_ids: Vec<i32>,
    pub direction: String,
    pub null_order: String,
}

#[derive(Deserialize, Clone)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Snapshot {
    pub snapshot_id: i64,
    pub manifest_list: Option<String>,
    /// Version 1 may list them here.
    #[serde(default)]
    pub manifests: Vec<String>,
    schema_id: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Reference {
    snapshot_id: i64,
    r#type: String,
}

impl Metadata {
    pub fn read(file: &Location) -> Result<Self> {
        let bytes = file.read()?.ok_or_else(|| Error::bad(file, "there is no such file"))?;
        let text: Box<dyn Read> = match file.name().contains(".gz") {
            true => Box::new(std::io::BufReader::new(flate2::read::GzDecoder::new(&bytes[..]))),
            false => Box::new(&bytes[..]),
        };
        let metadata: Self = serde_json::from_reader(text).map_err(|cause| {
            Error::bad(file, format!("it is not Iceberg's table metadata: {cause}"))
        })?;
        match metadata.format_version {
            0 => Err(Error::bad(
                file,
                "it is not Iceberg's table metadata: it has no format-version",
            )),
            _ => Ok(metadata),
        }
    }

    pub fn unsupported(&self) -> impl Iterator<Item = String> {
        let version = (self.format_version > 3).then(|| {
            format!(
                "it has version {} of Iceberg's format, and skep reads 1 to 3",
                self.format_version
            )
        });
        let is_encrypted =
            !self.encryption_keys.is_empty() || self.properties.contains_key("encryption.key-id");
        version.into_iter().chain(
            is_encrypted
                .then(|| "it has table encryption, which skep does not implement".to_owned()),
        )
    }

    /// A snapshot by its id, or by a branch or a tag, and the schema to read it with. A branch has the table's.
    pub fn choose(&self, version: Option<&str>) -> Result<(Option<Snapshot>, Option<i64>), String> {
        let reference = version.and_then(|name| self.refs.get(name));
        let id = match version {
            Some(version) => {
                Some(reference.map(|found| found.snapshot_id).or(version.parse().ok()))
            }
            None => self.current_snapshot_id.filter(|id| *id != -1).map(Some),
        };
        let Some(id) = id else { return Ok((None, self.current_schema_id)) };
        let Some(snapshot) =
            self.snapshots.iter().find(|snapshot| Some(snapshot.snapshot_id) == id)
        else {
            let known = self
                .refs
                .keys()
                .cloned()
                .chain(
                    self.snapshots
                        .iter()
                        .rev()
                        .take(5)
                        .map(|snapshot| snapshot.snapshot_id.to_string()),
                )
                .join(", ");
            let wanted = version.map_or_else(|| id.unwrap_or_default().to_string(), str::to_owned);
            return Err(format!(
                "it has no snapshot, branch or tag {wanted}; it has {}",
                if known.is_empty() { "none" } else { &known }
            ));
        };
        let is_past = version.is_some() && reference.is_none_or(|found| found.r#type != "branch");
        Ok((
            Some(snapshot.clone()),
            snapshot.schema_id.filter(|_| is_past).or(self.current_schema_id),
        ))
    }

    /// The oldest first.
    pub fn schemas(&self) -> impl DoubleEndedIterator<Item = &Json> {
        self.schemas.iter().chain(self.schema.as_ref().filter(|_| self.schemas.is_empty()))
    }

    pub fn specs(&self) -> impl Iterator<Item = (i32, &Vec<TransformField>)> {
        let only = self.partition_spec.as_ref().filter(|_| self.partition_specs.is_empty());
        self.partition_specs
            .iter()
            .map(|spec| (spec.spec_id, &spec.fields))
            .chain(only.map(|fields| (0, fields)))
    }
}
