//! Values as HiveQL that both skep and Hive 2.3 read back.

use itertools::Itertools;
use skep_layout::read_options::Property;
use skep_layout::{
    Column, DEFAULT_DATABASE, Format, HiveType, Skew, TableName, TableSpec, TextOptions,
};

use crate::{BucketClause, ConstraintClause, ConstraintForm, Properties, TableDefinition, storage};

pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A string literal. `;` and `${` are escaped too, as Hive's shell acts on them inside quotes.
pub fn quote_text(text: &str) -> String {
    let mut quoted = String::from("'");
    for (at, character) in text.char_indices() {
        match character {
            '\'' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted += "\\n",
            '\t' => quoted += "\\t",
            _ if character.is_ascii_control()
                || character == ';'
                || text[at..].starts_with("${") =>
            {
                quoted += &format!("\\{:03o}", u32::from(character));
            }
            _ => quoted.push(character),
        }
    }
    quoted + "'"
}

/// The name without `default.`, so that a statement suits whichever database is in use.
pub fn table_name(name: &TableName) -> String {
    match name.database.as_str() {
        DEFAULT_DATABASE => quote_name(&name.table),
        database => format!("{}.{}", quote_name(database), quote_name(&name.table)),
    }
}

/// A type, with the fields of its structs in backticks.
pub(crate) fn type_text(data_type: &HiveType) -> String {
    match data_type {
        HiveType::Array(item) => format!("array<{}>", type_text(item)),
        HiveType::Map(key, value) => format!("map<{},{}>", type_text(key), type_text(value)),
        HiveType::Struct(fields) => {
            let field =
                |(name, field): &(String, _)| format!("{}:{}", quote_name(name), type_text(field));
            format!("struct<{}>", fields.iter().map(field).join(","))
        }
        primitive => primitive.to_string(),
    }
}

/// `SHOW CREATE TABLE`, with no semicolon. Spark's buckets have only Spark's syntax.
pub fn create_table(
    name: &TableName,
    spec: &TableSpec,
    external: bool,
    location: Option<&str>,
) -> String {
    let mut definition = TableDefinition::of(spec);
    // Spark passes only its options to a reader.
    let is_option = |key: &String, _: &mut String| {
        spec.format.is_sparks() && Property::find(key, &spec.format).is_some()
    };
    let options: Properties = definition.properties.extract_if(.., is_option).collect();
    let TableDefinition { columns, partition_columns, constraints, spark, .. } = &definition;
    let kind = if external && !(*spark && location.is_some()) { "EXTERNAL TABLE" } else { "TABLE" };
    let listed = columns.iter().chain(partition_columns.iter().filter(|_| *spark));
    let elements = listed.map(column).chain(constraints.iter().map(constraint));
    let mut lines = vec![format!("CREATE {kind} {} {}", table_name(name), block(elements))];
    if *spark {
        lines.push(format!("USING {}", spec.format));
    }
    if !options.is_empty() {
        lines.push(format!("OPTIONS {}", properties(&options)));
    }
    lines.extend(spec.comment.as_ref().map(|comment| format!("COMMENT {}", quote_text(comment))));
    if !partition_columns.is_empty() {
        let each = |c: &Column| if *spark { quote_name(&c.name) } else { column(c) };
        lines.push(format!("PARTITIONED BY ({})", partition_columns.iter().map(each).join(", ")));
    }
    lines.extend(definition.buckets.as_ref().map(buckets));
    lines.extend(spec.skew.as_ref().map(skew));
    if !*spark {
        lines.extend(stored_as(&spec.format));
    }
    lines.extend(location.map(|location| format!("LOCATION {}", quote_text(location))));
    if !definition.properties.is_empty() {
        lines.push(format!("TBLPROPERTIES {}", properties(&definition.properties)));
    }
    lines.join("\n")
}

/// `('key'='value', …)`, one to a line.
pub fn properties(properties: &Properties) -> String {
    block(
        properties.iter().map(|(key, value)| format!("{}={}", quote_text(key), quote_text(value))),
    )
}

/// `CLUSTERED BY … INTO n BUCKETS`
pub fn buckets(clause: &BucketClause) -> String {
    let mut text = format!("CLUSTERED BY ({})", names(&clause.columns));
    if !clause.sort.is_empty() {
        let mut keys =
            clause.sort.iter().map(|key| format!("{} {}", quote_name(&key.name), key.direction));
        text += &format!(" SORTED BY ({})", keys.join(", "));
    }
    format!("{text} INTO {} BUCKETS", clause.count)
}

pub(crate) fn constraint(clause: &ConstraintClause) -> String {
    let columns = names(&clause.columns);
    let body = match &clause.form {
        ConstraintForm::PrimaryKey => format!("PRIMARY KEY ({columns})"),
        ConstraintForm::Unique => format!("UNIQUE ({columns})"),
        ConstraintForm::NotNull => format!("NOT NULL ({columns})"),
        ConstraintForm::ForeignKey { parent, parent_columns } => {
            let parent = parent.database.iter().chain([&parent.table]);
            let parent = parent.map(|part| quote_name(part)).join(".");
            format!("FOREIGN KEY ({columns}) REFERENCES {parent} ({})", names(parent_columns))
        }
    };
    let name = clause.name.as_ref().map(|name| format!("CONSTRAINT {} ", quote_name(name)));
    format!(
        "{}{body} {} {}{}",
        name.unwrap_or_default(),
        if clause.enabled { "ENABLE" } else { "DISABLE" },
        if clause.validated { "VALIDATE" } else { "NOVALIDATE" },
        if clause.rely { " RELY" } else { "" }
    )
}

fn block(mut items: impl Iterator<Item = String>) -> String {
    format!("(\n  {})", items.join(",\n  "))
}

fn names(names: &[String]) -> String {
    names.iter().map(|name| quote_name(name)).join(", ")
}

fn column(column: &Column) -> String {
    let comment = column.comment.as_ref().map(|text| format!(" COMMENT {}", quote_text(text)));
    let data_type = type_text(&column.data_type);
    format!("{} {data_type}{}", quote_name(&column.name), comment.unwrap_or_default())
}

fn skew(skew: &Skew) -> String {
    let key = |values: &Vec<String>| match &values[..] {
        [value] => quote_text(value),
        _ => format!("({})", values.iter().map(|value| quote_text(value)).join(", ")),
    };
    format!("SKEWED BY ({}) ON ({})", names(&skew.columns), skew.values.iter().map(key).join(", "))
}

fn stored_as(format: &Format) -> Vec<String> {
    match format {
        Format::Text(options) => {
            delimited(options).into_iter().chain(["STORED AS TEXTFILE".into()]).collect()
        }
        Format::Csv(_) | Format::Json(_) => {
            let serde = storage::classes(format)
                .map(|classes| format!("ROW FORMAT SERDE {}", quote_text(classes.serde)));
            serde.into_iter().chain(["STORED AS TEXTFILE".into()]).collect()
        }
        Format::Unsupported(class) if !storage::is_format_word(class) => {
            vec![format!("ROW FORMAT SERDE {}", quote_text(class))]
        }
        _ => vec![format!("STORED AS {format}")],
    }
}

fn delimited(options: &TextOptions) -> Option<String> {
    let mut stated = storage::serde_properties(options);
    if options.escape.is_some() {
        // ESCAPED BY is part of the FIELDS clause.
        stated.insert("field.delim".to_owned(), storage::delimiter_text(options.field_delimiter));
    }
    let mut clauses = crate::parser::DELIMITED_CLAUSES
        .iter()
        .filter_map(|(words, key)| Some(format!("{words} {}", quote_text(stated.get(*key)?))));
    (!stated.is_empty()).then(|| format!("ROW FORMAT DELIMITED\n  {}", clauses.join("\n  ")))
}

/// A name for DDL, which takes any plain word. Backticks would not survive a shell's double quotes.
pub fn plain_name(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.starts_with(|c: char| c.is_ascii_alphabetic());
    if is_plain { name.to_owned() } else { quote_name(name) }
}

/// A table as a user would type it, without the default database.
pub fn short_table_name(table: &TableName) -> String {
    match table.database.as_str() {
        DEFAULT_DATABASE => plain_name(&table.table),
        database => format!("{}.{}", plain_name(database), plain_name(&table.table)),
    }
}

pub fn rebuild_index(index: &str, of: &TableName) -> String {
    format!("ALTER INDEX {} ON {} REBUILD", plain_name(index), short_table_name(of))
}
