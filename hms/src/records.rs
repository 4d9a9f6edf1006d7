//! A registration as the metastore's records.

use hive_metastore as thrift;
use pilota::{AHashMap, FastStr};
use skep_hiveql::{Properties, TableDefinition, print, storage};
use skep_layout::{BucketHash, Bucketing, Column, Direction, Format, property};

use crate::client::text;
use crate::{Error, Partition, Registration, Result, Totals, spark};

pub(crate) const ROWS: &str = "numRows";
pub(crate) const BYTES: &str = "totalSize";

pub(crate) fn table(table: &Registration) -> Result<thrift::Table> {
    let Registration { name, location, totals, .. } = table;
    let spec = &table.declared_spec();
    let mut parameters = TableDefinition::of(spec).properties;
    parameters.insert("EXTERNAL".into(), "TRUE".into());
    parameters.extend(spec.comment.clone().map(|comment| ("comment".into(), comment)));
    parameters.extend(spark::properties(spec));
    parameters.extend(statistics(*totals));
    let mut descriptor = descriptor(table, location, spec.bucketing.as_ref())?;
    descriptor.skewed_info = spec.skew.as_ref().map(|skew| thrift::SkewedInfo {
        skewed_col_names: Some(texts(&skew.columns)),
        skewed_col_values: Some(skew.values.iter().map(|key| texts(key)).collect()),
        skewed_col_value_location_maps: Some(AHashMap::default()),
    });
    Ok(thrift::Table {
        db_name: Some(text(&name.database)),
        table_name: Some(text(&name.table)),
        table_type: Some(text("EXTERNAL_TABLE")),
        owner: std::env::var("USER").ok().map(FastStr::from),
        sd: Some(descriptor),
        partition_keys: Some(fields(&spec.partition_columns)),
        parameters: Some(map(parameters)),
        ..Default::default()
    })
}

pub(crate) fn partition(table: &Registration, partition: &Partition) -> Result<thrift::Partition> {
    let hashes =
        [&table.spec.bucketing, &partition.bucketing].map(|own| own.as_ref().map(|own| own.hash));
    let is_spark = hashes[0] == Some(BucketHash::Spark);
    if matches!(hashes, [Some(a), Some(b)] if a != b)
        || (is_spark && partition.bucketing != table.spec.bucketing)
    {
        let cause = format!(
            "has a partition at {} whose layout a metastore cannot tell from the table's; run skep repair",
            partition.location
        );
        return Err(Error::unsupported(&table.name, cause));
    }
    let declared = table.declared(hashes[0].and(partition.bucketing.as_ref()));
    let mut parameters = statistics(partition.totals);
    if partition.bucketing != table.spec.bucketing
        && (table.withholds_buckets() || declared != partition.bucketing)
    {
        let clause = partition.bucketing.as_ref().map(|own| print::buckets(&own.into()));
        parameters.insert(property::BUCKETS.into(), clause.unwrap_or_default());
    }
    Ok(thrift::Partition {
        db_name: Some(text(&table.name.database)),
        table_name: Some(text(&table.name.table)),
        values: Some(texts(&partition.values)),
        sd: Some(descriptor(table, &partition.location, declared.as_ref())?),
        parameters: Some(map(parameters)),
        ..Default::default()
    })
}

fn descriptor(
    table: &Registration,
    location: &str,
    bucketing: Option<&Bucketing>,
) -> Result<thrift::StorageDescriptor> {
    let format = &table.spec.format;
    let classes = storage::classes(format);
    let classes = classes.ok_or_else(|| {
        Error::unsupported(
            &table.name,
            format!("is stored as {format} in a way for which skep knows no classes of Hive"),
        )
    })?;
    let mut serde = match format {
        Format::Text(options) => storage::serde_properties(options),
        _ => Properties::new(),
    };
    // Hive would take Spark's buckets for its own, and miss rows.
    let is_spark = bucketing.is_some_and(|bucketing| bucketing.hash == BucketHash::Spark);
    let bucketing = bucketing.filter(|_| !is_spark);
    if is_spark {
        serde.insert("path".into(), location.into());
    }
    let order = |key: &skep_layout::SortColumn| thrift::Order {
        col: Some(text(&key.name)),
        order: Some((key.direction == Direction::Ascending).into()),
    };
    Ok(thrift::StorageDescriptor {
        cols: Some(fields(&table.spec.columns)),
        location: Some(text(location)),
        input_format: Some(text(classes.input)),
        output_format: Some(text(classes.output)),
        compressed: Some(false),
        num_buckets: Some(bucketing.map_or(-1, |bucketing| bucketing.count as i32)),
        serde_info: Some(thrift::SerDeInfo {
            name: None,
            serialization_lib: Some(text(classes.serde)),
            parameters: Some(map(serde)),
        }),
        bucket_cols: Some(bucketing.map(|bucketing| texts(&bucketing.columns)).unwrap_or_default()),
        sort_cols: Some(
            bucketing.iter().flat_map(|bucketing| &bucketing.sort).map(order).collect(),
        ),
        parameters: Some(AHashMap::default()),
        ..Default::default()
    })
}

fn statistics(totals: Option<Totals>) -> Properties {
    let Some(Totals { files, bytes, rows }) = totals else { return Properties::new() };
    let known = [("numFiles", Some(files as u64)), (BYTES, Some(bytes)), (ROWS, rows)];
    known
        .into_iter()
        .filter_map(|(key, count)| Some((key.to_owned(), count?.to_string())))
        .collect()
}

fn fields(columns: &[Column]) -> Vec<thrift::FieldSchema> {
    let field = |column: &Column| thrift::FieldSchema {
        name: Some(text(&column.name)),
        r#type: Some(column.data_type.to_string().into()),
        comment: column.comment.as_deref().map(text),
    };
    columns.iter().map(field).collect()
}

fn texts(all: &[String]) -> Vec<FastStr> {
    all.iter().map(|one| text(one)).collect()
}

pub(crate) fn map(properties: Properties) -> AHashMap<FastStr, FastStr> {
    properties.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

pub(crate) fn properties(map: &Option<AHashMap<FastStr, FastStr>>) -> Properties {
    map.iter().flatten().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

/// Every Thrift field may be absent.
pub(crate) fn string(field: &Option<FastStr>) -> String {
    field.as_deref().unwrap_or_default().to_owned()
}

pub(crate) fn strings(field: &Option<Vec<FastStr>>) -> Vec<String> {
    field.iter().flatten().map(FastStr::to_string).collect()
}
