//! Compact, aggregate and EWAH bitmap index tables: build and probe.
