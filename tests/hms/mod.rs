//! Tests of hms.
