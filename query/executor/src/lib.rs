//! Runs physical plans: operators over independent units, and the kernels that do the work on rows.
//!
//! DataFusion evaluates expressions and aggregate states here, but runs no plan. These operators
//! are synchronous, spill within a budget, and know on which key each unit is split.
//! `docs/executor.md` explains [`Demand`](operators::Demand), layouts, units and spill.

#![forbid(unsafe_code)]

pub mod explain;
pub mod kernels;
pub mod operators;

use skep_dialect::{Error, Result};
