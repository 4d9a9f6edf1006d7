//! Reads a snapshot's manifest list and its manifests.

use std::collections::BTreeMap;

use arrow::array::StructArray;
use arrow_avro::reader::ReaderBuilder;
use arrow_avro::schema::{AvroSchema, SCHEMA_METADATA_KEY};
use itertools::Itertools;
use skep_layout::Value;
use skep_layout::transform::Subtype;
use skep_runtime::Resources;
use skep_storage::Location;
use skep_storage::format::caught;

use super::metadata::Snapshot;
use super::summaries::Summaries;
use super::{Iceberg, values};
use crate::cell::Cell;
use crate::listing::{path_in, readers};
use crate::{ColumnClaims, FaultKind, LogFault, Result};

pub(super) const DELETED: usize = 2;

/// A manifest as its list describes it.
#[derive(Default)]
struct Listed {
    path: String,
    spec: Option<i32>,
    sequence: i64,
    snapshot: Option<i64>,
    summaries: Summaries,
}

/// A manifest's record of a data file or a delete file.
pub(super) struct Entry {
    /// 0 for existing, 1 for added, or [`DELETED`].
    pub status: usize,
    pub content: i64,
    pub path: String,
    pub format: String,
    pub spec: i32,
    pub partition: Vec<Value>,
    pub sequence: i64,
    pub snapshot: Option<i64>,
    pub rows: i64,
    pub bytes: i64,
    pub order: Option<i32>,
    pub columns: Vec<ColumnClaims>,
    pub is_encrypted: bool,
    pub equality_ids: Vec<i32>,
    /// The one data file that a delete file is for.
    pub referenced: Option<String>,
    pub offset: Option<i64>,
}

/// An Avro file.
struct Records {
    batches: Vec<StructArray>,
    bytes: usize,
    spec: Option<i32>,
}

impl Records {
    /// The fault is that of a file that is missing or malformed.
    fn read(
        location: &Location,
        path: &str,
        what: &str,
        snapshot: Option<i64>,
    ) -> Result<Result<Self, LogFault>> {
        let Some(bytes) = location.read()? else {
            return Ok(Err(LogFault::missing(path, snapshot, what)));
        };
        let decoded = caught(|| {
            let mut reader = ReaderBuilder::new().build(&bytes[..])?;
            if let Some(schema) =
                reader.avro_header().get(SCHEMA_METADATA_KEY).and_then(without_empty_partition)
            {
                reader = ReaderBuilder::new().with_reader_schema(schema).build(&bytes[..])?;
            }
            let header = reader.avro_header();
            let spec = header
                .get("partition-spec-id")
                .and_then(|id| str::from_utf8(id).ok()?.parse().ok());
            // The crate takes the end of the bytes for the end of the file, wherever it comes.
            if !bytes.ends_with(&header.sync()) {
                return Err(arrow::error::ArrowError::ParseError("it is cut short".to_owned()));
            }
            Ok(Self {
                batches: reader.map_ok(StructArray::from).try_collect()?,
                bytes: bytes.len(),
                spec,
            })
        });
        Ok(decoded
            .and_then(|read| read.map_err(|cause| cause.to_string()))
            .map_err(|cause| malformed(path, what, snapshot, &cause)))
    }

    fn each<T>(&self, read: impl Fn(Cell) -> Option<T>) -> Option<Vec<T>> {
        self.batches
            .iter()
            .flat_map(|batch| {
                (0..arrow::array::Array::len(batch)).map(move |row| Cell::at(batch, row))
            })
            .map(|record| read(record?))
            .collect()
    }
}

/// The partition of an unpartitioned table is a record with no fields, which the crate can skip but not read.
fn without_empty_partition(schema: &[u8]) -> Option<AvroSchema> {
    let mut schema: serde_json::Value = serde_json::from_slice(schema).ok()?;
    let file = schema
        .get_mut("fields")?
        .as_array_mut()?
        .iter_mut()
        .find(|field| field["name"] == "data_file")?;
    let fields = file.pointer_mut("/type/fields")?.as_array_mut()?;
    fields.remove(
        fields
            .iter()
            .position(|field| field["type"]["fields"].as_array().is_some_and(Vec::is_empty))?,
    );
    Some(AvroSchema::new(schema.to_string()))
}

fn malformed(path: &str, what: &str, snapshot: Option<i64>, cause: &str) -> LogFault {
    LogFault::of_file(
        FaultKind::Malformed,
        path,
        snapshot,
        format!("this {what} cannot be read: {cause}"),
    )
}

impl Iceberg {
    /// Those of the manifests that can be read.
    pub(super) fn live_entries(
        &self,
        snapshot: &Snapshot,
        faults: &mut Vec<LogFault>,
        resources: &Resources,
    ) -> Result<Vec<Entry>> {
        let manifests =
            self.manifests(snapshot)?.map_err(|fault| faults.push(fault)).unwrap_or_default();
        let mut live = Vec::new();
        for (entries, fault) in
            readers(&self.root, resources).run_units(&manifests, |listed| self.entries(listed))?
        {
            live.extend(entries.into_iter().filter(|entry| entry.status != DELETED));
            faults.extend(fault);
        }
        Ok(live)
    }

    fn manifests(&self, snapshot: &Snapshot) -> Result<Result<Vec<Listed>, LogFault>> {
        let Some(list) = &snapshot.manifest_list else {
            return Ok(Ok(snapshot
                .manifests
                .iter()
                .map(|path| Listed { path: path.clone(), ..Listed::default() })
                .collect()));
        };
        let (location, what, id) =
            (self.locate(list)?, "manifest list", Some(snapshot.snapshot_id));
        let path = path_in(&self.root, &location);
        let listed = |record: Cell| {
            Some(Listed {
                path: record.field("manifest_path")?.text()?.to_owned(),
                spec: record.number("partition_spec_id").map(|id| id as i32),
                sequence: record.number("sequence_number").unwrap_or(0),
                snapshot: record.number("added_snapshot_id"),
                summaries: Summaries::of(record),
            })
        };
        let records = Records::read(&location, &path, what, id)?;
        Ok(records.and_then(|records| {
            records
                .each(listed)
                .ok_or_else(|| malformed(&path, what, id, "a record has no manifest_path"))
        }))
    }

    fn entries(&self, listed: &Listed) -> Result<(Vec<Entry>, Option<LogFault>)> {
        let (location, what) = (self.locate(&listed.path)?, "manifest");
        let path = path_in(&self.root, &location);
        let bad = |cause: &str| (Vec::new(), Some(malformed(&path, what, listed.snapshot, cause)));
        let records = match Records::read(&location, &path, what, listed.snapshot)? {
            Ok(records) => records,
            Err(fault) => return Ok((Vec::new(), Some(fault))),
        };
        let spec = listed.spec.or(records.spec).unwrap_or(0);
        let Some(fields) = self.specs.get(&spec) else {
            return Ok(bad(&format!("the table has no partition spec {spec}")));
        };
        let Some(entries) = records.each(|record| self.entry(record, listed, spec)) else {
            return Ok(bad(
                "an entry lacks a required field, or has a partition that is not of its spec",
            ));
        };
        if listed.summaries.show_a_cut(records.bytes, &entries) {
            return Ok(bad("it is shorter, and has fewer entries, than its list says"));
        }
        let examples = listed.summaries.refuted(records.bytes, &entries, fields);
        let fault = (!examples.is_empty()).then(|| {
            let fault = LogFault::of_file(
                FaultKind::WrongStatistics,
                &path,
                listed.snapshot,
                "what the manifest list says of this manifest is false",
            );
            LogFault { count: examples.len() as u64, examples, ..fault }
        });
        Ok((entries, fault))
    }

    fn entry(&self, record: Cell, listed: &Listed, spec: i32) -> Option<Entry> {
        const PATH_FIELD: i64 = 2147483546;
        let file = record.field("data_file")?;
        let stored = file.field("partition").into_iter().flat_map(Cell::fields).collect_vec();
        let fields = self.specs.get(&spec).filter(|fields| fields.len() == stored.len())?;
        let partition = stored.into_iter().zip(fields).map(|(cell, field)| {
            let value = cell.map_or(Some(Value::Null), Cell::value)?;
            field
                .as_ref()
                .map_or(Some(value.clone()), |field| values::of_partition(value, &field.term))
        });
        let by_id = |name: &str| {
            file.field(name)
                .into_iter()
                .flat_map(Cell::items)
                .filter_map(|pair| Some((pair.number("key")?, pair.field("value")?)))
        };
        let path_bound = |name: &str| {
            by_id(name)
                .find(|(id, _)| *id == PATH_FIELD)
                .and_then(|(_, bound)| str::from_utf8(bound.bytes()?).ok())
        };
        let only_path =
            path_bound("lower_bounds").filter(|lower| Some(*lower) == path_bound("upper_bounds"));

        let mut columns = BTreeMap::<i64, ColumnClaims>::new();
        for name in [
            "value_counts",
            "null_value_counts",
            "nan_value_counts",
            "lower_bounds",
            "upper_bounds",
        ] {
            for (id, cell) in by_id(name) {
                let Some(field) =
                    self.schema.column(id as i32).filter(|field| !field.data_type.is_nested())
                else {
                    continue;
                };
                let claims = columns.entry(id).or_insert_with(|| ColumnClaims {
                    column: field.name.clone(),
                    ..ColumnClaims::default()
                });
                // Writers disagree on the order of UUIDs.
                let bound = || {
                    values::of_bytes(
                        cell.bytes().filter(|_| field.subtype != Subtype::Uuid)?,
                        &field.data_type,
                        field.subtype,
                    )
                };
                match name {
                    "value_counts" => claims.values = cell.integer(),
                    "null_value_counts" => claims.nulls = cell.integer(),
                    "nan_value_counts" => claims.nans = cell.integer(),
                    "lower_bounds" => claims.lower = bound(),
                    _ => claims.upper = bound(),
                }
            }
        }
        Some(Entry {
            status: usize::try_from(record.number("status")?)
                .ok()
                .filter(|status| *status <= DELETED)?,
            content: file.number("content").unwrap_or(0),
            path: file.field("file_path")?.text()?.to_owned(),
            format: file.field("file_format")?.text()?.to_uppercase(),
            spec,
            partition: partition.collect::<Option<_>>()?,
            sequence: record.number("sequence_number").unwrap_or(listed.sequence),
            snapshot: record.number("snapshot_id").or(listed.snapshot),
            rows: file.number("record_count")?,
            bytes: file.number("file_size_in_bytes")?,
            order: file.number("sort_order_id").map(|id| id as i32),
            columns: columns.into_values().collect(),
            is_encrypted: file
                .field("key_metadata")
                .and_then(Cell::bytes)
                .is_some_and(|key| !key.is_empty()),
            equality_ids: file
                .field("equality_ids")
                .into_iter()
                .flat_map(Cell::items)
                .filter_map(|id| Some(id.integer()? as i32))
                .collect(),
            referenced: file
                .field("referenced_data_file")
                .and_then(Cell::text)
                .or(only_path)
                .map(str::to_owned),
            offset: file.number("content_offset"),
        })
    }
}
