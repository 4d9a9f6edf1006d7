//! Queries, as sqlparser's syntax tree.
//!
//! sqlparser sees only the keywords that skep implements, so other dialects' syntax fails to parse.
//! What it lacks or misreads of Hive's is spelled in forms that it has:
//!
//! | Hive | In the tree |
//! |---|---|
//! | `CAST(x AS int)`, `DATE '…'`, `INTERVAL 1 DAY` | calls of [`marker::CAST`], [`marker::LITERAL`] and [`marker::INTERVAL`] |
//! | `EXTRACT(year FROM x)` | `year(x)` |
//! | `LATERAL VIEW [OUTER] f(x) t AS a, b` | `CROSS APPLY` or `OUTER APPLY f(x) t (a, b)` |
//! | `t TABLESAMPLE (BUCKET 1 OUT OF 4 ON c)` | the table's argument, a call of [`marker::SAMPLE`] |
//! | `DISTRIBUTE BY a SORT BY b` | `ORDER BY` a call of [`marker::DISTRIBUTE`], then `b` |
//! | `FROM t SELECT a` | `SELECT a FROM t` |
//!
//! Names are in lower case, and numbers keep their suffix.

mod grammar;
mod translate;
mod walk;

use sqlparser::ast;

use crate::Name;
use crate::error::{Fault, Result};
use crate::lexer::{Kind, Token};
use crate::print::quote_name;

/// Functions that stand for Hive's syntax. Being in upper case, they clash with no written name.
pub mod marker {
    /// `(value, 'type')`
    pub const CAST: &str = "CAST";
    /// `(value, 'type')`
    pub const TRY_CAST: &str = "TRY_CAST";
    /// `('text', 'date')` or `('text', 'timestamp')`
    pub const LITERAL: &str = "LITERAL";
    /// `(amount, 'unit')`
    pub const INTERVAL: &str = "INTERVAL";
    /// `(bucket, out_of, key…)`
    pub const SAMPLE: &str = "TABLESAMPLE";
    /// `(count)`
    pub const SAMPLE_ROWS: &str = "TABLESAMPLE_ROWS";
    /// `(percentage)`
    pub const SAMPLE_PERCENT: &str = "TABLESAMPLE_PERCENT";
    pub const SAMPLES: [&str; 3] = [SAMPLE, SAMPLE_ROWS, SAMPLE_PERCENT];
    /// `(key…)`
    pub const DISTRIBUTE: &str = "DISTRIBUTE";
}

/// A `SELECT` or `VALUES`.
#[derive(Debug, Clone, PartialEq)]
pub struct Query {
    pub ast: Box<ast::Query>,
    pub hints: Vec<Hint>,
    /// Each mention of a table or view, with its offset in `text`.
    tables: Vec<(Name, usize)>,
    text: String,
}

/// `MAPJOIN(a, b)` in `/*+ … */`, in lower case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hint {
    pub name: String,
    pub arguments: Vec<String>,
}

impl Query {
    /// The tables and views that it reads, in order, with repeats and without its `WITH` names.
    pub fn tables(&self) -> impl Iterator<Item = &Name> {
        self.tables.iter().map(|(name, _)| name)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text with a database before every table, so that a view means the same after `USE`.
    pub fn qualified_text(&self, current_database: &str) -> String {
        let bare = self.tables.iter().filter(|(name, _)| name.database.is_none());
        let mut offsets: Vec<usize> = bare.map(|&(_, offset)| offset).collect();
        offsets.sort_unstable();
        let (mut text, mut copied) = (String::new(), 0);
        for offset in offsets {
            text += &format!("{}{}.", &self.text[copied..offset], quote_name(current_database));
            copied = offset;
        }
        text + &self.text[copied..]
    }
}

/// Parses the query made of `pieces` of a statement, such as a `WITH` and the `SELECT` that follows
/// the `INSERT` after it.
pub(crate) fn parse(statement: &str, pieces: &[&[Token]]) -> Result<Query> {
    let mut text = String::new();
    let mut starts = Vec::new();
    for piece in pieces {
        if let (Some(first), Some(last)) = (piece.first(), piece.last()) {
            text += if text.is_empty() { "" } else { " " };
            starts.push((first.at, text.len()));
            text += &statement[first.at..last.end()];
        }
    }
    let tokens = pieces.concat();
    let mut ast = grammar::parse_query(&tokens)?;
    walk::bound(ast.as_mut(), tokens.first().map_or(0, |token| token.at))?;
    let in_text = |at: usize| {
        let piece = starts.iter().rfind(|(start, _)| *start <= at);
        piece.map_or(0, |(start, offset)| at - start + offset)
    };
    let tables = walk::tables(&ast)?.into_iter().map(|(name, at)| (name, in_text(at))).collect();
    let hints = tokens.iter().filter(|token| token.kind == Kind::Hint);
    let hints = hints.map(parse_hints).collect::<Result<Vec<_>>>()?.concat();
    Ok(Query { ast, hints, tables, text })
}

pub(crate) fn parse_expression(tokens: &[Token]) -> Result<ast::Expr> {
    let mut expression = grammar::parse(tokens, |parser| parser.parse_expr())?;
    walk::bound(&mut expression, 0)?;
    Ok(expression)
}

/// A table or a query in brackets, with its alias.
pub(crate) fn parse_source(tokens: &[Token]) -> Result<ast::TableFactor> {
    if let [open, ..] = tokens
        && open.is("(")
        && tokens.get(1).is_some_and(|word| word.is("SELECT"))
    {
        grammar::parse_query(&tokens[1..open.reach - 1])?;
    }
    let mut source = grammar::parse(tokens, |parser| parser.parse_table_factor())?;
    walk::bound(&mut source, 0)?;
    Ok(source)
}

/// A `WITH` that stands before something other than a query.
pub(crate) fn parse_with(tokens: &[Token]) -> Result<Option<ast::With>> {
    let mut query = grammar::parse_query(&[tokens, &crate::lexer::tokenize("SELECT 1")?].concat())?;
    walk::bound(query.as_mut(), 0)?;
    Ok(query.with)
}

fn parse_hints(comment: &Token) -> Result<Vec<Hint>> {
    let hints = crate::cursor::whole(&comment.text[3..comment.text.len() - 2], |cursor| {
        let mut hints = Vec::new();
        while !cursor.at_end() {
            let name = cursor.name("a hint, such as MAPJOIN(t)")?;
            let has_arguments = !cursor.eat("( )") && cursor.at("(");
            let arguments = match has_arguments {
                true => cursor.list(|cursor| cursor.name("a table").or_else(|_| cursor.value()))?,
                false => Vec::new(),
            };
            hints.push(Hint { name, arguments });
            cursor.eat(",");
        }
        Ok(hints)
    });
    hints.map_err(|fault| Fault { at: comment.at + 3 + fault.at, ..fault })
}
