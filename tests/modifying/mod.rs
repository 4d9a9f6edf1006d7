//! `DELETE`, `UPDATE` and `MERGE INTO`.

mod erasure;
mod random;
mod statements;
