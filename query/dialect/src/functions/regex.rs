//! Java's regular expressions.
//!
//! Most run in linear time. Only those with look-around or a back-reference backtrack, and then
//! for a bounded number of steps.

use fancy_regex::{Captures, Match, RegexBuilder};

use crate::{Error, Result};

const MOST_BACKTRACKS: usize = 1_000_000;
const POSIX_CLASSES: [&str; 13] = [
    "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct",
    "Space", "Upper", "XDigit",
];

pub(super) struct Regex {
    compiled: fancy_regex::Regex,
    written: String,
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self> {
        let compiled = RegexBuilder::new(&translate(pattern))
            .backtrack_limit(MOST_BACKTRACKS)
            .build()
            .map_err(|error| {
                let cause = match &error {
                    fancy_regex::Error::ParseError(_, cause) => cause.to_string(),
                    other => other.to_string(),
                };
                Error::Invalid(format!(
                    "cannot use {pattern:?} as a regular expression: {}",
                    cause.to_lowercase()
                ))
            })?;
        Ok(Self { compiled, written: pattern.to_owned() })
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.compiled.is_match(text).map_err(|_| self.too_slow())
    }

    pub fn find<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        self.compiled.find(text).map_err(|_| self.too_slow())
    }

    pub fn captures<'t>(&self, text: &'t str) -> Result<Option<Captures<'t, str>>> {
        self.compiled.captures(text).map_err(|_| self.too_slow())
    }

    /// Every match. As in Java, an empty one may follow directly on one that is not.
    pub fn matches<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Match<'t>>> {
        let mut from = Some(0);
        std::iter::from_fn(move || {
            let found = self.compiled.find_from_pos(text, from.take()?).transpose()?;
            from = found.as_ref().ok().and_then(|found| match found.range().is_empty() {
                true => Some(found.end() + text[found.end()..].chars().next()?.len_utf8()),
                false => Some(found.end()),
            });
            Some(found.map_err(|_| self.too_slow()))
        })
    }

    /// The groups of one of [`Self::matches`].
    pub fn groups<'t>(&self, text: &'t str, found: Match) -> Result<Option<Captures<'t, str>>> {
        self.compiled.captures_from_pos(text, found.start()).map_err(|_| self.too_slow())
    }

    /// An empty match at the start makes no empty first piece.
    pub fn split<'t>(&self, text: &'t str) -> Result<Vec<&'t str>> {
        let (mut pieces, mut start) = (Vec::new(), 0);
        for found in self.matches(text) {
            let found = found?;
            if found.end() > 0 {
                pieces.push(&text[std::mem::replace(&mut start, found.end())..found.start()]);
            }
        }
        pieces.push(&text[start..]);
        Ok(pieces)
    }

    fn too_slow(&self) -> Error {
        Error::Invalid(format!(
            "the regular expression {:?} backtracks over {MOST_BACKTRACKS} times on one value; write it without look-around and back-references, or without repeats inside repeats",
            self.written
        ))
    }
}

/// In Java's patterns, `\d`, `\w`, `\s` and the POSIX classes are ASCII only, `\Q` starts plain
/// text, and any punctuation may be escaped.
fn translate(mut rest: &str) -> String {
    let mut translated = String::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        translated += plain;
        let Some(first) = escape.chars().next() else { return translated + "\\" };
        rest = &escape[first.len_utf8()..];
        let named = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        match (first, named.filter(|(name, _)| POSIX_CLASSES.contains(name))) {
            ('d', _) => translated += "[0-9]",
            ('D', _) => translated += "[^0-9]",
            ('w', _) => translated += "[[:word:]]",
            ('W', _) => translated += "[[:^word:]]",
            ('s', _) => translated += "[[:space:]]",
            ('S', _) => translated += "[[:^space:]]",
            ('h', _) => translated += r"[\t\p{Zs}]",
            ('H', _) => translated += r"[^\t\p{Zs}]",
            ('p' | 'P', Some((name, after))) => {
                translated += &format!(
                    "[[:{}{}:]]",
                    if first == 'P' { "^" } else { "" },
                    name.to_lowercase()
                );
                rest = after;
            }
            ('Q', _) => {
                let quoted;
                (quoted, rest) = rest.split_once("\\E").unwrap_or((rest, ""));
                translated += &fancy_regex::escape(quoted);
            }
            ('<' | '>', _) => translated.push(first),
            _ => translated.extend(['\\', first]),
        }
    }
    translated + rest
}
