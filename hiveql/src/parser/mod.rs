//! Recursive descent over Hive's statements. Each file adds one family of rules to [`Cursor`].

mod alter;
mod commands;
mod constraints;
mod formats;
mod indexes;
mod inserts;
mod modifications;
mod tables;
mod trino;
mod types;

use skep_layout::HiveType;
use sqlparser::ast;

pub(crate) use self::formats::DELIMITED_CLAUSES;
use crate::cursor::{Cursor, whole};
use crate::error::{Fault, Result, SyntaxError};
use crate::lexer::{Opaque, Quoting, opaque};
use crate::script::{Stretch, stretches};
use crate::{ExplainMode, Name, Query, Statement, Variables};

type Parsed<T> = std::result::Result<T, SyntaxError>;

/// Parses text that holds exactly one statement.
pub fn parse_statement(text: &str) -> Parsed<Statement> {
    let mut statements = crate::parse_script(text, &Variables::default())?;
    match (statements.pop(), statements.is_empty()) {
        (Some(only), true) => Ok(only.statement),
        _ => Err(Fault::new(0, "expected exactly one statement").locate(text)),
    }
}

/// Parses a `SELECT`, such as the stored text of a view.
pub fn parse_query(text: &str) -> Parsed<Query> {
    lone(text, |cursor| cursor.query(text))
}

/// Parses a type, such as `map<string,decimal(10,2)>`.
pub fn parse_type(text: &str) -> Parsed<HiveType> {
    lone(text, |cursor| cursor.data_type())
}

/// Parses `table` or `database.table`.
pub fn parse_name(text: &str) -> Parsed<Name> {
    lone(text, |cursor| cursor.table_name())
}

/// Parses an expression, such as a partition filter.
pub fn parse_expression(text: &str) -> Parsed<ast::Expr> {
    lone(text, |cursor| crate::query::parse_expression(cursor.take_all()))
}

fn lone<T>(text: &str, rule: impl FnOnce(&mut Cursor) -> Result<T>) -> Parsed<T> {
    whole(text, rule).map_err(|fault| fault.locate(text))
}

pub(crate) fn statement(text: &str) -> Result<Statement> {
    match after_set(text) {
        Some(_) => setting(text),
        None => whole(text, |cursor| cursor.statement(text)),
    }
}

/// What follows the word `SET`, if the statement starts with it.
pub(crate) fn after_set(text: &str) -> Option<&str> {
    let (word, rest) = text.split_at_checked(3)?;
    let ends = rest.chars().next().is_none_or(|c| c.is_whitespace() || c == ';');
    (word.eq_ignore_ascii_case("set") && ends).then_some(rest)
}

/// A setting's value is raw text, so it never meets the lexer.
fn setting(text: &str) -> Result<Statement> {
    // An odd quote would take the statements after it into the value.
    if let Some((at, Stretch::Quote(last))) = stretches(text).last()
        && opaque(last.as_bytes(), Quoting::Hive) == Some(Opaque::Unclosed)
        && text.contains(';')
    {
        return Err(Fault::new(at, "this quote is never closed"));
    }
    let code = stretches(text).filter_map(|(_, stretch)| match stretch {
        Stretch::Code(piece) | Stretch::Quote(piece) => Some(piece),
        Stretch::Comment(_) => None,
    });
    let code: String = code.collect();
    let rest = after_set(&code).unwrap_or_default().trim();
    let (key, value) = rest.split_once('=').map_or((rest, None), |(key, value)| (key, Some(value)));
    let key = key.trim().trim_start_matches("hiveconf:").to_owned();
    let fault = |at: usize, message: &str| Err(Fault::new(at, message));
    match value.map(str::trim) {
        None if key.is_empty() || key == "-v" => Ok(Statement::ShowSetting(None)),
        _ if key.is_empty() || key.contains(char::is_whitespace) => {
            fault(text.len() - text[3..].trim_start().len(), "expected SET name=value")
        }
        None => Ok(Statement::ShowSetting(Some(key))),
        // Hive would take the next statement as part of the value, and never run it.
        Some(value) if value.contains('\n') && !key.starts_with("hivevar:") => {
            fault(text.find('\n').unwrap_or_default(), "expected `;` after the value of a SET")
        }
        Some(value) => Ok(Statement::Set { key, value: value.to_owned() }),
    }
}

const FIRST_WORDS: [&str; 19] = [
    "DELETE", "UPDATE", "MERGE", "SELECT", "INSERT", "CREATE", "ALTER", "DROP", "SHOW", "DESCRIBE",
    "EXPLAIN", "USE", "SET", "ANALYZE", "TRUNCATE", "LOAD", "MSCK", "WITH", "FROM",
];

impl Cursor<'_, '_> {
    fn statement(&mut self, text: &str) -> Result<Statement> {
        if self.is_at_modification() {
            return Ok(Statement::Modify(self.modification(text)?.into()));
        }
        if ["SELECT", "WITH", "FROM", "INSERT", "VALUES", "("].iter().any(|word| self.at(word)) {
            return self.query_or_insert(text);
        }
        let start = self.clone();
        let word = self.name("a statement")?;
        match word.as_str() {
            "explain" => self.explain(text),
            "create" => self.create(text),
            "alter" => self.alter(text),
            "drop" => self.drop_object(),
            "show" => self.show().map(Statement::Show),
            "describe" | "desc" => self.describe(),
            "use" => self.database_name().map(Statement::Use),
            "analyze" => self.analyze(),
            "truncate" => self.truncate(),
            "load" => self.load_data(),
            "msck" => self.msck(),
            "reset" => Ok(Statement::Reset),
            "add" | "grant" | "revoke" | "lock" | "unlock" | "export" | "import" | "dfs"
            | "source" => Err(start.unsupported(&word.to_uppercase())),
            _ => Err(start.expected_among("a statement", &FIRST_WORDS)),
        }
    }

    fn explain(&mut self, text: &str) -> Result<Statement> {
        let mode = match (self.eat("EXTENDED"), !self.at("ANALYZE TABLE") && self.eat("ANALYZE")) {
            (_, true) => ExplainMode::Analyze,
            (true, false) => ExplainMode::Extended,
            (false, false) => ExplainMode::Plain,
        };
        let refusal = self.expected("a query, or a statement that writes rows");
        if ![
            "SELECT", "WITH", "FROM", "INSERT", "VALUES", "(", "CREATE", "DELETE", "UPDATE",
            "MERGE",
        ]
        .iter()
        .any(|w| self.at(w))
        {
            return Err(refusal);
        }
        let statement = Box::new(self.statement(text)?);
        match &*statement {
            Statement::Query(_) | Statement::Insert(_) | Statement::Modify(_) => {}
            Statement::CreateTable(create) if create.query.is_some() => {}
            _ => return Err(refusal),
        }
        Ok(Statement::Explain { mode, statement })
    }

    fn query(&mut self, text: &str) -> Result<Query> {
        if self.at_end() {
            return Err(self.expected("a query"));
        }
        crate::query::parse(text, &[self.take_all()])
    }
}
