//! Scripts: statements between semicolons.

use std::ops::Range;

use crate::error::{Fault, SyntaxError};
use crate::lexer::{Opaque, Quoting, is_blank, opaque};
use crate::{Parameters, Statement, Variables, parser};

/// A statement with its place in the script.
#[derive(Debug, Clone)]
pub struct Located {
    pub statement: Statement,
    /// The line on which it starts, from 1.
    pub line: usize,
}

/// Parses a whole script. Its `SET`s fill the `${…}` of later statements, but `variables` itself is
/// not changed: the caller applies each `SET` as it runs.
pub fn parse_script(script: &str, variables: &Variables) -> Result<Vec<Located>, SyntaxError> {
    parse_script_with(script, variables, Parameters::None)
}

pub fn parse_script_with(
    script: &str,
    variables: &Variables,
    mut parameters: Parameters,
) -> Result<Vec<Located>, SyntaxError> {
    let mut variables = variables.clone();
    let statements = pieces(script)
        .map(|piece| piece.parse_with(&mut variables, &mut parameters))
        .collect::<Result<_, _>>()?;
    match parameters.are_left_over() {
        true => Err(Fault::new(
            script.len(),
            "there are more parameters than `?`; none is taken within quotes or in a SET",
        )
        .locate(script)),
        false => Ok(statements),
    }
}

/// One statement of a script, not yet parsed.
pub struct Piece<'a> {
    script: &'a str,
    range: Range<usize>,
    pub line: usize,
}

pub fn pieces(script: &str) -> impl Iterator<Item = Piece<'_>> {
    let (mut line, mut counted) = (1, 0);
    split(script).0.into_iter().map(move |range| {
        line += script[counted..range.start].matches('\n').count();
        counted = range.start;
        Piece { script, range, line }
    })
}

impl<'a> Piece<'a> {
    pub fn text(&self) -> &'a str {
        &self.script[self.range.clone()]
    }

    /// What stands outside its strings and comments, in lower case, as words with one space around each.
    pub fn code(&self) -> String {
        let code = stretches(self.text()).filter_map(|(_, stretch)| {
            if let Stretch::Code(code) = stretch { Some(code) } else { None }
        });
        let spaced = code
            .collect::<Vec<_>>()
            .join(" ")
            .to_lowercase()
            .replace('(', " ( ")
            .replace(')', " ) ");
        spaced.split_whitespace().fold(" ".to_owned(), |code, word| code + word + " ")
    }

    /// A `SET` is applied to `variables`.
    pub fn parse(&self, variables: &mut Variables) -> Result<Located, SyntaxError> {
        self.parse_with(variables, &mut Parameters::None)
    }

    fn parse_with(
        &self,
        variables: &mut Variables,
        parameters: &mut Parameters,
    ) -> Result<Located, SyntaxError> {
        let (script, Range { start, end }) = (self.script, self.range.clone());
        let shift = |fault: Fault| Fault { at: start + fault.at, ..fault };
        let text = variables.fill(self.text()).map_err(|f| shift(f).locate(script))?;
        let within = |text: &str, fault| {
            shift(fault).locate(&[&script[..start], text, &script[end..]].concat())
        };
        let text = parameters.bind(text.clone()).map_err(|fault| within(&text, fault))?;
        let statement = parser::statement(&text).map_err(|fault| within(&text, fault))?;
        if let Statement::Set { key, value } = &statement {
            variables.set(key, value);
        }
        Ok(Located { statement, line: self.line })
    }
}

/// Whether a shell may run this input: no statement, quote or comment is left open.
pub fn is_complete(script: &str) -> bool {
    split(script).1
}

/// The statements, and whether the last one ended with its semicolon.
fn split(script: &str) -> (Vec<Range<usize>>, bool) {
    let mut ranges = Vec::new();
    let mut at = 0;
    loop {
        let rest = script[at..].trim_start_matches(|c| is_blank(c) || c == ';');
        at = script.len() - rest.len();
        if rest.is_empty() {
            return (ranges, true);
        }
        if let Some(Opaque::Comment(length)) = opaque(rest.as_bytes(), Quoting::Hive) {
            at += length;
            continue;
        }
        let semicolon = stretches(rest).find_map(|(start, code)| {
            let Stretch::Code(code) = code else { return None };
            code.find(';').map(|offset| start + offset)
        });
        let length = semicolon.unwrap_or(rest.len());
        ranges.push(at..at + length);
        if semicolon.is_none() {
            return (ranges, false);
        }
        at += length;
    }
}

pub(crate) enum Stretch<'a> {
    Code(&'a str),
    Quote(&'a str),
    Comment(&'a str),
}

/// Cuts text that starts with a statement into code, quotes and comments, each with its offset.
pub(crate) fn stretches(text: &str) -> impl Iterator<Item = (usize, Stretch<'_>)> {
    let bytes = text.as_bytes();
    let is_set = crate::parser::after_set(text).is_some();
    // The value of a SET is raw text, such as `/data/*` or `a--b`.
    let is_raw = move |at: usize| {
        is_set
            && b"-/".contains(&bytes[at])
            && !(bytes[at] == b'-' && bytes[at - 1].is_ascii_whitespace())
    };
    let quoting = Quoting::of(text);
    let opaque_at = move |at: usize| if is_raw(at) { None } else { opaque(&bytes[at..], quoting) };
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next;
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let stretch = match opaque_at(start) {
            Some(Opaque::Comment(length)) => Stretch::Comment(&rest[..length]),
            Some(Opaque::Quote(length)) => Stretch::Quote(&rest[..length]),
            Some(Opaque::Unclosed) => Stretch::Quote(rest),
            None => {
                let stop = (start + 1..bytes.len())
                    .find(|&at| bytes[at - 1] == b';' || opaque_at(at).is_some());
                Stretch::Code(&text[start..stop.unwrap_or(bytes.len())])
            }
        };
        let (Stretch::Code(piece) | Stretch::Quote(piece) | Stretch::Comment(piece)) = stretch;
        next += piece.len();
        Some((start, stretch))
    })
}
