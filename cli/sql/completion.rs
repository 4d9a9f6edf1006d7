//! What the line editor knows of HiveQL: its words, and where a statement ends.

use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use skep_engine::is_complete_script;

use crate::terminal::printable;

const KEYWORDS: &str = "ADD ALTER ANALYZE AND BETWEEN BIGINT BOOLEAN BUCKETS CASCADE CASE CAST \
    CHANGE CLUSTER CLUSTERED COLUMNS COMMENT COMPUTE CONSTRAINT CONSTRAINTS CREATE CROSS DATABASE \
    DATABASES DATE DECIMAL DEFERRED DESCRIBE DIRECTORY DISABLE DISTINCT DISTRIBUTE DOUBLE DROP \
    ELSE ENABLE EXISTS EXPLAIN EXTENDED EXTERNAL FOREIGN FORMATTED FROM FULL GROUP HAVING INDEX \
    INNER INSERT INTO JOIN KEY LATERAL LEFT LIKE LIMIT LOAD LOCATION MSCK NORELY NOT NOVALIDATE \
    NULL ORC ORDER OUTER OVERWRITE PARQUET PARTITION PARTITIONED PARTITIONS PRIMARY QUALIFY REBUILD \
    REFERENCES RELY RENAME REPAIR RIGHT SELECT SEMI SET SHOW SKEWED SORT SORTED STATISTICS STORED \
    STRING TABLE TABLES TABLESAMPLE TBLPROPERTIES TEMPORARY TEXTFILE THEN TIMESTAMP TRUNCATE UNION UNIQUE USE \
    VALIDATE VALUES VARCHAR VIEW WHEN WHERE WITH";

pub struct Completion {
    names: Vec<String>,
}

impl Completion {
    pub fn new(mut names: Vec<String>) -> Self {
        names.retain(|name| printable(name) == *name);
        Self { names }
    }

    /// Keywords follow the letter case that was typed.
    fn starting_with(&self, typed: &str) -> Vec<String> {
        let lower = typed.to_lowercase();
        let in_case = |word: &str| if typed == lower { word.to_lowercase() } else { word.into() };
        let words = KEYWORDS.split_whitespace().map(in_case).chain(self.names.iter().cloned());
        let mut words: Vec<_> =
            words.filter(|word| word.to_lowercase().starts_with(&lower)).collect();
        words.sort();
        words.dedup();
        words
    }
}

impl Completer for Completion {
    type Candidate = String;

    /// A dotted word is tried whole, as `db.table` or a setting, and then as `alias.column`.
    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let before = &line[..cursor];
        let start =
            before.trim_end_matches(|c: char| c.is_alphanumeric() || "_.".contains(c)).len();
        let whole = self.starting_with(&before[start..]);
        Ok(match before[start..].rsplit_once('.') {
            Some((_, last)) if whole.is_empty() => (cursor - last.len(), self.starting_with(last)),
            _ => (start, whole),
        })
    }
}

impl Validator for Completion {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(
            if is_farewell(context.input())
                || asks_for_help(context.input())
                || is_complete_script(context.input())
            {
                ValidationResult::Valid(None)
            } else {
                ValidationResult::Incomplete
            },
        )
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}

impl rustyline::Helper for Completion {}

pub fn is_farewell(input: &str) -> bool {
    is_one_of(input, &["quit", "exit", "!quit", "\\q"])
}

pub fn asks_for_help(input: &str) -> bool {
    is_one_of(input, &["help", "?", "!help", "\\?", "\\h"])
}

fn is_one_of(input: &str, words: &[&str]) -> bool {
    words.contains(&input.trim().trim_end_matches(';').trim_end().to_lowercase().as_str())
}
