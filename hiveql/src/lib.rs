//! Hive's DDL and commands, from text to values and back.
//!
//! Queries become sqlparser's syntax tree, to which the engine gives Hive's meanings.

#![forbid(unsafe_code)]

mod cursor;
mod definition;
mod error;
mod lexer;
mod modification;
mod parameters;
mod parser;
pub mod print;
mod query;
mod script;
pub mod settings;
mod statement;
pub mod storage;
mod variables;

pub use definition::{
    BucketClause, ConstraintClause, ConstraintForm, SPARK_PROVIDER, SPARK_SCHEMA, TABLE_TYPE,
    TableDefinition,
};
pub use error::SyntaxError;
pub use modification::{Assignments, MatchCase, Modification, RowAction, Verb, WhenClause};
pub use parameters::{Parameter, Parameters};
pub use parser::{parse_expression, parse_name, parse_query, parse_statement, parse_type};
pub use query::{Hint, Query, marker};
pub use script::{Located, Piece, is_complete, parse_script, parse_script_with, pieces};
pub use sqlparser::ast;
pub use statement::*;
pub use variables::Variables;

/// How deep brackets, `CASE`s and types may nest.
pub const MAX_NESTING: usize = 100;

#[cfg(test)]
mod tests;
