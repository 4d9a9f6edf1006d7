//! What a table holds, and the one way from its files to its rows.
//!
//! [`admit`] is the gate: it turns a snapshot into a [`TableReader`], or into the reasons why skep
//! cannot read the table. Only a reader describes a [`DataFile`] and opens one, so nothing gets rows
//! without passing the gate. Both can be serialised, and need no metastore where they arrive.

#![forbid(unsafe_code)]

mod file;
mod gate;
mod reader;
#[cfg(test)]
mod tests;

pub use file::{DataFile, PartitionId};
pub use gate::{Obstacle, Unreadable, admit, gaps};
pub use reader::{TableReader, known_nanos_columns};
