//! Rewrites partitions that break their table's layout.
