//! Rows to staged bucket files: route, sort, enforce keys, encode and repair.
