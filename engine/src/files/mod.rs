//! The table that a path stands for: a folder, a file, a glob or an S3 address.
//!
//! Files that a table can have are read where they are. CSV and JSON Lines as people save them
//! are first read as `skep load` reads them, into temporary Parquet files with the same rows.

mod staging;

use itertools::Itertools;
use skep_ingest::{InputOptions, Inputs};
use skep_layout::partition::split_directory_name;
use skep_layout::read_options::RECURSIVE;
use skep_layout::{Format, TableName, TableSpec, property};
use skep_metastore::{Snapshot, State, Table, TableKind};
use skep_runtime::Resources;
use skep_storage::Location;
use tempfile::TempDir;

use crate::{Result, inspect};

pub(crate) struct FileTable {
    pub snapshot: Snapshot,
    /// What the files' paths are relative to, as it was written. `None` if the path is of one file.
    pub root: Option<String>,
    /// The copies that are read in place of the files.
    pub staging: Option<TempDir>,
}

/// Whether an argument is a path, and not the name of a table.
pub fn is_path(argument: &str) -> bool {
    argument.contains('/')
}

/// The Iceberg or Delta table that a folder or a `metadata.json` stands for, as yet with no columns.
pub(crate) fn lakehouse_at(name: TableName, location: &Location) -> Result<Option<Table>> {
    let format = skep_lakehouse::format_at(location).map_err(skep_metastore::Error::from)?;
    Ok(format.map(|format| {
        Table::new(name, TableSpec::new(Vec::new(), format), TableKind::External, location.clone())
    }))
}

impl FileTable {
    /// With a `state`, the files that it knows are not opened for their columns. A `version` is one of an
    /// Iceberg or Delta table.
    pub fn open(
        path: &str,
        options: &InputOptions,
        state: Option<&State>,
        version: Option<&str>,
        resources: &Resources,
    ) -> Result<Self> {
        let (name, location) = (TableName::of_path(path), Location::parse(path)?);
        if let Some(mut table) = lakehouse_at(name.clone(), &location)? {
            table
                .spec
                .properties
                .extend(version.map(|version| (property::SNAPSHOT.to_owned(), version.to_owned())));
            let folder = path
                .rsplit_once("/metadata/")
                .filter(|_| !location.is_directory())
                .map_or(path, |(folder, _)| folder);
            return Ok(Self {
                snapshot: Snapshot::without_warehouse(table, resources, |_| true)?,
                root: Some(folder.to_owned()),
                staging: None,
            });
        }
        if location.is_directory() {
            let snapshot = inspect::list(
                name.clone(),
                &location,
                [(RECURSIVE.to_owned(), "true".to_owned())].into(),
                resources,
            )?;
            if let Some(spec) = state.and_then(|state| still_described(&snapshot, state, resources))
            {
                return Ok(Self::in_place(snapshot, spec, Some(path.to_owned())));
            }
            let format = inspect::format_of(&snapshot)?;
            if !matches!(format, Format::Text(_)) || inspect::is_hives(&snapshot, resources)? {
                return Self::described(snapshot, format, Some(path.to_owned()), resources);
            }
        }
        let inputs = Inputs::open(&[path.to_owned()], options.clone(), resources)?;
        let is_one = inputs.files().exactly_one().is_ok_and(|(_, only, _)| {
            Location::parse(&only.to_string()).is_ok_and(|only| only == location)
        });
        let written = root_of(path, location.is_directory());
        let root = Location::parse(&written)?;
        let shown = (!is_one).then_some(written);
        let relative = |(name, file, _): (&str, &Location, _)| {
            Ok(Location::parse(&file.to_string())?.relative_to(&root).unwrap_or(name).to_owned())
        };
        let paths = inputs.files().map(relative).collect::<Result<Vec<_>>>()?;
        let mut table = Table::new(
            name,
            TableSpec::new(Vec::new(), Format::Parquet),
            TableKind::External,
            root.clone(),
        );
        let levels = paths
            .iter()
            .map(|path| {
                path.rsplit_once('/')
                    .into_iter()
                    .flat_map(|(folders, _)| folders.split('/'))
                    .filter_map(split_directory_name)
                    .collect_vec()
            })
            .collect_vec();
        // Partitions have the same levels, and no other folders above them.
        let is_regular = |(path, own): (&String, &Vec<(String, String)>)| {
            own.iter().map(|(name, _)| name).eq(levels[0].iter().map(|(name, _)| name))
                && path.split('/').take(own.len()).all(|folder| folder.contains('='))
        };
        let Some(format) =
            inputs.table_format().filter(|_| paths.iter().zip(&levels).all(is_regular))
        else {
            let (snapshot, staging) = staging::stage(table, &inputs, paths, resources)?;
            return Ok(Self { snapshot, root: shown, staging: Some(staging) });
        };
        let column = |(level, (name, _)): (usize, &(String, String))| {
            inspect::partition_column(name, levels.iter().map(|own| own[level].1.as_str()))
        };
        table.spec.partition_columns = levels[0].iter().enumerate().map(column).collect();
        let files = paths
            .into_iter()
            .zip(inputs.files())
            .map(|(path, (_, location, stamp))| (path, location.clone(), stamp));
        Self::described(Snapshot::of_files(table, files)?, format, shown, resources)
    }

    pub fn is_directory(&self) -> bool {
        self.snapshot.lake.is_some() || self.root.as_deref() == self.snapshot.table.name.path()
    }

    fn described(
        snapshot: Snapshot,
        format: Format,
        root: Option<String>,
        resources: &Resources,
    ) -> Result<Self> {
        let mut notes = Vec::new();
        let spec = inspect::describe(&snapshot, format, &mut notes, resources)?;
        notes.iter().for_each(|note| resources.notice(format!("{}: {note}", snapshot.table.name)));
        Ok(Self::in_place(snapshot, spec, root))
    }

    fn in_place(mut snapshot: Snapshot, spec: TableSpec, root: Option<String>) -> Self {
        snapshot.table.spec = spec;
        Self { snapshot, root, staging: None }
    }
}

/// The definition of the last check, unless the files that are new since then call for another.
fn still_described(snapshot: &Snapshot, state: &State, resources: &Resources) -> Option<TableSpec> {
    let earlier = state
        .spec()
        .filter(|spec| spec.partition_columns == snapshot.table.spec.partition_columns)?;
    let (earlier, mut new) =
        (TableSpec { constraints: Vec::new(), ..earlier.clone() }, snapshot.clone());
    for (partition, whole) in new.partitions.iter_mut().zip(&snapshot.partitions) {
        partition.files.retain(|file| file.stamp.size > 0 && !state.knows(whole, file));
    }
    if new.files().next().is_none() {
        return Some(earlier);
    }
    let found =
        inspect::describe(&new, inspect::format_of(&new).ok()?, &mut Vec::new(), resources).ok()?;
    let fits = |own: &skep_layout::Column| {
        earlier.column(&own.name).is_ok_and(|known| {
            own.data_type == known.data_type || own.data_type.widens_to(&known.data_type)
        })
    };
    (found.format == earlier.format && found.columns.iter().all(fits)).then_some(earlier)
}

/// The start of a path, up to its first wildcard, its file or its partition directories.
fn root_of(path: &str, is_directory: bool) -> String {
    let parts = path.split('/').collect_vec();
    let mut plain = parts[..parts.len() - usize::from(!is_directory)]
        .iter()
        .take_while(|part| is_directory || !part.contains(['*', '?', '[']))
        .collect_vec();
    while !is_directory && plain.last().is_some_and(|part| split_directory_name(part).is_some()) {
        plain.pop();
    }
    match plain[..] {
        [] => ".".to_owned(),
        [&""] => "/".to_owned(),
        _ => plain.iter().join("/"),
    }
}
