//! The inputs of a load.
