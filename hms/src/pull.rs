//! The metastore's records as a registration.

use hive_metastore as thrift;
use skep_hiveql::{BucketClause, Properties, TableDefinition, parse_type, storage};
use skep_layout::{
    BucketHash, Column, Direction, Format, Skew, SortColumn, TableName, TableSpec, property,
};

use crate::records::{properties, string, strings};
use crate::{Error, Metastore, Partition, Registration, Result, spark};

/// Names the skep table that a pushed one came from.
pub(crate) const ORIGIN: &str = "skep.origin";

impl Metastore {
    pub(crate) fn keys_of(&self, name: &TableName) -> Result<Vec<skep_layout::Constraint>> {
        self.catalog.keys().map_or(Ok(Vec::new()), |holder| holder.keys_of(name))
    }

    pub fn pull(&self, name: &TableName) -> Result<Registration> {
        let table = self.catalog.table(name)?.ok_or_else(|| {
            self.catalog.refusal("get_table_req", &format!("there is no table {name}"))
        })?;
        if let Some(spec) = crate::lakehouse::spec(&self.uri, name, &table) {
            return Ok(Registration {
                name: name.clone(),
                spec,
                location: location(&table),
                totals: None,
                partitions: Vec::new(),
                lists_partitions: false,
                knows_version_2: true,
            });
        }
        let mut spec = spec(name, &table)?;
        spec.constraints.iter_mut().for_each(|key| key.validated = false);
        for key in self.keys_of(name)? {
            match spec
                .constraints
                .iter_mut()
                .find(|known| known.kind == key.kind && known.columns == key.columns)
            {
                Some(known) => known.rely = key.rely,
                None => spec.constraints.push(key),
            }
        }
        spec.validate().map_err(|error| undefined(name, error))?;
        let mut partitions = Vec::new();
        // Athena works out projected partitions from the table's properties, and registers none.
        let is_projected = spec
            .properties
            .get("projection.enabled")
            .is_some_and(|on| on.eq_ignore_ascii_case("true"));
        if is_projected && spec.properties.contains_key("storage.location.template") {
            return Err(Error::unsupported(
                name,
                "has projected partitions at locations from a template, which skep does not follow",
            ));
        }
        let lists_partitions = spark::lists_partitions(&table) && !is_projected;
        if lists_partitions && !spec.partition_columns.is_empty() {
            for record in self.catalog.partitions(name)? {
                partitions.push(partition(name, &table, &spec, &record)?);
            }
        }
        Ok(Registration {
            name: name.clone(),
            spec,
            location: location(&table),
            totals: None,
            partitions,
            lists_partitions,
            knows_version_2: true,
        })
    }
}

/// The spec, with only those constraints that its properties hold.
pub(crate) fn spec(name: &TableName, table: &thrift::Table) -> Result<TableSpec> {
    if let Some(kind) = foreign_kind(table) {
        return Err(Error::unsupported(name, format!("is {kind}, which skep cannot read")));
    }
    let descriptor = table.sd.clone().unwrap_or_default();
    let skew = descriptor.skewed_info.as_ref().map(|skew| Skew {
        columns: strings(&skew.skewed_col_names),
        values: skew
            .skewed_col_values
            .iter()
            .flatten()
            .map(|key| key.iter().map(ToString::to_string).collect())
            .collect(),
    });
    let mut definition = TableDefinition {
        columns: columns(name, &descriptor.cols)?,
        partition_columns: columns(name, &table.partition_keys)?,
        buckets: buckets(&descriptor),
        skew: skew.filter(|skew| !skew.columns.is_empty()),
        format: Some(format(name, &descriptor)?),
        properties: properties(&table.parameters),
        ..TableDefinition::default()
    };
    definition.properties.remove(ORIGIN);
    definition.adopt(&serde_properties(&descriptor));
    spark::read_schema(&mut definition).map_err(|cause| Error::unsupported(name, cause))?;
    let spec =
        definition.spec(name, &name.database, true).map_err(|error| undefined(name, error))?;
    // In a metastore, no version means the first.
    Ok(TableSpec { unstated_version: false, ..spec })
}

pub(crate) fn partition(
    name: &TableName,
    table: &thrift::Table,
    spec: &TableSpec,
    record: &thrift::Partition,
) -> Result<Partition> {
    let descriptor = record.sd.clone().unwrap_or_default();
    let (location, own) = (string(&descriptor.location), format(name, &descriptor)?);
    let of_table = table.sd.clone().unwrap_or_default();
    let mut bearing = Properties::new();
    storage::adopt_properties(&spec.format, &serde_properties(&descriptor), &mut bearing);
    let is_read_otherwise = bearing
        .iter()
        .any(|(key, value)| spec.properties.get(key) != Some(value) && !key.starts_with("avro."));
    if own != format(name, &of_table)? || is_read_otherwise {
        let cause = format!(
            "has a partition at {location} that is stored as {own}, or with other SerDe properties than the table; skep reads one format for each table"
        );
        return Err(Error::unsupported(name, cause));
    }
    let bucketing = match spec.bucketing.as_ref().map(|bucketing| bucketing.hash) {
        None | Some(BucketHash::Spark) => spec.bucketing.clone(),
        Some(hash) => {
            let own = TableDefinition {
                properties: properties(&record.parameters),
                ..TableDefinition::default()
            };
            match own.properties.contains_key(property::BUCKETS) {
                true => own.carried_buckets(Some(hash)).map_err(|error| undefined(name, error))?,
                false if buckets(&descriptor) == buckets(&of_table) => spec.bucketing.clone(),
                false => buckets(&descriptor).map(|buckets| buckets.with_hash(hash)),
            }
        }
    };
    TableSpec { bucketing: bucketing.clone(), ..spec.clone() }
        .validate()
        .map_err(|error| undefined(name, error))?;
    Ok(Partition { values: strings(&record.values), location, bucketing, totals: None })
}

/// What the table is, if its rows are not simply the files under its locations.
fn foreign_kind(table: &thrift::Table) -> Option<String> {
    let parameters = properties(&table.parameters);
    let lower = |key: &str| parameters.get(key).map(|value| value.to_lowercase());
    let provider = lower("spark.sql.sources.provider")
        .filter(|name| !["parquet", "orc", "avro", "csv", "json", "hive"].contains(&name.as_str()));
    let descriptor = table.sd.as_ref();
    match table.table_type.as_deref() {
        Some("VIRTUAL_VIEW") => Some("a view".into()),
        Some("INDEX_TABLE") => Some("one of Hive's index tables".into()),
        _ if lower("transactional").as_deref() == Some("true") => {
            Some("a transactional table".into())
        }
        _ if descriptor.is_some_and(|own| own.stored_as_sub_directories == Some(true)) => {
            Some("list-bucketed".into())
        }
        _ if let Some(format) = lower("table_type").or(provider).or(lower("storage_handler")) => {
            Some(format!("a table of {format}"))
        }
        _ => descriptor
            .is_none_or(|own| string(&own.location).is_empty())
            .then(|| "a table with no location".into()),
    }
}

fn columns(table: &TableName, fields: &Option<Vec<thrift::FieldSchema>>) -> Result<Vec<Column>> {
    let column = |field: &thrift::FieldSchema| {
        let (name, spelled) = (string(&field.name), string(&field.r#type));
        let data_type = parse_type(&spelled).map_err(|error| {
            Error::unsupported(
                table,
                format!("has the column `{name}` of type {spelled}: {}", error.message),
            )
        })?;
        Ok(Column {
            comment: field.comment.as_ref().map(ToString::to_string),
            ..Column::new(&name, data_type)
        })
    };
    fields.iter().flatten().map(column).collect()
}

pub(crate) fn buckets(descriptor: &thrift::StorageDescriptor) -> Option<BucketClause> {
    let count = u32::try_from(descriptor.num_buckets?).ok().filter(|count| *count > 0)?;
    let columns: Vec<_> =
        strings(&descriptor.bucket_cols).iter().map(|name| name.to_lowercase()).collect();
    let key = |order: &thrift::Order| SortColumn {
        name: string(&order.col).to_lowercase(),
        direction: if order.order == Some(0) {
            Direction::Descending
        } else {
            Direction::Ascending
        },
    };
    let sort = descriptor.sort_cols.iter().flatten().map(key).collect();
    (!columns.is_empty()).then_some(BucketClause { columns, sort, count })
}

fn format(table: &TableName, descriptor: &thrift::StorageDescriptor) -> Result<Format> {
    let serde = descriptor.serde_info.clone().unwrap_or_default();
    storage::format(
        serde.serialization_lib.as_deref(),
        descriptor.input_format.as_deref(),
        &properties(&serde.parameters),
    )
    .map_err(|error| undefined(table, error))
}

fn serde_properties(descriptor: &thrift::StorageDescriptor) -> Properties {
    descriptor.serde_info.as_ref().map(|serde| properties(&serde.parameters)).unwrap_or_default()
}

/// Spark may give Hive a placeholder, and keep the real one among the SerDe's properties.
fn location(table: &thrift::Table) -> String {
    let descriptor = table.sd.clone().unwrap_or_default();
    let stated = string(&descriptor.location);
    serde_properties(&descriptor)
        .remove("path")
        .filter(|_| stated.ends_with("__PLACEHOLDER__"))
        .unwrap_or(stated)
}

fn undefined(table: &TableName, error: skep_layout::Error) -> Error {
    Error::unsupported(table, format!("has a definition that skep cannot take: {error}"))
}
