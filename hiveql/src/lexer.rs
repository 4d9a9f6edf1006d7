//! Hive's tokens.
//!
//! sqlparser's tokenizer knows neither Hive's escapes (`'\001'`) nor its number suffixes (`1L`,
//! `1.5BD`), and drops hints, so its parser is fed from here too.

use crate::MAX_NESTING;
use crate::error::{Fault, Result};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Kind {
    Word,
    /// A name in backticks.
    Quoted(String),
    /// A string in single or double quotes, unescaped.
    Text(String),
    Number,
    Symbol,
    /// `/*+ … */`
    Hint,
}

#[derive(Debug, Clone)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub at: usize,
    /// For an opening bracket, how many tokens reach through its partner; otherwise 1.
    pub reach: usize,
}

impl Token<'_> {
    /// Whether this is the given keyword, in any case, or symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.text.eq_ignore_ascii_case(text)
    }

    pub fn end(&self) -> usize {
        self.at + self.text.len()
    }

    /// The name that this spells. Hive's names ignore case, even in backticks.
    pub fn name(&self) -> Option<String> {
        match &self.kind {
            Kind::Word => Some(self.text.to_lowercase()),
            Kind::Quoted(name) => Some(name.to_lowercase()),
            _ => None,
        }
    }

    /// The token as an error message shows it.
    pub fn shown(&self) -> String {
        let start: String = self.text.chars().take(40).take_while(|c| !c.is_control()).collect();
        let cut = if start.len() < self.text.len() { "…" } else { "" };
        match self.kind {
            Kind::Word | Kind::Number | Kind::Symbol => format!("`{start}{cut}`"),
            _ => format!("{start}{cut}"),
        }
    }
}

/// Whether `tokens` start with the space-separated keywords and symbols of `phrase`.
pub(crate) fn starts_with(tokens: &[Token], phrase: &str) -> bool {
    let mut tokens = tokens.iter();
    phrase.split(' ').all(|word| tokens.next().is_some_and(|token| token.is(word)))
}

/// Where one of `phrases` first stands outside all brackets.
pub(crate) fn find_outermost(tokens: &[Token], phrases: &[&str]) -> Option<usize> {
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        let is_field = index > 0 && tokens[index - 1].is(".");
        if !is_field && phrases.iter().any(|phrase| starts_with(&tokens[index..], phrase)) {
            return Some(index);
        }
        index += token.reach;
    }
    None
}

/// A stretch of text in which `;` and keywords mean nothing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Opaque {
    Comment(usize),
    Quote(usize),
    Unclosed,
}

/// How a statement writes strings and names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Quoting {
    /// Both quotes make a string, in which a backslash escapes.
    Hive,
    /// Trino's: `"` makes a name, and only a doubled quote is special.
    Standard,
}

impl Quoting {
    /// That of the statement which starts `text`. Only Trino's `CREATE TABLE` has `WITH (name = …`.
    pub fn of(text: &str) -> Self {
        if !text.get(..6).is_some_and(|word| word.eq_ignore_ascii_case("create")) {
            return Self::Hive;
        }
        let (mut rest, mut last) = (text, [""; 3]);
        while let Ok((kind, length)) = scan(rest, Self::Standard) {
            let token = &rest[..length];
            if last[0].eq_ignore_ascii_case("with") && last[1] == "(" && token == "=" {
                return Self::Standard;
            }
            if kind.is_some() {
                last = [last[1], last[2], token];
            }
            rest = rest[length..].trim_start_matches(is_blank);
        }
        Self::Hive
    }
}

/// The comment, string or backticked name at the start of `rest`, with its length.
pub(crate) fn opaque(rest: &[u8], quoting: Quoting) -> Option<Opaque> {
    Some(match rest {
        [b'-', b'-', ..] => Opaque::Comment(rest.iter().take_while(|&&b| b != b'\n').count()),
        [b'/', b'*', body @ ..] => match body.windows(2).position(|pair| pair == b"*/") {
            Some(end) => Opaque::Comment(end + 4),
            None => Opaque::Unclosed,
        },
        [quote @ (b'\'' | b'"' | b'`'), ..] => {
            let (mut index, doubles) = (1, *quote == b'`' || quoting == Quoting::Standard);
            loop {
                index += match rest[index.min(rest.len())..] {
                    [] => break Opaque::Unclosed,
                    [first, second, ..] if doubles && [first, second] == [*quote; 2] => 2,
                    [b'\\', ..] if !doubles => 2,
                    [byte, ..] if byte == *quote => break Opaque::Quote(index + 1),
                    _ => 1,
                };
            }
        }
        _ => return None,
    })
}

pub(crate) fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

pub(crate) fn tokenize(text: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut rest = text.trim_start_matches(is_blank);
    let quoting = Quoting::of(rest);
    while !rest.is_empty() {
        let at = text.len() - rest.len();
        let (kind, length) = scan(rest, quoting).map_err(|cause| Fault::new(at, cause))?;
        if let Some(kind) = kind {
            tokens.push(Token { kind, text: &rest[..length], at, reach: 1 });
        }
        rest = rest[length..].trim_start_matches(is_blank);
    }
    pair_brackets(&mut tokens)?;
    Ok(tokens)
}

/// The kind and length of the token that starts `rest`. A comment has no kind.
fn scan(rest: &str, quoting: Quoting) -> std::result::Result<(Option<Kind>, usize), String> {
    const SYMBOLS: [&str; 28] = [
        "<=>", "<=", ">=", "<>", "!=", "==", "||", "&&", "(", ")", "[", "]", ",", ".", ":", "=",
        "<", ">", "+", "-", "*", "/", "%", "&", "|", "^", "~", "!",
    ];
    match opaque(rest.as_bytes(), quoting) {
        Some(Opaque::Unclosed) if rest.starts_with('/') => {
            return Err("this comment is never closed".into());
        }
        Some(Opaque::Unclosed) => return Err("this quote is never closed".into()),
        Some(Opaque::Comment(length)) => {
            return Ok((rest.starts_with("/*+").then_some(Kind::Hint), length));
        }
        Some(Opaque::Quote(length)) => {
            let inner = &rest[1..length - 1];
            let kind = match rest.starts_with('`') {
                true if inner.is_empty() => return Err("a name cannot be empty".into()),
                true => Kind::Quoted(inner.replace("``", "`")),
                false if quoting == Quoting::Hive => Kind::Text(unescape(inner)),
                false if rest.starts_with('"') => Kind::Quoted(inner.replace("\"\"", "\"")),
                false => Kind::Text(inner.replace("''", "'")),
            };
            return Ok((Some(kind), length));
        }
        None => {}
    }
    let number = number_length(rest.as_bytes());
    let word = rest.find(|c| !is_word_part(c)).unwrap_or(rest.len());
    // Hive lets a name start with digits, as in `2024_sales`.
    if number > 0 && !rest[number..].starts_with(is_word_part) {
        return Ok((Some(Kind::Number), number));
    }
    if word > 0 {
        return Ok((Some(Kind::Word), word));
    }
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
        return Ok((Some(Kind::Symbol), symbol.len()));
    }
    Err(match rest.chars().next().unwrap_or_default() {
        '‘' | '’' | '“' | '”' => {
            "this is a typographic quote; write ' or \" instead".into()
        }
        other => format!("unexpected character {other:?}"),
    })
}

fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn number_length(bytes: &[u8]) -> usize {
    let digits = |from: usize| bytes.iter().skip(from).take_while(|b| b.is_ascii_digit()).count();
    let mut length = digits(0);
    if bytes.get(length) == Some(&b'.') && length + digits(length + 1) > 0 {
        length += 1 + digits(length + 1);
    }
    if length == 0 {
        return 0;
    }
    if let [b'e' | b'E', after @ ..] = &bytes[length..] {
        let sign = usize::from(matches!(after.first(), Some(b'+' | b'-')));
        if digits(length + 1 + sign) > 0 {
            length += 1 + sign + digits(length + 1 + sign);
        }
    }
    match bytes[length..] {
        [b'b' | b'B', b'd' | b'D', ..] => length + 2,
        [suffix, ..] if b"lLsSyYdD".contains(&suffix) => length + 1,
        _ => length,
    }
}

/// Follows Hive's `BaseSemanticAnalyzer.unescapeSQLString`.
fn unescape(mut rest: &str) -> String {
    let code = |text: &str, digits: std::ops::Range<usize>, radix| {
        let digits = text.get(digits).filter(|text| text.chars().all(|c| c.is_digit(radix)))?;
        u16::from_str_radix(digits, radix).ok()
    };
    // UTF-16, because Java's escapes spell a character past U+FFFF as two halves.
    let mut units = Vec::with_capacity(rest.len());
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let first = escape.chars().next().unwrap_or('\\');
        let length = if let ('u', Some(unit)) = (first, code(escape, 1..5, 16)) {
            units.push(unit);
            5
        } else if let ('0' | '1', Some(unit)) = (first, code(escape, 0..3, 8)) {
            units.push(unit);
            3
        } else {
            let mut buffer = [0; 4];
            let meaning = match first {
                '0' => "\0",
                'b' => "\u{8}",
                'n' => "\n",
                'r' => "\r",
                't' => "\t",
                'Z' => "\u{1a}",
                // LIKE needs these two backslashes.
                '%' => "\\%",
                '_' => "\\_",
                other => other.encode_utf8(&mut buffer),
            };
            units.extend(meaning.encode_utf16());
            first.len_utf8()
        };
        rest = escape.get(length..).unwrap_or_default();
    }
    String::from_utf16_lossy(&units) + rest
}

fn pair_brackets(tokens: &mut [Token]) -> Result<()> {
    let mut open = Vec::new();
    for index in 0..tokens.len() {
        let Token { text, at, .. } = tokens[index];
        match text {
            "(" | "[" if open.len() == MAX_NESTING => return Err(too_deep(at)),
            "(" | "[" => open.push(index),
            ")" | "]" => match open.pop() {
                Some(start) if (tokens[start].text == "(") == (text == ")") => {
                    tokens[start].reach = index + 1 - start;
                }
                _ => return Err(Fault::new(at, format!("this `{text}` closes nothing"))),
            },
            _ => {}
        }
    }
    match open.pop().map(|start| &tokens[start]) {
        Some(token) => Err(Fault::new(token.at, format!("this `{}` is never closed", token.text))),
        None => Ok(()),
    }
}

pub(crate) fn too_deep(at: usize) -> Fault {
    Fault::new(at, format!("this is nested more than {MAX_NESTING} deep, which is skep's limit"))
}
