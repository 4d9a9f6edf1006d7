//! `DELETE`, `UPDATE` and `MERGE INTO`, all in the shape of a `MERGE`.

use crate::{Name, ast};

#[derive(Debug, Clone, PartialEq)]
pub struct Modification {
    pub verb: Verb,
    pub name: Name,
    pub with: Option<ast::With>,
    /// The table under its alias.
    pub target: ast::TableFactor,
    pub source: Option<ast::TableFactor>,
    /// `ON`, or `WHERE`. The target's rows that meet it are matched.
    pub condition: Option<ast::Expr>,
    /// A row takes the first that applies to it.
    pub clauses: Vec<WhenClause>,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Delete,
    Update,
    Merge,
}

#[derive(Debug, Clone, PartialEq)]
pub struct WhenClause {
    pub case: MatchCase,
    pub condition: Option<ast::Expr>,
    pub action: RowAction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MatchCase {
    Matched,
    /// A row of the source with no partner.
    NotMatched,
    /// A row of the target with no partner.
    NotMatchedBySource,
}

#[derive(Debug, Clone, PartialEq)]
pub enum RowAction {
    Nothing,
    Delete,
    Update(Assignments),
    Insert(Assignments),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Assignments {
    /// `*`: each column from the source's column of its name.
    FromSource,
    /// One value for each column of the table, in its order.
    InOrder(Vec<ast::Expr>),
    Named(Vec<(String, ast::Expr)>),
}

impl Modification {
    pub fn has(&self, case: MatchCase) -> bool {
        self.clauses.iter().any(|clause| clause.case == case)
    }
}

impl RowAction {
    /// The values of the row that it writes, if it writes one.
    pub fn assignments(&self) -> Option<&Assignments> {
        match self {
            Self::Update(assignments) | Self::Insert(assignments) => Some(assignments),
            Self::Nothing | Self::Delete => None,
        }
    }
}
