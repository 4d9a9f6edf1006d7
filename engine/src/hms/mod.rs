//! `skep hms pull`, `skep hms push` and `skep export`.

mod pull;
mod push;

use std::time::Duration;

use itertools::Itertools;
use skep_hiveql::Pattern;
pub use skep_hms::export::Target;
pub use skep_hms::{Action, KeyChanges, Push};
use skep_layout::{TableName, suggest};

use crate::error::refuse;
use crate::{Error, Result, Session};

/// Tables of a Hive Metastore.
#[derive(Debug, Clone)]
pub struct Transfer {
    /// `thrift://HOST:PORT`, `glue://REGION`, or the `https://` address of an Iceberg REST catalog.
    pub uri: String,
    /// `table` or `database.table`, in which `*` stands for any text.
    pub tables: Vec<String>,
    /// How long each call may take.
    pub timeout: Duration,
    /// Finds what would change, and changes nothing.
    pub dry_run: bool,
    /// For a push: the only engine that uses the metastore, if that is known.
    pub reader: Option<Target>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pulled {
    pub name: TableName,
    pub action: Action,
    pub partitions: usize,
}

impl From<skep_hms::Error> for Error {
    fn from(cause: skep_hms::Error) -> Self {
        Self::sorted(Box::new(cause))
    }
}

/// A table that was asked for. One that a pattern matched is skipped if it cannot be had.
struct Wanted {
    name: TableName,
    by_pattern: bool,
}

impl Session {
    fn wanted(
        &self,
        patterns: &[String],
        databases: &[String],
        tables_of: impl Fn(&str) -> Result<Vec<String>>,
    ) -> Result<Vec<Wanted>> {
        let mut wanted = Vec::new();
        for pattern in patterns {
            let (database, table) = pattern.split_once('.').unwrap_or((self.database(), pattern));
            let mut known = Vec::new();
            for database in databases.iter().filter(|name| Pattern(database.into()).matches(name)) {
                known.extend(
                    tables_of(database)?.iter().map(|table| TableName::new(database, table)),
                );
            }
            let matches = known
                .iter()
                .filter(|name| Pattern(table.into()).matches(&name.table))
                .collect_vec();
            if matches.is_empty() {
                let hint = match known.is_empty() {
                    true => format!("; the databases are {}", databases.join(", ")),
                    false => suggest::hint(
                        &format!("{database}.{table}"),
                        known.iter().map(ToString::to_string),
                    ),
                };
                refuse!("no table matches `{pattern}`{hint}");
            }
            let by_pattern = pattern.contains(['*', '%', '|']);
            wanted
                .extend(matches.into_iter().map(|name| Wanted { name: name.clone(), by_pattern }));
        }
        wanted.sort_by(|a, b| (&a.name, a.by_pattern).cmp(&(&b.name, b.by_pattern)));
        wanted.dedup_by(|a, b| a.name == b.name);
        Ok(wanted)
    }
}
