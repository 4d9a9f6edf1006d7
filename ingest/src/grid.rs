//! The cells of CSV or JSON records, as places in the text that holds them.

use std::ops::Range;

use crate::convert::Texts;

/// The default is an empty, unquoted cell: NULL.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A chunk's text, and after it the cells whose escapes had to be undone.
pub(super) struct CellText<'a> {
    pub chunk: &'a str,
    pub unescaped: String,
    /// Stands just before each quoted cell, and before no other. `None` where quotes mean nothing.
    pub quote: Option<u8>,
}

impl<'a> CellText<'a> {
    pub fn new(chunk: &'a str, quote: Option<u8>) -> Self {
        Self { chunk, unescaped: String::new(), quote }
    }

    /// Adds a quoted cell that the chunk spells another way.
    pub fn add(&mut self, write: impl FnOnce(&mut String)) -> Span {
        self.unescaped.push(self.quote.unwrap_or_default().into());
        let start = self.unescaped.len();
        write(&mut self.unescaped);
        Span::new(self.chunk.len() + start, self.chunk.len() + self.unescaped.len())
    }

    #[inline]
    pub fn get(&self, span: Span) -> &str {
        let Range { start, end } = span.range();
        let offset = self.chunk.len();
        if end <= offset {
            &self.chunk[start..end]
        } else {
            &self.unescaped[start - offset..end - offset]
        }
    }

    pub fn is_quoted(&self, span: Span) -> bool {
        let before = span.range().start.checked_sub(1);
        self.quote.is_some()
            && before.is_some_and(|at| {
                self.chunk.as_bytes().get(at).is_none_or(|&byte| Some(byte) == self.quote)
            })
    }
}

pub(super) struct Grid<'a> {
    pub text: CellText<'a>,
    pub columns: Vec<Vec<Span>>,
    pub nulls: &'a [String],
}

impl Grid<'_> {
    pub fn column(&self, column: usize, as_text: bool) -> impl Texts<'_> {
        self.columns[column].iter().map(move |&span| self.value(span, as_text))
    }

    /// In a text column, spaces count and quotes protect a spelling of NULL.
    #[inline]
    pub fn value(&self, span: Span, as_text: bool) -> Option<&str> {
        let text = self.text.get(span);
        let bare = if as_text { text } else { text.trim_ascii() };
        let looks_null = bare.is_empty() || self.nulls.iter().any(|null| null == bare);
        (!looks_null || (as_text && self.text.is_quoted(span))).then_some(text)
    }
}
