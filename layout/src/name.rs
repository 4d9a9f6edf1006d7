use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::refuse;

pub const DEFAULT_DATABASE: &str = "default";

/// The width of the name columns in a Hive Metastore.
const LONGEST_NAME: usize = 128;

/// A table's full name, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

impl TableName {
    pub fn new(database: &str, table: &str) -> Self {
        Self { database: database.to_lowercase(), table: table.to_lowercase() }
    }

    /// Stands for the files that a folder, file, glob or S3 address names. It keeps its case.
    pub fn of_path(path: &str) -> Self {
        Self { database: String::new(), table: path.to_owned() }
    }

    /// The path as it was written, if this is no catalog's table.
    pub fn path(&self) -> Option<&str> {
        self.database.is_empty().then_some(&self.table)
    }

    /// Refuses a name for a new table that Hive would refuse, or that is unsafe as a directory.
    pub fn validate(&self) -> Result<()> {
        Self::validate_part("database", &self.database)?;
        Self::validate_part("table", &self.table)
    }

    /// The same check for one part, such as the name of a database or an index.
    pub fn validate_part(what: &str, name: &str) -> Result<()> {
        let plain = name.chars().all(|c| c.is_alphanumeric() || c == '_');
        if !plain || name.is_empty() || name.len() > LONGEST_NAME {
            refuse!(
                "{name:?} cannot name a {what}: use letters, digits and `_`, up to {LONGEST_NAME} bytes"
            );
        }
        Ok(())
    }

    /// Hive's name for the table that holds one of this table's indexes.
    pub fn index_table(&self, index: &str) -> Self {
        Self::new(&self.database, &format!("{}__{}_{index}__", self.database, self.table))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path() {
            Some(path) => f.write_str(path),
            None => write!(f, "{}.{}", self.database, self.table),
        }
    }
}
