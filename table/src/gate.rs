//! Whether skep can read a table at all.

use std::fmt;

use skep_lakehouse::FaultKind;
use skep_layout::{Format, ReadOptions, TableFormat, TableName};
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
    /// Something in an Iceberg or Delta table that skep does not implement.
    Feature(String),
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
    let features = snapshot.lake.iter().flat_map(|lake| lake.faults_of(FaultKind::Unsupported));
    let features = features.map(|fault| Obstacle::Feature(fault.message.clone()));
    let logs: Vec<_> = snapshot.problems.iter().filter_map(log).chain(features).collect();
    let obstacles =
        match spec.effective_format().and_then(|format| Ok((format, ReadOptions::of(spec)?))) {
            Ok((Format::Unsupported(name), _)) => vec![Obstacle::Format(name)],
            Ok((format, options)) if logs.is_empty() => {
                return Ok(TableReader::new(format, options, spec));
            }
            Ok(_) => logs,
            Err(cause) => vec![Obstacle::Property(cause.to_string())],
        };
    Err(Unreadable { table: snapshot.table.name.clone(), obstacles })
}

/// Why an answer from the table's files would lack rows.
pub fn gaps(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    // The owner of an external table may remove rows, but all of them gone is more likely a mount.
    let is_bare = snapshot.is_complete() && snapshot.files().next().is_none();
    let minds_losses = snapshot.table.owns_files() || is_bare;
    let gone = snapshot.problems.iter().filter_map(move |problem| match problem {
        Problem::MissingDirectory { location, .. } => {
            Some(format!("the directory {location} does not exist"))
        }
        Problem::MissingPartition { name, .. } if minds_losses => Some(format!("{name} has gone")),
        _ => None,
    });
    let lost = snapshot.partitions.iter().filter(move |_| minds_losses).flat_map(|partition| {
        let lost = partition.lost.iter().filter(|file| file.rows > 0);
        lost.map(|file| format!("{} has gone", partition.path_of(&file.name)))
    });
    gone.chain(lost)
        .chain(snapshot.lake.iter().flat_map(|lake| lake.gaps()))
        .chain(snapshot.unread().map(|(path, _)| format!("{path} is not read")))
}

impl Obstacle {
    pub fn help(&self) -> &'static str {
        match self {
            Self::Property(_) => "correct the property with ALTER TABLE … SET TBLPROPERTIES",
            Self::Log { format: TableFormat::Iceberg, .. } => {
                "declare it with CREATE EXTERNAL TABLE … USING iceberg LOCATION, or give `skep check` its path"
            }
            Self::Log { format: TableFormat::Delta, .. } => {
                "declare it with CREATE EXTERNAL TABLE … USING delta LOCATION, or give `skep check` its path"
            }
            Self::Feature(_) => {
                "have the engine that wrote it copy the rows to a table without that feature"
            }
            _ => "copy the rows, in Hive or Trino, to a plain Parquet, ORC or text table",
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Format(name) => write!(f, "it is stored as {name}, which skep does not read"),
            Self::Log { path, format } => write!(f, "{path} belongs to {format}"),
            Self::Property(cause) | Self::Feature(cause) => f.write_str(cause),
        }
    }
}

impl Classified for Unreadable {
    fn kind(&self) -> ErrorKind {
        ErrorKind::BadRequest
    }
}
