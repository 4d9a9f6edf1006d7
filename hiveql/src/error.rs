//! Syntax errors, shown with their line and a caret.

use std::fmt;

/// How many characters of a long line are shown on each side of the caret.
const CONTEXT: usize = 60;

/// Text that is not HiveQL, or not HiveQL that skep implements.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct SyntaxError {
    pub message: String,
    /// Counted from 1, like `column`.
    pub line: usize,
    pub column: usize,
    before: String,
    after: String,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { message, line, column, before, after } = self;
        let gutter = " ".repeat(line.to_string().len());
        let indent = " ".repeat(unicode_width::UnicodeWidthStr::width(before.as_str()));
        writeln!(f, "syntax error at line {line}, column {column}: {message}")?;
        writeln!(f, "  {line} | {before}{after}")?;
        write!(f, "  {gutter} | {indent}^")
    }
}

/// A syntax error that knows only its byte offset.
#[derive(Debug)]
pub(crate) struct Fault {
    pub at: usize,
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Fault>;

impl Fault {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }

    pub fn locate(self, text: &str) -> SyntaxError {
        let (head, tail) = text.split_at(text.floor_char_boundary(self.at));
        let start = head.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
        let rest = tail.lines().next().unwrap_or_default();
        let width = start.chars().count();
        let mut before = printable(start.chars().skip(width.saturating_sub(CONTEXT)));
        let mut after = printable(rest.chars().take(CONTEXT));
        if width > CONTEXT {
            before.insert(0, '…');
        }
        if rest.chars().nth(CONTEXT).is_some() {
            after.push('…');
        }
        let line = head.matches('\n').count() + 1;
        SyntaxError { message: self.message, line, column: width + 1, before, after }
    }
}

fn printable(characters: impl Iterator<Item = char>) -> String {
    characters.map(|c| if c.is_control() { ' ' } else { c }).collect()
}
