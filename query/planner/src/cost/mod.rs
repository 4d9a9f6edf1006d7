//! Cardinality estimation: how many rows a plan gives, from statistics and the shapes of filters.

pub(crate) mod estimate;
pub(crate) mod selectivity;

pub(crate) use estimate::{Estimate, estimate, hot_keys};
