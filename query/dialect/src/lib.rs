//! Gives a parsed query Hive's meanings, as a DataFusion logical plan.
//!
//! Names are resolved and types converted here, and not by DataFusion's SQL planner, because
//! nearly every rule differs: what `7/2` is, how text compares with a number, where NULLs sort.

#![forbid(unsafe_code)]

mod binder;
mod catalog;
pub mod equality;
mod error;
pub mod functions;
mod known_rows;
pub mod sample;
pub mod symbol;
pub mod wide;

pub use binder::{PartitionFilter, Planned, RowExpression, names_in, plan, plan_modification};
pub use catalog::{Catalog, FILE_NAME_COLUMN, ROW_NUMBER_COLUMN, Relation, virtual_columns};
pub use error::{Error, Result};
pub use functions::kernel::argument_types;
pub use known_rows::{KnownRows, rows_plan};
