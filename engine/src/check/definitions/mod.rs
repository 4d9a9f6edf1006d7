//! The tables that some SQL files define, once their statements have been followed.

mod alter;
mod lines;

use std::path::Path;

use itertools::Itertools;
use skep_hiveql::{CreateTable, Statement, TableChange, Variables, pieces};
use skep_layout::{DEFAULT_DATABASE, TableName, TableSpec};
use skep_metastore::{Table, TableKind};
use skep_runtime::Resources;
use skep_storage::Location;

use super::CheckedTable;
use crate::error::refuse;
use crate::{Error, Result};

/// The text of one SQL file, or why there is none.
#[derive(Debug, Clone)]
pub struct Script {
    pub name: String,
    pub text: Result<String, String>,
}

impl Script {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Self {
        let is_piped = path == Path::new("-");
        let text = if is_piped {
            std::io::read_to_string(std::io::stdin())
        } else {
            std::fs::read_to_string(path)
        };
        let name = if is_piped { "standard input".to_owned() } else { path.display().to_string() };
        Self { name, text: text.map_err(|cause| format!("cannot read the DDL: {cause}")) }
    }
}

#[derive(Debug, Default)]
pub struct Definitions {
    pub(super) tables: Vec<Declared>,
    scripts: Vec<String>,
    /// The files that could not be followed, each with the cause.
    failures: Vec<(String, String)>,
}

#[derive(Debug, Clone)]
pub(super) struct Declared {
    pub name: TableName,
    pub spec: TableSpec,
    pub location: Option<String>,
    /// Some partitions were given a location or a format of their own.
    pub has_own_partitions: bool,
    /// Its `CREATE TABLE`, and then each `ALTER TABLE`.
    pub statements: Vec<Excerpt>,
}

#[derive(Debug, Clone)]
pub(super) struct Excerpt {
    pub file: String,
    line: usize,
    text: String,
}

/// An `ALTER TABLE` that came before its table's file.
struct Deferred {
    name: TableName,
    change: TableChange,
    database: String,
    excerpt: Excerpt,
}

impl Definitions {
    /// Statements that define no table are passed over, whatever their dialect. A file that cannot be
    /// followed fails by itself.
    pub fn read(scripts: &[Script], variables: &[(String, String)], resources: &Resources) -> Self {
        let mut known = Variables::default();
        variables.iter().for_each(|(name, value)| known.set(&format!("hivevar:{name}"), value));
        let (mut all, mut deferred) = (Self::default(), Vec::new());
        for Script { name, text } in scripts.iter().unique_by(|script| &script.name) {
            all.scripts.push(name.clone());
            let followed = text
                .clone()
                .map_err(Error::Invalid)
                .and_then(|text| all.follow(name, &text, known.clone(), &mut deferred, resources));
            all.failures.extend(followed.err().map(|cause| (name.clone(), cause.to_string())));
        }
        for Deferred { name, change, database, excerpt } in deferred {
            let (file, line) = (excerpt.file.clone(), excerpt.line);
            if let Some(Err(cause)) =
                all.find(&name).map(|table| table.alter(change, &database, excerpt))
            {
                all.failures
                    .push((file, Error::InScript { line, cause: cause.into() }.to_string()));
            }
        }
        all
    }

    pub fn names(&self) -> Vec<TableName> {
        self.tables.iter().map(|table| table.name.clone()).collect()
    }

    pub(super) fn require_some(&self) -> Result<()> {
        if self.tables.is_empty() && self.failures.is_empty() {
            refuse!("there is no CREATE TABLE in {}", self.scripts.join(", "));
        }
        Ok(())
    }

    pub(super) fn failures(&self) -> Vec<CheckedTable> {
        self.failures
            .iter()
            .map(|(file, cause)| CheckedTable::failed(file, cause.clone()))
            .collect()
    }

    fn follow(
        &mut self,
        file: &str,
        text: &str,
        mut variables: Variables,
        deferred: &mut Vec<Deferred>,
        resources: &Resources,
    ) -> Result<()> {
        let (mut database, mut unread_use) = (DEFAULT_DATABASE.to_owned(), None);
        for piece in pieces(text) {
            let code = piece.code();
            let Some(verb) = verb_of(&code) else { continue };
            let excerpt =
                Excerpt { file: file.to_owned(), line: piece.line, text: piece.text().to_owned() };
            let pass = |reason: &str| {
                resources.notice(format!(
                    "{file} line {}: the table is passed over, as {reason}",
                    piece.line
                ))
            };
            let at_line = |cause: Error| Error::InScript { line: piece.line, cause: cause.into() };
            match (piece.parse(&mut variables).map(|located| located.statement), verb) {
                (Err(_), "create") if is_templated(&code) => pass("its statement is a template"),
                (_, "create") if is_made_by_a_query(&code) => pass("its columns come from a query"),
                (Err(cause), "create") => return Err(cause.into()),
                (Err(cause), "alter")
                    if !is_templated(&code)
                        && self.is_named_in(&code)
                        && alter::may_matter(&code) =>
                {
                    return Err(cause.into());
                }
                (Err(cause), "use") => unread_use = Some(cause),
                (Ok(Statement::Use(name)), _) => (database, unread_use) = (name, None),
                (Ok(Statement::CreateTable(create)), _) => match unread_use.take() {
                    Some(cause) => return Err(cause.into()),
                    None => self.declare(*create, &database, excerpt).map_err(at_line)?,
                },
                (Ok(Statement::DropTable { name, .. }), _) => {
                    self.tables.retain(|table| table.name != name.resolve(&database))
                }
                (Ok(Statement::AlterTable { name, change }), _) => {
                    match self.find(&name.resolve(&database)) {
                        Some(table) => table.alter(change, &database, excerpt).map_err(at_line)?,
                        None => deferred.push(Deferred {
                            name: name.resolve(&database),
                            change,
                            database: database.clone(),
                            excerpt,
                        }),
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether an `ALTER TABLE` that could not be parsed is of a table that is known.
    fn is_named_in(&self, code: &str) -> bool {
        let name = code.split_whitespace().nth(2).and_then(|name| name.rsplit('.').next());
        self.tables.iter().any(|table| Some(table.name.table.as_str()) == name)
    }

    fn find(&mut self, name: &TableName) -> Option<&mut Declared> {
        self.tables.iter_mut().find(|table| table.name == *name)
    }

    fn declare(&mut self, create: CreateTable, database: &str, excerpt: Excerpt) -> Result<()> {
        let name = create.name.resolve(database);
        match self.find(&name) {
            Some(_) if create.if_not_exists => return Ok(()),
            Some(earlier) if !create.or_replace => {
                refuse!("{name} is already declared in {}", earlier.statements[0].file)
            }
            _ => {}
        }
        let spec = match create.like.as_ref().map(|source| source.resolve(database)) {
            Some(source) => match self.find(&source) {
                Some(table) => create.spec_like(&table.spec)?,
                None => refuse!("no earlier statement creates {source}"),
            },
            None => create.spec(database, true)?,
        };
        self.tables.retain(|table| table.name != name);
        self.tables.push(Declared {
            name,
            spec,
            location: create.location,
            has_own_partitions: false,
            statements: vec![excerpt],
        });
        Ok(())
    }
}

impl Declared {
    pub fn at(&self, location: Location) -> Table {
        Table::new(self.name.clone(), self.spec.clone(), TableKind::External, location)
    }
}

/// The first word of a statement that bears on lasting tables.
fn verb_of(code: &str) -> Option<&str> {
    let mut words = code
        .split_whitespace()
        .filter(|word| !["or", "replace", "external", "managed", "transactional"].contains(word));
    match (words.next()?, words.next()) {
        (verb @ ("use" | "set"), _) | (verb @ ("create" | "alter" | "drop"), Some("table")) => {
            Some(verb)
        }
        _ => None,
    }
}

fn is_templated(code: &str) -> bool {
    ["{{", "{%"].iter().any(|mark| code.contains(mark))
}

fn is_made_by_a_query(code: &str) -> bool {
    let words = code.split_whitespace().filter(|word| *word != "(");
    words.tuple_windows().any(|(first, second)| {
        first == "as" && ["select", "with", "from", "values", "table"].contains(&second)
    })
}
