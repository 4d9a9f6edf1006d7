//! `skep inspect`: the table that a directory's files really are.

mod columnar;
mod lake;
mod spelling;
mod text;

pub use self::lake::inspect_all;
pub(crate) use self::text::{as_lines, is_hives};

use itertools::Itertools;
use skep_hiveql::{Properties, parse_name, print};
use skep_layout::file_name::is_hidden;
use skep_layout::partition::{DEFAULT_PARTITION, split_directory_name};
use skep_layout::{Column, DEFAULT_DATABASE, Format, HiveType, TableName, TableSpec};
use skep_metastore::{Problem, Snapshot, Table, TableKind};
use skep_runtime::Resources;
use skep_storage::format::sniff;
use skep_storage::{EntryKind, Location};
use skep_table::{DataFile, TableReader};
use skep_validator::{counted, diagnosis};

use self::spelling::Spelled;
use crate::Result;
use crate::error::refuse;

/// The format is that of most of this many files.
const SNIFFED_FILES: usize = 32;
const MOST_LEVELS: usize = 32;

#[derive(Debug, Clone)]
pub struct Inspection {
    /// `CREATE EXTERNAL TABLE`, with no semicolon.
    pub ddl: String,
    /// What the DDL cannot say, or the files leave open.
    pub notes: Vec<String>,
}

/// Finds format, columns, partitions, buckets and order from the files alone. No warehouse is
/// opened. Without a name, the table is called after the directory.
pub fn inspect(directory: &str, name: Option<&str>, resources: &Resources) -> Result<Inspection> {
    let location = Location::parse(directory)?;
    match location.entry()?.map(|entry| entry.kind) {
        Some(EntryKind::Directory) => {}
        Some(_) if skep_layout::TableFormat::is_iceberg_metadata(location.name()) => {}
        Some(_) => refuse!("{directory} is a file; give the directory of the table"),
        None => refuse!("there is no directory {directory}"),
    }
    let name = match name {
        Some(name) => parse_name(name)?.resolve(DEFAULT_DATABASE),
        None => name_after(&skep_lakehouse::folder_of(&location)),
    };
    inspect_table(name, &location, resources)
}

fn inspect_table(
    name: TableName,
    location: &Location,
    resources: &Resources,
) -> Result<Inspection> {
    if let Some(table) = crate::files::lakehouse_at(name.clone(), location)? {
        let source = skep_lakehouse::open(&table.spec, location, None)
            .map_err(skep_metastore::Error::from)?;
        let (definition, mut spec) = (source.definition(), table.spec);
        if let Some(fault) = definition
            .unsupported
            .iter()
            .find(|fault| fault.kind != skep_lakehouse::FaultKind::Untested)
        {
            refuse!("{location}: {}", fault.message);
        }
        definition.apply_to(&mut spec);
        let notes = spec
            .bucketing
            .iter()
            .map(|layout| {
                format!("Its log declares {}.", crate::advise::statements::clustered(layout))
            })
            .collect();
        return Ok(Inspection {
            ddl: print::create_table(&name, &spec, true, Some(&location.to_string())),
            notes,
        });
    }
    let snapshot = list(name.clone(), location, Default::default(), resources)?;
    let mut notes = Vec::from_iter(strays(&snapshot));
    let format = format_of(&snapshot)?;
    let mut spec = describe(&snapshot, format, &mut notes, resources)?;
    let reader = skep_table::admit(&snapshot)?.declared_as(spec.effective_format()?, &spec.columns);
    notes.extend(diagnosis::survey(&mut spec, &reader, &snapshot.partitions, resources)?);
    Ok(Inspection {
        ddl: print::create_table(&name, &spec, true, Some(&location.to_string())),
        notes,
    })
}

/// A directory as a table of which only the partition columns are known.
pub(crate) fn list(
    name: TableName,
    location: &Location,
    properties: Properties,
    resources: &Resources,
) -> Result<Snapshot> {
    let spec = TableSpec {
        partition_columns: partition_columns(location, resources)?,
        properties,
        ..TableSpec::new(Vec::new(), Format::Parquet)
    };
    let snapshot = Snapshot::without_warehouse(
        Table::new(name, spec, TableKind::External, location.clone()),
        resources,
        |_| true,
    )?;
    skep_table::admit(&snapshot)?;
    Ok(snapshot)
}

/// The table's definition, with the columns of the snapshot's files after any that it has.
pub(crate) fn describe(
    snapshot: &Snapshot,
    format: Format,
    notes: &mut Vec<String>,
    resources: &Resources,
) -> Result<TableSpec> {
    let (reader, mut spec) =
        (skep_table::admit(snapshot)?, TableSpec { format, ..snapshot.table.spec.clone() });
    match &spec.format {
        Format::Unsupported(format) => refuse!(
            "unsupported-layout: the files are stored as {format}, which skep does not read"
        ),
        Format::Text(_) => text::describe(
            &mut spec,
            &Trial::new(text::as_lines(&reader), snapshot),
            notes,
            resources,
        )?,
        format => {
            let footers = Trial::new(reader.declared_as(format.clone(), &[]), snapshot);
            columnar::describe(&mut spec, &footers, notes, resources)?
        }
    }
    for column in &spec.partition_columns {
        if spec.columns.extract_if(.., |stored| stored.name == column.name).count() > 0 {
            notes.push(format!(
                "The files also store `{}`; the directories' values count.",
                column.name
            ));
        }
    }
    spec.validate()?;
    Ok(spec)
}

/// The files that have bytes, under a declaration that can read any of their format.
struct Trial {
    reader: TableReader,
    files: Vec<DataFile>,
}

impl Trial {
    fn new(reader: TableReader, snapshot: &Snapshot) -> Self {
        let files = snapshot.partitions.iter().flat_map(|partition| reader.files(partition));
        Self { files: files.filter(|file| file.stamp.size > 0).collect(), reader }
    }
}

fn name_after(location: &Location) -> TableName {
    let words =
        location.name().split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let name = TableName::new(DEFAULT_DATABASE, &words.format("_").to_string());
    if name.validate().is_ok() { name } else { TableName::new(DEFAULT_DATABASE, "inspected") }
}

/// Follows `name=value` directories down, by the name that most have at each level.
fn partition_columns(location: &Location, resources: &Resources) -> Result<Vec<Column>> {
    let (mut columns, mut level) = (Vec::new(), vec![location.clone()]);
    while columns.len() < MOST_LEVELS {
        let (mut found, mut files) = (Vec::new(), 0);
        let list = |parents: Vec<&Location>| {
            resources.for_requests().run_units(parents, |parent| parent.list())
        };
        // Most levels are the last, which some of their directories show.
        let sample = list(level.iter().step_by(level.len().div_ceil(SNIFFED_FILES)).collect())?;
        if sample.iter().flatten().all(|entry| entry.kind != EntryKind::Directory) {
            break;
        }
        let listed =
            if sample.len() == level.len() { sample } else { list(level.iter().collect())? };
        for (parent, entries) in level.iter().zip(listed) {
            for entry in entries.into_iter().filter(|entry| !is_hidden(&entry.name)) {
                match split_directory_name(&entry.name) {
                    _ if entry.kind != EntryKind::Directory => files += 1,
                    Some((name, value)) => found.push((name, (value, parent.join(&entry.name)))),
                    None => {}
                }
            }
        }
        let by_name = found.into_iter().into_group_map().into_iter().sorted();
        let Some((name, directories)) = by_name.max_by_key(|(_, directories)| directories.len())
        else {
            break;
        };
        // One such directory among the data files of many partitions is a stray.
        if !columns.is_empty() && files > directories.len() {
            break;
        }
        columns.push(partition_column(&name, directories.iter().map(|(value, _)| value.as_str())));
        level = directories.into_iter().map(|(_, directory)| directory).collect();
    }
    Ok(columns)
}

/// With the narrowest type that keeps the directories' values apart.
pub(crate) fn partition_column<'a>(name: &str, values: impl Iterator<Item = &'a str>) -> Column {
    let values = values.filter(|value| !["", DEFAULT_PARTITION].contains(value));
    Column::new(
        name,
        match values.map(Spelled::of).fold(Spelled::default(), Spelled::or).to_type() {
            // `1.1` and `1.10` are two directories.
            HiveType::Decimal { .. } | HiveType::Double => HiveType::String,
            exact => exact,
        },
    )
}

/// A note on what lies in the directory and is no part of the table.
fn strays(snapshot: &Snapshot) -> Option<String> {
    let mut paths = Vec::new();
    for problem in &snapshot.problems {
        match problem {
            Problem::StrayFile { path, .. }
            | Problem::StrayDirectory { path, .. }
            | Problem::BadPartition { path, .. } => paths.push(path),
            _ => {}
        }
    }
    let count = counted(paths.len() as u64, "path");
    paths.first().map(|first| format!("No partition holds {count}, such as {first}."))
}

pub(crate) fn format_of(snapshot: &Snapshot) -> Result<Format> {
    let files = snapshot.files().filter(|file| file.stamp.size > 0).collect_vec();
    if files.is_empty() {
        refuse!("{} has no data files", snapshot.table.location);
    }
    let spread = files.iter().step_by(files.len().div_ceil(SNIFFED_FILES));
    let formats = spread.map(|file| sniff(&file.location.open(Some(&file.stamp))?));
    let counts = formats.process_results(|formats| formats.counts())?;
    // Any junk passes for text, so a tie goes to the other format.
    let rank = |(format, count): &(Format, usize)| {
        (*count, !matches!(format, Format::Text(_)), format.to_string())
    };
    Ok(counts.into_iter().max_by_key(rank).map_or(Format::Parquet, |(format, _)| format))
}

/// A file's contents, or else why it is no file of the table.
fn unless_damaged<T>(
    read: skep_storage::Result<T>,
) -> skep_storage::Result<std::result::Result<T, String>> {
    match read {
        Err(fault) if fault.is_unreadable() => Ok(Err(fault.to_string())),
        other => other.map(Ok),
    }
}

/// The files that could be read, with a note on the others.
fn readable<T>(
    files: Vec<std::result::Result<T, String>>,
    notes: &mut Vec<String>,
) -> Result<Vec<T>> {
    let (read, damaged): (Vec<_>, Vec<_>) = files.into_iter().partition_result();
    match damaged.first() {
        Some(first) if read.is_empty() => refuse!("no file can be read: {first}"),
        Some(first) => {
            notes.push(format!("{} left out: {first}.", counted(damaged.len() as u64, "file")))
        }
        None => {}
    }
    Ok(read)
}
