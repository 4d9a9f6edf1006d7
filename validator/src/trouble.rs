use serde::{Deserialize, Serialize};
use skep_layout::{Format, TableName};
use skep_metastore::Fault;
use skep_storage::format::sniff;
use skep_storage::{Error as StorageError, Location};
use skep_table::Obstacle;

use crate::rules::{schema_mismatch, unreadable_file, unsupported_layout};
use crate::{Error, Finding, Result};

const UNDECODABLE: &str = "the file may be sound; have the engine that wrote it write it again in \
    the declared format, with a codec that skep reads";

/// Why one file could not be read. It does not stop the check of the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Trouble {
    Damaged(String),
    /// It is in another format than its table, or in a codec that skep does not read.
    Undecodable(String),
    SchemaMismatch(String),
    /// The name of a format that skep does not read.
    Unsupported(String),
    /// The system refused, the file changed meanwhile, or skep failed: nothing is known about it.
    Failed(String),
}

/// What came of one file.
pub(crate) type Attempt<T> = std::result::Result<T, Trouble>;

/// Sets apart the errors that concern only the file at `location`.
pub(crate) fn attempt<T>(location: &Location, result: Result<T>) -> Result<Attempt<T>> {
    let error = match result {
        Err(Error::Storage(error)) => error,
        other => return other.map(Ok),
    };
    Ok(Err(match error {
        StorageError::Damaged { cause, .. } => Trouble::Damaged(cause),
        StorageError::Unsupported { cause, .. } => {
            match location.open(None).and_then(|file| sniff(&file)) {
                Ok(Format::Unsupported(format)) => Trouble::Unsupported(format),
                _ => Trouble::Undecodable(cause),
            }
        }
        StorageError::SchemaMismatch { cause, .. } => Trouble::SchemaMismatch(cause),
        StorageError::Changed { .. } | StorageError::Bug { .. } => {
            Trouble::Failed(error.to_string())
        }
        StorageError::Io { ref place, .. } if *place == location.to_string() => {
            Trouble::Failed(error.to_string())
        }
        other => return Err(other.into()),
    }))
}

impl Trouble {
    /// The finding, or the failure that is no fault of the table.
    pub fn finding(&self, table: &TableName) -> Result<Finding, &str> {
        match self {
            Self::Damaged(cause) => Ok(unreadable_file::finding(table, cause)),
            Self::Undecodable(cause) => {
                Ok(unreadable_file::finding(table, cause).sparing(UNDECODABLE))
            }
            Self::SchemaMismatch(cause) => Ok(schema_mismatch::finding(table, 1, cause)),
            Self::Unsupported(format) => {
                Ok(unsupported_layout::finding(table, &Obstacle::Format(format.clone())))
            }
            Self::Failed(failure) => Err(failure),
        }
    }

    /// The form in which a file's proof keeps it, under its rule's name.
    pub fn to_fault(&self) -> Option<(String, Fault)> {
        let (rule, cause) = match self {
            Self::Damaged(cause) | Self::Undecodable(cause) => (&unreadable_file::RULE, cause),
            Self::SchemaMismatch(cause) => (&schema_mismatch::RULE, cause),
            Self::Unsupported(format) => (&unsupported_layout::RULE, format),
            Self::Failed(_) => return None,
        };
        let help = if matches!(self, Self::Undecodable(_)) { UNDECODABLE } else { "" }.to_owned();
        Some((
            rule.name.to_owned(),
            Fault { count: 1, message: cause.clone(), help, ..Fault::default() },
        ))
    }

    pub fn from_fault(rule: &str, fault: &Fault) -> Self {
        let cause = fault.message.clone();
        match rule {
            _ if rule == schema_mismatch::RULE.name => Self::SchemaMismatch(cause),
            _ if rule == unsupported_layout::RULE.name => Self::Unsupported(cause),
            _ if fault.help.is_empty() => Self::Damaged(cause),
            _ => Self::Undecodable(cause),
        }
    }
}
