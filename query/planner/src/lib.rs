//! Plans queries: every optimizer rule, and the lowering to operators.
//!
//! The dialect binds a query to a logical plan, the optimizer rewrites that, and lowering picks
//! operators. Each takes a shortcut only under a current proof, and otherwise tells EXPLAIN why not.

#![forbid(unsafe_code)]

mod binding;
mod constraints;
mod context;
mod cost;
pub mod index;
mod lower;
mod optimizer;
mod plan;
mod predicates;
mod source;
pub mod statistics;
#[cfg(test)]
mod tests;
mod tree;

pub use binding::{Binding, Functions};
pub use context::{Environment, Guard, Tables};
pub use plan::QueryPlan;
pub use skep_dialect::{Error, Result};
