//! Statements for Trino's Hive connector, to be run in its catalog.

use skep_layout::{Column, Direction, Format, HiveType, ReadOptions, TableSpec, TextOptions};

use crate::{Error, Registration, Result};

pub(super) fn statements(table: &Registration) -> Result<String> {
    let Registration { name, spec, partitions, .. } = table;
    if spec.bucketing.is_some()
        && partitions.iter().any(|partition| partition.bucketing != spec.bucketing)
    {
        let cause = "has partitions with an older layout, which Trino's statements cannot declare; run skep repair, or use skep hms push";
        return Err(Error::unsupported(name, cause));
    }
    let (schema, own) = (identifier(&name.database), identifier(&name.table));
    let columns = list(spec.all_columns().map(column), ",\n  ");
    let comment = spec
        .comment
        .as_ref()
        .map(|comment| format!("\nCOMMENT {}", text(comment)))
        .unwrap_or_default();
    let properties = list(
        properties(table)?.into_iter().map(|(key, value)| format!("{key} = {value}")),
        ",\n  ",
    );
    let mut script = format!(
        "CREATE SCHEMA IF NOT EXISTS {schema};\nCREATE TABLE {schema}.{own} (\n  {columns}){comment}\nWITH (\n  {properties});\n"
    );
    if !partitions.is_empty() {
        script += "-- The catalog needs hive.allow-register-partition-procedure=true.\n";
    }
    for partition in partitions {
        let (database, table, keys) =
            (text(&name.database), text(&name.table), partition_keys(spec));
        let (values, location) = (array(&partition.values), text(&partition.location));
        script += &format!(
            "CALL system.register_partition({database}, {table}, {keys}, {values}, {location});\n"
        );
    }
    Ok(script)
}

fn properties(table: &Registration) -> Result<Vec<(&'static str, String)>> {
    let spec = &table.spec;
    let has_options = !ReadOptions::of(spec).is_ok_and(|options| options.is_default());
    if has_options || matches!(spec.format, Format::Csv(_) | Format::Json(_)) {
        return Err(Error::unsupported(
            &table.name,
            "has a SerDe or properties that Trino's statements cannot declare; use skep hms push",
        ));
    }
    let mut properties = vec![
        ("external_location", text(&table.location)),
        ("format", text(&spec.format.to_string())),
    ];
    if !spec.partition_columns.is_empty() {
        properties.push(("partitioned_by", partition_keys(spec)));
    }
    if let Some(bucketing) = &spec.bucketing {
        let sort = bucketing.sort.iter().map(|key| match key.direction {
            Direction::Ascending => key.name.clone(),
            _ => key.to_string(),
        });
        properties.extend([
            ("bucketed_by", array(&bucketing.columns)),
            ("bucket_count", bucketing.count.to_string()),
        ]);
        properties.extend(
            bucketing.hash.hive_version().map(|version| ("bucketing_version", version.to_string())),
        );
        properties.extend((!bucketing.sort.is_empty()).then(|| ("sorted_by", array(sort))));
    }
    if let Ok(Format::Text(options)) = spec.effective_format() {
        let usual = TextOptions::default();
        let inner =
            |options: &TextOptions| (options.collection_delimiter, options.map_key_delimiter);
        if inner(&options) != inner(&usual)
            && spec.columns.iter().any(|column| column.data_type.is_nested())
        {
            let cause = "has delimiters within values, which Trino's statements cannot declare; use skep hms push";
            return Err(Error::unsupported(&table.name, cause));
        }
        let character = |byte: u8| format!("U&'\\{byte:04X}'");
        properties.push(("textfile_field_separator", character(options.field_delimiter)));
        properties.extend(
            options.escape.map(|byte| ("textfile_field_separator_escape", character(byte))),
        );
        properties.push(("null_format", text(&options.null_text)));
        let counts = [
            ("skip_header_line_count", options.skip_header_lines),
            ("skip_footer_line_count", options.skip_footer_lines),
        ];
        properties.extend(
            counts
                .into_iter()
                .filter(|&(_, count)| count > 0)
                .map(|(key, count)| (key, count.to_string())),
        );
    }
    Ok(properties)
}

fn partition_keys(spec: &TableSpec) -> String {
    array(spec.partition_columns.iter().map(|column| &column.name))
}

fn column(column: &Column) -> String {
    let comment = column.comment.as_ref().map(|comment| format!(" COMMENT {}", text(comment)));
    format!(
        "{} {}{}",
        identifier(&column.name),
        data_type(&column.data_type),
        comment.unwrap_or_default()
    )
}

fn data_type(of: &HiveType) -> String {
    match of {
        HiveType::Float => "real".into(),
        HiveType::String => "varchar".into(),
        HiveType::Binary => "varbinary".into(),
        HiveType::Array(item) => format!("array({})", data_type(item)),
        HiveType::Map(key, value) => format!("map({}, {})", data_type(key), data_type(value)),
        HiveType::Struct(fields) => {
            let fields =
                fields.iter().map(|(name, of)| format!("{} {}", identifier(name), data_type(of)));
            format!("row({})", list(fields, ", "))
        }
        same => same.to_string(),
    }
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn array(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("ARRAY[{}]", list(items.into_iter().map(|item| text(item.as_ref())), ", "))
}

fn list(items: impl Iterator<Item = String>, separator: &str) -> String {
    items.collect::<Vec<_>>().join(separator)
}
