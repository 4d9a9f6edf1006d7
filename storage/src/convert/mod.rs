//! Exact conversion of values to declared types.
