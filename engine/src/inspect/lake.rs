//! Every table below a directory.

use std::collections::HashSet;

use itertools::Itertools;
use skep_hiveql::print::quote_name;
use skep_layout::file_name::{is_hidden, is_union_directory, looks_like_data};
use skep_layout::partition::split_directory_name;
use skep_layout::{DEFAULT_DATABASE, TableFormat, TableName};
use skep_runtime::Resources;
use skep_storage::{EntryKind, Location};

use super::{Inspection, MOST_LEVELS, inspect, inspect_table};
use crate::Result;
use crate::error::refuse;

/// The statements that declare the table in a directory or, if it is none, all tables below it. One
/// that cannot be declared has only a note. A table's database is named for the directories above it.
pub fn inspect_all(
    directory: &str,
    name: Option<&str>,
    resources: &Resources,
) -> Result<Vec<Inspection>> {
    let (root, mut found) = (Location::parse(directory)?, Vec::new());
    if name.is_none() && root.is_directory() {
        find_tables(&root, 0, &mut found, resources)?;
    }
    if found.is_empty() || found[0] == root {
        return Ok(vec![inspect(directory, name, resources)?]);
    }
    let (mut script, mut names, mut databases) =
        (Vec::new(), HashSet::new(), HashSet::from([DEFAULT_DATABASE.to_owned()]));
    for location in found {
        let wanted = name_of(&location, &root);
        let numbered = (2..)
            .map(|number| TableName::new(&wanted.database, &format!("{}_{number}", wanted.table)));
        let name = [wanted.clone()]
            .into_iter()
            .chain(numbered)
            .find(|name| names.insert(name.clone()))
            .unwrap_or(wanted);
        let inspected = name
            .validate()
            .map_err(Into::into)
            .and_then(|()| inspect_table(name.clone(), &location, resources));
        resources.check_cancelled()?;
        if inspected.is_ok() && databases.insert(name.database.clone()) {
            script.push(Inspection {
                ddl: format!("CREATE DATABASE IF NOT EXISTS {}", quote_name(&name.database)),
                notes: Vec::new(),
            });
        }
        script.push(inspected.unwrap_or_else(|cause| {
            let note = format!("{location} is left out: {cause}");
            resources.notice(&note);
            Inspection { ddl: String::new(), notes: vec![note] }
        }));
    }
    if script.iter().all(|part| part.ddl.is_empty()) {
        refuse!("no directory below {directory} can be declared as a table");
    }
    Ok(script)
}

fn find_tables(
    directory: &Location,
    depth: usize,
    found: &mut Vec<Location>,
    resources: &Resources,
) -> Result<()> {
    resources.check_cancelled()?;
    let (folders, files): (Vec<_>, Vec<_>) =
        directory.list()?.into_iter().partition(|entry| entry.kind == EntryKind::Directory);
    let is_part = |name: &str| {
        split_directory_name(name).is_some()
            || is_union_directory(name)
            || TableFormat::of_directory(name).is_some()
            || (name == TableFormat::ICEBERG_METADATA
                && directory.join(name).list().is_ok_and(|files| {
                    files.iter().any(|file| TableFormat::is_iceberg_metadata(&file.name))
                }))
    };
    let others = folders.iter().filter(|folder| !is_hidden(&folder.name)).collect_vec();
    let files = files
        .iter()
        .filter(|file| !is_hidden(&file.name) && (others.is_empty() || looks_like_data(&file.name)))
        .count();
    // A table may have a stray directory, and a lake a stray file.
    if folders.iter().any(|folder| is_part(&folder.name)) || files >= others.len().max(1) {
        found.push(directory.clone());
    } else if depth < MOST_LEVELS {
        others.iter().try_for_each(|folder| {
            find_tables(&directory.join(&folder.name), depth + 1, found, resources)
        })?;
    }
    Ok(())
}

fn name_of(table: &Location, root: &Location) -> TableName {
    let word = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).join("_")
    };
    let above = table.parent().unwrap_or(root.clone());
    let database = above
        .name()
        .strip_suffix(".db")
        .or(above.relative_to(root))
        .map(word)
        .filter(|name| !name.is_empty());
    TableName::new(database.as_deref().unwrap_or(DEFAULT_DATABASE), &word(table.name()))
}
