//! Checks tables that only DDL files declare. No warehouse is opened.

use itertools::Itertools;
use skep_layout::DEFAULT_DATABASE;
use skep_metastore::Table;
use skep_runtime::Resources;
use skep_storage::Location;

use super::checker::Checker;
use super::definitions::{Declared, Definitions};
use super::{CheckOptions, CheckedTable, is_meant, is_path};
use crate::Result;
use crate::error::refuse;

/// Checks the tables that are defined. Among `arguments`, names choose some of them, and a directory
/// is the table's or holds one for each.
pub fn check_ddl(
    definitions: &Definitions,
    arguments: &[String],
    options: &CheckOptions,
    resources: &Resources,
) -> Result<Vec<CheckedTable>> {
    definitions.require_some()?;
    let declared = &definitions.tables;
    let means = |name: &str, table: &Declared| {
        is_meant(
            name,
            &table.name,
            if name.contains('*') { DEFAULT_DATABASE } else { &table.name.database },
        )
    };
    let is_directory = |argument: &&String| {
        is_path(argument)
            || Location::parse(argument).is_ok_and(|place| {
                let holds_tables = || {
                    declared
                        .iter()
                        .flat_map(|table| table.places_below(&place))
                        .any(|place| place.is_directory())
                };
                place.is_directory()
                    && (declared.len() == 1
                        || !declared.iter().any(|table| means(argument, table))
                        || holds_tables())
            })
    };
    let (directories, names): (Vec<_>, Vec<_>) = arguments.iter().partition(is_directory);
    const SEVERAL: &str = "to give several DDL files, quote the pattern or repeat --ddl";
    let Ok(directory) = directories.into_iter().at_most_one() else {
        refuse!("--ddl FILE takes one directory at most; {SEVERAL}")
    };
    let directory = directory.map(|text| Location::parse(text)).transpose()?;
    if let Some(directory) = directory.as_ref().filter(|directory| !directory.is_directory()) {
        refuse!("{directory} is not a directory; {SEVERAL}");
    }
    if let Some(name) = names.iter().find(|name| !declared.iter().any(|table| means(name, table))) {
        let hint = skep_layout::suggest::hint(name, declared.iter().map(|table| &table.name.table));
        refuse!("`{name}` is neither a directory nor a table of the DDL ({SEVERAL}){hint}");
    }
    let is_chosen =
        |table: &Declared| names.is_empty() || names.iter().any(|name| means(name, table));
    let is_alone = declared.iter().filter(|table| is_chosen(table)).count() == 1;
    let (mut all, mut chosen, mut failed) = (Vec::new(), Vec::new(), definitions.failures());
    for table in declared {
        match table.located(directory.as_ref(), is_alone && is_chosen(table)) {
            Ok(located) => {
                chosen.extend(Some(all.push_mut(located).clone()).filter(|_| is_chosen(table)))
            }
            Err(cause) if is_chosen(table) => failed.push(CheckedTable {
                name: table.name.clone(),
                ..CheckedTable::failed("", cause.to_string())
            }),
            Err(_) => {}
        }
    }
    let mut checked = Checker::new(None, &all, options, resources)?.check(chosen, &[])?;
    definitions.point_at_lines(&mut checked);
    checked.append(&mut failed);
    let saw_nothing = |table: &CheckedTable| {
        table.files_read + table.files_reused == 0
            && table.failures.is_empty()
            && !table.findings.iter().any(|found| found.is_error())
    };
    if checked.iter().all(saw_nothing) {
        refuse!(
            "there are no data files in {}, so nothing was checked; `skep lint` audits DDL alone",
            checked.iter().map(|table| &table.location).join(", ")
        );
    }
    Ok(checked)
}

impl Declared {
    fn places_below(&self, root: &Location) -> [Location; 2] {
        let name = &self.name;
        let mut places =
            [root.join(&name.table), root.join(&format!("{}.db/{}", name.database, name.table))];
        places.rotate_left(usize::from(name.database != DEFAULT_DATABASE));
        places
    }

    /// The table in the first of the likely directories that exists, or else in the likeliest.
    fn located(&self, directory: Option<&Location>, is_alone: bool) -> Result<Table> {
        if self.has_own_partitions {
            refuse!(
                "--ddl cannot follow partitions with a location or format of their own; run the DDL with `skep sql`, and check that warehouse"
            );
        }
        let script = Location::parse(&self.statements[0].file)?;
        let relative =
            self.location.as_deref().filter(|text| !text.contains(':') && !text.starts_with('/'));
        let mut places = Vec::new();
        if let Some(directory) = directory {
            places.extend(relative.map(|relative| directory.join(relative)));
            places.extend(self.places_below(directory));
            places.extend(is_alone.then(|| directory.clone()));
        } else if let Some(location) = &self.location {
            places.push(Location::parse(location)?);
            places.extend(
                script.parent().zip(relative).map(|(beside, relative)| beside.join(relative)),
            );
        } else if let Some(beside) = script.parent() {
            places.extend(self.places_below(&beside));
            places.extend(script.name().rsplit_once('.').map(|(stem, _)| beside.join(stem)));
        }
        let Some(location) = places
            .iter()
            .find(|place| places.len() == 1 || place.is_directory())
            .or(places.first())
        else {
            refuse!("cannot tell where {} is; give its directory after the DDL file", self.name);
        };
        Ok(self.at(location.clone()))
    }
}
