//! Whether skep can read a table at all.

use std::fmt;

use skep_layout::{Format, TableFormat, TableName};
use skep_metastore::{Problem, Snapshot};
use skep_runtime::{Classified, ErrorKind};

use crate::TableReader;

/// A table whose rows skep cannot tell. It may well be sound.
#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot read {table}: {} (unsupported-layout); {}", obstacles[0], obstacles[0].help())]
pub struct Unreadable {
    pub table: TableName,
    /// At least one.
    pub obstacles: Vec<Obstacle>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Obstacle {
    /// The name of a file format that skep does not read.
    Format(String),
    /// A log decides which rows are live. The path is that of its mark, relative to the table.
    Log { path: String, format: TableFormat },
    /// A property that bears on how bytes become rows has a value that skep cannot follow.
    Property(String),
}

/// The gate.
pub fn admit(snapshot: &Snapshot) -> Result<TableReader, Unreadable> {
    let spec = &snapshot.table.spec;
    let log = |problem: &Problem| match problem {
        Problem::OtherFormat { path, format } => {
            Some(Obstacle::Log { path: path.clone(), format: *format })
        }
        _ => None,
    };
    let logs: Vec<_> = snapshot.problems.iter().filter_map(log).collect();
    let obstacles = match spec.effective_format() {
        Ok(Format::Unsupported(name)) => vec![Obstacle::Format(name)],
        Ok(format) if logs.is_empty() => return Ok(TableReader::new(format, &spec.columns)),
        Ok(_) => logs,
        Err(cause) => vec![Obstacle::Property(cause.to_string())],
    };
    Err(Unreadable { table: snapshot.table.name.clone(), obstacles })
}

/// What lies in the table's directories and is not read, and what should lie there and has gone.
pub fn gaps(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    let listed = snapshot.problems.iter().filter_map(|problem| match problem {
        Problem::StrayFile { path, .. }
        | Problem::StrayDirectory { path, .. }
        | Problem::BadPartition { path, .. } => Some(format!("{path} is not read")),
        Problem::MissingPartition { name, .. } => Some(format!("{name} has gone")),
        Problem::OtherFormat { .. } | Problem::DuplicatePartition { .. } => None,
    });
    let lost = snapshot.partitions.iter().flat_map(|partition| {
        let lost = partition.lost.iter().filter(|file| file.rows > 0);
        lost.map(|file| format!("{} has gone", partition.path_of(&file.name)))
    });
    listed.chain(lost)
}

impl Obstacle {
    pub fn help(&self) -> &'static str {
        match self {
            Self::Property(_) => "correct the property with ALTER TABLE … SET TBLPROPERTIES",
            _ => "copy the rows, in Hive or Trino, to a plain Parquet, ORC or text table",
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Format(name) => write!(f, "it is stored as {name}, which skep does not read"),
            Self::Log { path, format } => write!(f, "{path} belongs to {format}"),
            Self::Property(cause) => f.write_str(cause),
        }
    }
}

impl Classified for Unreadable {
    fn kind(&self) -> ErrorKind {
        ErrorKind::BadRequest
    }
}
