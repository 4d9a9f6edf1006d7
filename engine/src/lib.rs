//! Runs skep's statements and commands. This is the library's front door.
//!
//! A [`Session`] is an open warehouse with a current database and settings. Its methods are
//! skep's commands: [`Session::execute`] and [`Session::query`] run HiveQL, and the modules
//! below hold the options and results of the others. Nothing here prints: notices and progress go
//! to the [`Observer`] of the session's [`Resources`].
//!
//! `examples/orders.rs` loads, checks and queries a table.

pub mod advise;
pub mod check;
pub mod cluster;
mod constraints;
mod ddl;
mod dialect;
mod error;
mod functions;
pub mod history;
pub mod hms;
mod index;
mod insert;
pub mod inspect;
pub mod load;
mod partition_clause;
mod query;
pub mod repair;
pub mod report;
mod session;
mod settings;
mod show;
mod sink;
mod statement;
mod statistics;
mod views;

/// The version of Arrow whose batches results come in.
pub use arrow;
pub use skep_hiveql::is_complete as is_complete_script;
pub use skep_runtime::{Observer, ProgressSink, Resources};

pub use error::{Error, Result};
pub use query::JoinUnit;
pub use session::Session;
pub use sink::{Rows, Sink};
