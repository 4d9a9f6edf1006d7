//! What is known about tables and how it changes: catalog, proofs, locks, commit and recovery.
//!
//! A [`Warehouse`] gives a [`Snapshot`] of a table: its files and what is proven about them. Work on
//! a snapshot comes back as [`Proofs`], which are recorded, or as a [`Change`], which a
//! [`Transaction`] commits wholly or not at all. `docs/durability.md` has the protocol.
//! Each commit leaves an entry in the history, and its old files in a trash, from which an [`Undo`]
//! makes the change that takes it back.

#![forbid(unsafe_code)]

mod catalog;
mod change;
mod commit;
mod definitions;
mod disk;
mod error;
mod fact;
mod files;
mod history;
mod lake;
mod listing;
mod loads;
mod lock;
mod losses;
mod ownership;
mod proof;
mod proving;
mod reading;
mod remote;
mod snapshot;
mod staging;
mod state;
mod store;
mod transaction;
mod trash;
mod warehouse;

#[cfg(test)]
mod tests;

pub use catalog::{Database, Table, TableId, TableKind};
pub use change::{Action, Change, NewPartition, PartitionWrite, StagedFile, TableChange};
pub use error::{Error, Result};
pub use fact::{ConstraintState, Digest, Fact, Subject};
pub use files::Files;
pub use history::{Commit, Operation, RowCount, RowDelta, Undo};
pub use listing::ListedPartition;
pub use loads::{Landed, LoadId};
pub use lock::ReadGuard;
pub use proof::{Fault, FileProof, Survey, Verdict, Written};
pub use proving::Proofs;
pub use snapshot::{ListedFile, LostFile, Partition, Problem, Snapshot};
pub use state::State;
pub use store::DirectoryGuard;
pub use transaction::Transaction;
pub use trash::Pile;
pub use warehouse::Warehouse;

/// Seconds since 1970, as creation and proof times are stored.
fn now() -> i64 {
    now_millis() / 1000
}

fn now_millis() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}

/// A number that no other call, in any process, is expected to give.
fn random_id() -> u64 {
    use std::hash::BuildHasher;
    std::hash::RandomState::new().hash_one(std::time::SystemTime::now())
}
