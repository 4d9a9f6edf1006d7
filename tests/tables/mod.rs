//! Statements that define tables and show them.

mod altering;
mod defining;
mod partitions;
mod settings;
mod storage;
mod temporary;
