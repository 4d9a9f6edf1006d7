//! A position in a statement's tokens, and the small pieces that all statements share.

use std::str::FromStr;

use itertools::Itertools;
use skep_layout::suggest;

use crate::error::{Fault, Result};
use crate::lexer::{Kind, Token, find_outermost, starts_with, tokenize};
use crate::{Name, Properties};

#[derive(Clone)]
pub(crate) struct Cursor<'t, 'a> {
    rest: &'t [Token<'a>],
    /// The offset of the closing bracket, or of the end of the statement.
    end: usize,
    in_brackets: bool,
}

impl<'t, 'a> Cursor<'t, 'a> {
    pub fn new(tokens: &'t [Token<'a>]) -> Self {
        Self { rest: tokens, end: tokens.last().map_or(0, Token::end), in_brackets: false }
    }

    pub fn rest(&self) -> &'t [Token<'a>] {
        self.rest
    }

    pub fn peek(&self) -> Option<&'t Token<'a>> {
        self.rest.first()
    }

    pub fn at(&self, phrase: &str) -> bool {
        starts_with(self.rest, phrase)
    }

    pub fn at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn at_text(&self) -> bool {
        matches!(self.peek(), Some(Token { kind: Kind::Text(_), .. }))
    }

    pub fn offset(&self) -> usize {
        self.peek().map_or(self.end, |token| token.at)
    }

    pub fn end_offset(&self) -> usize {
        self.end
    }

    pub fn advance(&mut self) -> Option<&'t Token<'a>> {
        self.take(1).first()
    }

    pub fn take(&mut self, count: usize) -> &'t [Token<'a>] {
        let (taken, rest) = self.rest.split_at(count.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub fn take_all(&mut self) -> &'t [Token<'a>] {
        std::mem::take(&mut self.rest)
    }

    /// Takes everything before the first of `phrases` that is outside brackets.
    pub fn take_until(&mut self, phrases: &[&str]) -> &'t [Token<'a>] {
        self.take(find_outermost(self.rest, phrases).unwrap_or(self.rest.len()))
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            self.take(phrase.split(' ').count());
        }
        found
    }

    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        phrase.split(' ').try_for_each(|word| self.one_of(&[word]).map(drop))
    }

    pub fn one_of<'p>(&mut self, phrases: &[&'p str]) -> Result<&'p str> {
        if let Some(found) = phrases.iter().find(|phrase| self.eat(phrase)) {
            return Ok(found);
        }
        let mut choices =
            phrases.iter().map(|phrase| match phrase.starts_with(char::is_alphabetic) {
                true => phrase.to_uppercase(),
                false => format!("`{phrase}`"),
            });
        let last = choices.next_back().unwrap_or_default();
        let others = choices.join(", ");
        let wanted = if others.is_empty() { last } else { format!("{others} or {last}") };
        Err(self.expected_among(&wanted, if phrases.len() > 2 { phrases } else { &[] }))
    }

    /// Like `expected`, and names the one of `words` that the next token misspells.
    pub fn expected_among(&self, what: &str, words: &[&str]) -> Fault {
        let mut fault = self.expected(what);
        if let Some(near) = self.peek().and_then(|token| suggest::nearest(token.text, words)) {
            fault.message += &format!("; did you mean {}?", near.to_uppercase());
        }
        fault
    }

    /// Parses what follows `phrase`, if that comes next.
    pub fn after<T>(
        &mut self,
        phrase: &str,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.eat(phrase).then(|| parse(self)).transpose()
    }

    pub fn finish(&self) -> Result<()> {
        match self.at_end() {
            true => Ok(()),
            false => Err(self.expected(self.ending())),
        }
    }

    fn ending(&self) -> &'static str {
        if self.in_brackets { "`)`" } else { "the end of the statement" }
    }

    pub fn expected(&self, what: &str) -> Fault {
        let found = self.peek().map_or(self.ending().to_owned(), Token::shown);
        Fault::new(self.offset(), format!("expected {what}, found {found}"))
    }

    pub fn unsupported(&self, what: &str) -> Fault {
        Fault::new(self.offset(), format!("skep does not implement {what}"))
    }

    /// Steps over `( … )` and returns a cursor on its inside.
    pub fn bracketed(&mut self) -> Result<Self> {
        let reach = self.peek().filter(|token| token.is("(")).map(|token| token.reach);
        match self.take(reach.ok_or_else(|| self.expected("`(`"))?) {
            [_, inside @ .., close] => Ok(Self { rest: inside, end: close.at, in_brackets: true }),
            _ => Err(self.expected("`)`")),
        }
    }

    /// `item, item, …`
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `(item, item, …)`
    pub fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut inside = self.bracketed()?;
        let items = inside.separated(item)?;
        match inside.at_end() {
            true => Ok(items),
            false => Err(inside.expected("`,` or `)`")),
        }
    }

    pub fn name(&mut self, what: &str) -> Result<String> {
        let name = self.peek().and_then(Token::name).ok_or_else(|| self.expected(what))?;
        self.advance();
        Ok(name)
    }

    /// `(a, b, …)`, with no column twice.
    pub fn column_names(&mut self) -> Result<Vec<String>> {
        let mut seen = Seen::default();
        self.list(|cursor| seen.column(cursor))
    }

    /// Without the catalog that may come first.
    pub fn database_name(&mut self) -> Result<String> {
        let first = self.name("a database name")?;
        Ok(self.after(".", |cursor| cursor.name("a database name"))?.unwrap_or(first))
    }

    pub fn table_name(&mut self) -> Result<Name> {
        let first = self.name("a table name")?;
        if self.eat(".") {
            let second = self.name("a table name")?;
            // Spark and Trino put their catalog first.
            return Ok(match self.after(".", |cursor| cursor.name("a table name"))? {
                Some(table) => Name { database: Some(second), table },
                None => Name { database: Some(first), table: second },
            });
        }
        // Hive's SHOW CREATE TABLE prints `database.table` within one pair of backticks.
        Ok(match first.split_once('.') {
            Some((database, table)) => {
                Name { database: Some(database.into()), table: table.into() }
            }
            None => Name { database: None, table: first },
        })
    }

    /// A string. Adjacent ones are joined, as in Hive.
    pub fn text(&mut self, what: &str) -> Result<String> {
        if !self.at_text() {
            return Err(self.expected(&format!("{what} in quotes")));
        }
        let mut text = String::new();
        while let Some(Token { kind: Kind::Text(piece), .. }) = self.peek() {
            text += piece;
            self.advance();
        }
        Ok(text)
    }

    pub fn comment(&mut self) -> Result<Option<String>> {
        self.after("COMMENT", |cursor| cursor.text("a comment"))
    }

    pub fn location(&mut self) -> Result<Option<String>> {
        self.after("LOCATION", |cursor| cursor.path())
    }

    pub fn path(&mut self) -> Result<String> {
        let at = self.offset();
        let path = self.text("a path")?;
        if path.trim().is_empty() {
            Err(Fault::new(at, "a path cannot be empty"))
        } else {
            Ok(path)
        }
    }

    pub fn number<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let token = self.peek().filter(|token| token.kind == Kind::Number);
        let number = token.and_then(|token| token.text.parse().ok());
        let number = number.ok_or_else(|| self.expected(what))?;
        self.advance();
        Ok(number)
    }

    /// A constant, as text.
    pub fn value(&mut self) -> Result<String> {
        if self.eat_any(&["DATE", "TIMESTAMP"]) || self.at_text() {
            return self.text("a value");
        }
        if let Some(word) = ["true", "false"].into_iter().find(|word| self.eat(word)) {
            return Ok(word.to_owned());
        }
        if self.eat("NULL") {
            return Ok(skep_layout::partition::DEFAULT_PARTITION.to_owned());
        }
        let sign = if self.eat("-") { "-" } else { "" };
        let token = self.peek().filter(|token| token.kind == Kind::Number);
        let token = token.ok_or_else(|| self.expected("a number or a value in quotes"))?;
        self.advance();
        Ok(format!("{sign}{}", token.text.trim_end_matches(char::is_alphabetic)))
    }

    /// `('key'='value', …)`. Spark also writes bare keys and leaves out the `=`.
    pub fn properties(&mut self) -> Result<Properties> {
        if self.eat("( )") {
            return Ok(Properties::new());
        }
        let pairs = self.list(|cursor| {
            let key = cursor.property_key()?;
            cursor.eat("=");
            Ok((key, cursor.value()?))
        })?;
        Ok(pairs.into_iter().collect())
    }

    pub fn property_key(&mut self) -> Result<String> {
        if let Some(Token { kind: Kind::Text(key), .. }) = self.peek() {
            self.advance();
            return Ok(key.clone());
        }
        let mut key = self.name("a property name in quotes")?;
        while self.eat(".") {
            key = format!("{key}.{}", self.name("a property name")?);
        }
        Ok(key)
    }
}

/// The columns named so far in one list.
#[derive(Default)]
pub(crate) struct Seen(std::collections::HashSet<String>);

impl Seen {
    pub fn column(&mut self, cursor: &mut Cursor) -> Result<String> {
        let at = cursor.offset();
        let name = cursor.name("a column name")?;
        match self.0.insert(name.clone()) {
            true => Ok(name),
            false => Err(Fault::new(at, format!("column `{name}` is named twice"))),
        }
    }
}

/// Parses all of `text` by one rule.
pub(crate) fn whole<T>(text: &str, rule: impl FnOnce(&mut Cursor) -> Result<T>) -> Result<T> {
    let tokens = tokenize(text)?;
    let mut cursor = Cursor::new(&tokens);
    let parsed = rule(&mut cursor)?;
    cursor.finish().map(|()| parsed)
}
