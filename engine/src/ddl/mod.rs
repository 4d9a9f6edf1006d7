//! Statements that define databases, tables and partitions.

mod alter;
mod columns;
mod create;
mod partitions;
mod properties;
pub(crate) mod rebucketing;
mod references;
mod remove;
mod storage;

pub(crate) use alter::{alter_table, rename};
pub(crate) use create::{create_database, create_table, declared_spec, define_table};
pub(crate) use partitions::{recover_partitions, truncate};
pub(crate) use references::{begin_with_children, follow_rename, orphan};
pub(crate) use remove::{drop_database, drop_table, drop_view, droppable};
