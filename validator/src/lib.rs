//! Files to findings and proofs.
//!
//! [`check`] holds a snapshot against every rule in [`rules`]. It reads only the files that have no
//! current proof, and gives back a [`Report`], whose proofs the caller records.

#![forbid(unsafe_code)]

mod check;
mod checksum;
pub mod diagnosis;
mod error;
mod evidence;
mod finding;
pub mod keys;
mod lake;
mod lint;
mod offenders;
mod report;
mod rule;
pub mod rules;
mod scan;
mod shares;
mod trouble;
mod version;
mod wording;

pub use check::{Options, check, layout_errors};
pub use checksum::Checksum;
pub use error::{Error, Result};
pub use finding::{Clause, Finding, SourceLine};
pub use lint::lint;
pub use offenders::{Offenders, offending_rows};
pub use report::Report;
pub use rule::{Group, Rule, Severity};
pub use scan::ScanUnit;
pub use version::{adopt_earlier_version, adopt_fitting_version};
pub use wording::counted;
