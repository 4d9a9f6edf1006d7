//! Runs skep's statements and commands. This is the library's front door.
//!
//! A [`Session`] is an open warehouse with a current database and settings. Its methods are
//! skep's commands: [`Session::execute`] and [`Session::query`] run HiveQL, and the modules
//! below hold the options and results of the others. Nothing here prints: notices and progress go
//! to the [`Observer`] of the session's [`Resources`].
//!
//! ```
//! use skep_engine::Session;
//! use skep_engine::check::CheckOptions;
//! use skep_engine::history::UndoOptions;
//! use skep_engine::load::{Layout, LoadOptions};
//!
//! let home = tempfile::tempdir()?;
//! let input = home.path().join("users.csv");
//! std::fs::write(&input, "id,city\n1,Oslo\n2,Lima\n")?;
//! let mut session = Session::open(home.path().join("warehouse").to_string_lossy())?;
//!
//! let layout = Layout { bucket_by: vec!["id".into()], buckets: Some(2), ..Layout::default() };
//! let options = LoadOptions { layout, ..LoadOptions::default() };
//! let loaded = session.load("users", &[input.display().to_string()], &options)?;
//! assert_eq!((loaded.rows(), loaded.files()), (2, 2));
//! assert!(session.check(&[], &CheckOptions::default())?[0].findings.is_empty());
//!
//! session.query("TRUNCATE TABLE users")?;
//! session.undo("users", &UndoOptions::default())?;
//! assert_eq!(session.query("SELECT * FROM users ORDER BY id")?.batches[0].num_rows(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Error::kind`] tells what to do about a failure.

#![forbid(unsafe_code)]

pub mod advise;
pub mod check;
pub mod cluster;
mod constraints;
mod ddl;
mod error;
mod files;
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
mod show;
mod sink;
mod statement;
mod statistics;
mod temporary;
mod views;

/// The version of Arrow whose batches results come in.
pub use arrow;
pub use skep_hiveql::{Parameter, Parameters, is_complete as is_complete_script};
pub use skep_runtime::{ErrorKind, Observer, ProgressSink, Resources};

pub use error::{Error, Result};
pub use insert::modify::Modified;
pub use session::{PendingQuery, Session};
pub use sink::{Rows, Sink};
