//! The inspect module.
