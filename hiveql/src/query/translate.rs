//! Turns Hive's tokens into those of the SQL that sqlparser reads, by the table in the parent module.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token as SqlToken, TokenWithSpan, Word};

use super::marker;
use crate::cursor::Cursor;
use crate::error::{Fault, Result};
use crate::lexer::{Kind, Token, find_outermost, starts_with};

/// Every other word reaches sqlparser as a quoted name.
const KEYWORDS: &[&str] = &[
    "ALL",
    "AND",
    "ANTI",
    "AS",
    "ASC",
    "BETWEEN",
    "BY",
    "CASE",
    "CROSS",
    "CUBE",
    "CURRENT",
    "DESC",
    "DISTINCT",
    "DIV",
    "ELSE",
    "END",
    "ESCAPE",
    "EXCEPT",
    "EXISTS",
    "FALSE",
    "FILTER",
    "FIRST",
    "FOLLOWING",
    "FROM",
    "FULL",
    "GROUP",
    "GROUPING",
    "HAVING",
    "IN",
    "INNER",
    "INTERSECT",
    "IS",
    "JOIN",
    "LAST",
    "LEFT",
    "LIKE",
    "LIMIT",
    "MINUS",
    "NATURAL",
    "NOT",
    "NULL",
    "NULLS",
    "OFFSET",
    "ON",
    "OR",
    "ORDER",
    "OUTER",
    "OVER",
    "PARTITION",
    "PRECEDING",
    "RANGE",
    "REGEXP",
    "RIGHT",
    "RLIKE",
    "ROLLUP",
    "ROW",
    "ROWS",
    "SELECT",
    "SEMI",
    "SETS",
    "THEN",
    "TRUE",
    "UNBOUNDED",
    "UNION",
    "USING",
    "VALUES",
    "WHEN",
    "WHERE",
    "WINDOW",
    "WITH",
];

/// What may follow a select list or the keys of a `DISTRIBUTE BY`.
const CLAUSES: &[&str] = &[
    "LATERAL VIEW",
    "WHERE",
    "GROUP BY",
    "HAVING",
    "QUALIFY",
    "WINDOW",
    "ORDER BY",
    "CLUSTER BY",
    "DISTRIBUTE BY",
    "SORT BY",
    "LIMIT",
    "UNION",
    "INTERSECT",
    "EXCEPT",
    "MINUS",
];

const SET_OPERATORS: &[&str] = &["UNION", "INTERSECT", "EXCEPT", "MINUS"];

const UNITS: [&str; 7] = ["year", "month", "week", "day", "hour", "minute", "second"];

pub(super) fn translate(tokens: &[Token]) -> Result<Vec<TokenWithSpan>> {
    super::walk::bound_length(tokens)?;
    let mut output = Output::default();
    output.group(tokens)?;
    Ok(output.tokens)
}

/// Spans carry byte offsets, as columns of line 1.
pub(super) fn offset(span: Span) -> usize {
    (span.start.column as usize).saturating_sub(1)
}

#[derive(Default)]
struct Output {
    tokens: Vec<TokenWithSpan>,
    /// The offset of the Hive token being translated.
    at: usize,
}

impl Output {
    /// Translates what stands between one pair of brackets, or a whole query.
    fn group(&mut self, mut tokens: &[Token]) -> Result<()> {
        while let Some(operator) = find_outermost(tokens, SET_OPERATORS) {
            self.select(&tokens[..operator])?;
            self.run(&tokens[operator..=operator])?;
            tokens = &tokens[operator + 1..];
        }
        self.select(tokens)
    }

    /// Puts the select list before the `FROM`, where Hive allows it after.
    fn select(&mut self, tokens: &[Token]) -> Result<()> {
        let from = find_outermost(tokens, &["FROM"]);
        let select = find_outermost(tokens, &["SELECT"]);
        match from.zip(select) {
            Some((from, select)) if from < select => {
                let list = find_outermost(&tokens[select..], CLAUSES);
                let end = list.map_or(tokens.len(), |length| select + length);
                self.run(&tokens[..from])?;
                self.run(&tokens[select..end])?;
                self.run(&tokens[from..select])?;
                self.run(&tokens[end..])
            }
            _ => self.run(tokens),
        }
    }

    fn run(&mut self, tokens: &[Token]) -> Result<()> {
        let mut cursor = Cursor::new(tokens);
        while let Some(token) = cursor.peek() {
            self.at = token.at;
            let is_field = self.tokens.last().is_some_and(|last| last.token == SqlToken::Period);
            let is_added = self
                .tokens
                .last()
                .is_some_and(|last| matches!(last.token, SqlToken::Plus | SqlToken::Minus));
            if is_added && let Some((amount, unit)) = bare_interval(&mut cursor) {
                self.call_with_text(marker::INTERVAL, amount, unit)?;
            } else if token.kind == Kind::Word
                && (is_field || starts_with(&cursor.rest()[1..], "."))
            {
                self.name(&cursor.name("a name")?);
            } else if token.kind != Kind::Word || !self.phrase(&mut cursor)? {
                self.single(&mut cursor)?;
            }
        }
        Ok(())
    }

    /// Translates one of Hive's own phrases, if the cursor is at one.
    fn phrase(&mut self, cursor: &mut Cursor) -> Result<bool> {
        let second = cursor.rest().get(1);
        let before_text = second.is_some_and(|token| matches!(token.kind, Kind::Text(_)));
        if cursor.at("CAST (") || cursor.at("TRY_CAST (") {
            let function = if cursor.at("CAST") { marker::CAST } else { marker::TRY_CAST };
            cursor.advance();
            self.cast(function, cursor.bracketed()?)?;
        } else if cursor.at("LEFT (") || cursor.at("RIGHT (") {
            self.name(&cursor.name("a function")?);
        } else if self.is_at_qualify(cursor) {
            cursor.advance();
            self.keywords("QUALIFY");
        } else if cursor.at("EXTRACT (") {
            cursor.advance();
            self.extract(cursor.bracketed()?)?;
        } else if cursor.at("SUBSTRING (") || cursor.at("SUBSTR (") {
            cursor.advance();
            self.substring(cursor.bracketed()?)?;
        } else if before_text && (cursor.at("DATE") || cursor.at("TIMESTAMP")) {
            let kind = cursor.name("a type")?;
            self.call_with_text(marker::LITERAL, cursor.take(1), &kind)?;
        } else if let Some((amount, unit)) = interval(cursor)? {
            self.call_with_text(marker::INTERVAL, amount, unit)?;
        } else if cursor.at("CURRENT_DATE") || cursor.at("CURRENT_TIMESTAMP") {
            let name = cursor.name("a function")?;
            cursor.eat("( )");
            self.call(&name, |_| Ok(()))?;
        } else if cursor.at("OVER (") {
            cursor.advance();
            self.keywords("OVER");
            self.window(cursor.bracketed()?)?;
        } else if cursor.eat("LATERAL VIEW") {
            self.lateral_view(cursor)?;
        } else if cursor.eat("TABLESAMPLE") {
            self.sample(cursor.bracketed()?)?;
        } else if cursor.eat("DISTRIBUTE BY") {
            self.distribute(cursor)?;
        } else if cursor.eat("SORT BY") || cursor.eat("CLUSTER BY") {
            self.keywords("ORDER BY");
        } else if cursor.at("TRANSFORM (") {
            return Err(cursor.unsupported("TRANSFORM, which runs an outside script"));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Hive does not reserve the word, so it is a clause only between a value and the start of another.
    fn is_at_qualify(&self, cursor: &Cursor) -> bool {
        let follows_value = self.tokens.last().is_some_and(|last| match &last.token {
            SqlToken::Word(word) => matches!(
                word.keyword,
                Keyword::NoKeyword
                    | Keyword::NULL
                    | Keyword::TRUE
                    | Keyword::FALSE
                    | Keyword::END
                    | Keyword::ROLLUP
                    | Keyword::CUBE
            ),
            other => matches!(
                other,
                SqlToken::RParen
                    | SqlToken::RBracket
                    | SqlToken::Number(..)
                    | SqlToken::SingleQuotedString(_)
            ),
        });
        let starts_value = |token: &Token| match token.kind {
            Kind::Symbol => token.is("("),
            _ => token.is("NOT") || token.is("CASE") || !KEYWORDS.iter().any(|word| token.is(word)),
        };
        cursor.at("QUALIFY") && follows_value && cursor.rest().get(1).is_some_and(starts_value)
    }

    fn single(&mut self, cursor: &mut Cursor) -> Result<()> {
        if cursor.at("(") {
            let inner = cursor.bracketed()?;
            let starts_window = ["DISTRIBUTE BY", "CLUSTER BY"].iter().any(|start| inner.at(start));
            return match starts_window {
                true => self.window(inner),
                false => self.bracket(&inner, |output| output.group(inner.rest())),
            };
        }
        if cursor.at_text() {
            let text = cursor.text("a string")?;
            self.push(SqlToken::SingleQuotedString(text));
            return Ok(());
        }
        let Some(token) = cursor.advance() else { return Ok(()) };
        match (&token.kind, token.name()) {
            (Kind::Hint, _) => {}
            (Kind::Number, _) => self.push(SqlToken::Number(token.text.to_uppercase(), false)),
            (Kind::Word, _) if KEYWORDS.iter().any(|word| token.is(word)) => {
                self.keywords(&token.text.to_lowercase());
            }
            (_, Some(name)) => self.name(&name),
            _ => self.push(symbol(token)?),
        }
        Ok(())
    }

    fn cast(&mut self, function: &str, mut inner: Cursor) -> Result<()> {
        let value = inner.take_until(&["AS"]);
        inner.expect("AS")?;
        let data_type = crate::print::type_text(&inner.data_type()?);
        inner.finish()?;
        self.call_with_text(function, value, &data_type)
    }

    fn extract(&mut self, mut inner: Cursor) -> Result<()> {
        let function = match inner.one_of(&[&UNITS[..], &["quarter", "dayofweek"]].concat())? {
            "week" => "weekofyear",
            unit => unit,
        };
        inner.expect("FROM")?;
        self.call(function, |output| output.run(inner.rest()))
    }

    /// Takes the standard `substring(s FROM 1 FOR 2)` as well as commas.
    fn substring(&mut self, mut inner: Cursor) -> Result<()> {
        self.call("substr", |output| {
            for separator in ["FROM", "FOR"] {
                output.run(inner.take_until(&[separator]))?;
                if inner.eat(separator) {
                    output.push(SqlToken::Comma);
                }
            }
            output.run(inner.rest())
        })
    }

    /// In a window, `DISTRIBUTE BY` means `PARTITION BY`, and `CLUSTER BY` that and `ORDER BY`.
    fn window(&mut self, mut inner: Cursor) -> Result<()> {
        self.bracket(&inner.clone(), |output| {
            if inner.eat("CLUSTER BY") {
                output.keywords("PARTITION BY");
                output.run(inner.clone().take_until(&["ROWS", "RANGE"]))?;
                output.keywords("ORDER BY");
            } else if inner.eat("DISTRIBUTE BY") {
                output.keywords("PARTITION BY");
            }
            output.run(inner.rest())
        })
    }

    fn lateral_view(&mut self, cursor: &mut Cursor) -> Result<()> {
        self.keywords(if cursor.eat("OUTER") { "OUTER APPLY" } else { "CROSS APPLY" });
        let function = cursor.name("a function, such as explode")?;
        let arguments = cursor.bracketed()?;
        self.call(&function, |output| output.run(arguments.rest()))?;
        if cursor.at("AS") {
            return Err(cursor.expected("a name for the view, as in explode(x) t AS item"));
        }
        self.name(&cursor.name("a name for the view")?);
        if cursor.eat("AS") {
            let columns = cursor.separated(|cursor| cursor.name("a column"))?;
            self.push(SqlToken::LParen);
            for column in columns {
                self.name(&column);
                self.push(SqlToken::Comma);
            }
            self.tokens.pop();
            self.push(SqlToken::RParen);
        }
        Ok(())
    }

    fn sample(&mut self, mut inner: Cursor) -> Result<()> {
        if !inner.eat("BUCKET") {
            return self.sample_of_rows(inner);
        }
        let at = inner.offset();
        let bucket: i32 = inner.number("a bucket number")?;
        inner.expect("OUT OF")?;
        let count: i32 = inner.number("a bucket count")?;
        if !(1..=count).contains(&bucket) {
            return Err(Fault::new(at, format!("the bucket must be between 1 and {count}")));
        }
        self.bracket(&inner.clone(), |output| {
            output.call(marker::SAMPLE, |output| {
                output.push(SqlToken::Number(bucket.to_string(), false));
                output.push(SqlToken::Comma);
                output.push(SqlToken::Number(count.to_string(), false));
                if !inner.eat("ON") {
                    return inner.finish();
                }
                output.push(SqlToken::Comma);
                output.run(inner.rest())
            })
        })
    }

    fn sample_of_rows(&mut self, mut inner: Cursor) -> Result<()> {
        let (at, amount) = (inner.offset(), inner.clone().take(1));
        let number: f64 = inner.number("BUCKET x OUT OF y, n ROWS or n PERCENT")?;
        let function = match inner.one_of(&["ROWS", "PERCENT"])? {
            "ROWS" if number.fract() == 0.0 => marker::SAMPLE_ROWS,
            "PERCENT" if number <= 100.0 => marker::SAMPLE_PERCENT,
            _ => {
                return Err(Fault::new(
                    at,
                    "a sample is a whole number of rows, or 0 to 100 percent",
                ));
            }
        };
        inner.finish()?;
        self.bracket(&inner, |output| output.call(function, |output| output.run(amount)))
    }

    fn distribute(&mut self, cursor: &mut Cursor) -> Result<()> {
        self.keywords("ORDER BY");
        let keys = cursor.take_until(CLAUSES);
        if keys.is_empty() {
            return Err(cursor.expected("an expression"));
        }
        self.call(marker::DISTRIBUTE, |output| output.run(keys))?;
        if cursor.eat("SORT BY") {
            self.push(SqlToken::Comma);
        }
        Ok(())
    }

    fn call_with_text(&mut self, function: &str, value: &[Token], text: &str) -> Result<()> {
        self.call(function, |output| {
            output.run(value)?;
            output.push(SqlToken::Comma);
            output.push(SqlToken::SingleQuotedString(text.to_owned()));
            Ok(())
        })
    }

    fn call(&mut self, name: &str, arguments: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.name(name);
        self.push(SqlToken::LParen);
        arguments(self)?;
        self.push(SqlToken::RParen);
        Ok(())
    }

    fn bracket(
        &mut self,
        inner: &Cursor,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.push(SqlToken::LParen);
        fill(self)?;
        self.at = inner.end_offset();
        self.push(SqlToken::RParen);
        Ok(())
    }

    fn keywords(&mut self, phrase: &str) {
        phrase.split(' ').for_each(|word| self.push(SqlToken::make_keyword(word)));
    }

    fn name(&mut self, name: &str) {
        let value = name.to_owned();
        self.push(SqlToken::Word(Word {
            value,
            quote_style: Some('`'),
            keyword: Keyword::NoKeyword,
        }));
    }

    fn push(&mut self, token: SqlToken) {
        let location = Location::new(1, self.at as u64 + 1);
        self.tokens.push(TokenWithSpan::at(token, location, location));
    }
}

/// Takes `INTERVAL amount unit`, unless `interval` is just a name here.
fn interval<'t, 'a>(
    cursor: &mut Cursor<'t, 'a>,
) -> Result<Option<(&'t [Token<'a>], &'static str)>> {
    let length = match cursor.rest() {
        [word, ..] if !word.is("INTERVAL") => return Ok(None),
        [_, sign, _, unit, ..] if sign.is("-") && unit_of(unit).is_some() => 2,
        [_, amount, ..] if matches!(amount.kind, Kind::Text(_) | Kind::Number) => 1,
        [_, bracket, ..] if bracket.is("(") => bracket.reach,
        _ => return Ok(None),
    };
    cursor.advance();
    let amount = cursor.take(length);
    let unit = cursor.peek().and_then(unit_of);
    let unit =
        unit.ok_or_else(|| cursor.expected("YEAR, MONTH, WEEK, DAY, HOUR, MINUTE or SECOND"))?;
    cursor.advance();
    if cursor.at("TO") {
        return Err(cursor.unsupported("intervals of two units; add one interval for each"));
    }
    Ok(Some((amount, unit)))
}

/// Takes `30 days` or `(30) days`, which after a sign are intervals too.
fn bare_interval<'t, 'a>(cursor: &mut Cursor<'t, 'a>) -> Option<(&'t [Token<'a>], &'static str)> {
    let first = cursor.peek()?;
    let unit = unit_of(cursor.rest().get(first.reach)?)?;
    let (is_constant, is_plural) =
        (matches!(first.kind, Kind::Number | Kind::Text(_)), !cursor.rest()[first.reach].is(unit));
    // `a + (b) day` names a column `day`.
    let is_bracketed = first.is("(") && (is_plural || first.reach == 3);
    (is_constant || is_bracketed).then(|| (&cursor.take(first.reach + 1)[..first.reach], unit))
}

fn unit_of(token: &Token) -> Option<&'static str> {
    UNITS.into_iter().find(|unit| token.is(unit) || token.is(&format!("{unit}s")))
}

fn symbol(token: &Token) -> Result<SqlToken> {
    Ok(match token.text {
        "<=>" => SqlToken::Spaceship,
        "<=" => SqlToken::LtEq,
        ">=" => SqlToken::GtEq,
        "<>" | "!=" => SqlToken::Neq,
        "=" | "==" => SqlToken::Eq,
        "||" => SqlToken::StringConcat,
        "&&" => SqlToken::make_keyword("AND"),
        "!" => SqlToken::make_keyword("NOT"),
        "[" => SqlToken::LBracket,
        "]" => SqlToken::RBracket,
        "," => SqlToken::Comma,
        "." => SqlToken::Period,
        "<" => SqlToken::Lt,
        ">" => SqlToken::Gt,
        "+" => SqlToken::Plus,
        "-" => SqlToken::Minus,
        "*" => SqlToken::Mul,
        "/" => SqlToken::Div,
        "%" => SqlToken::Mod,
        "&" => SqlToken::Ampersand,
        "|" => SqlToken::Pipe,
        "^" => SqlToken::Caret,
        "~" => SqlToken::Tilde,
        ":" => return Err(Fault::new(token.at, "unexpected `:`; a cast is CAST(value AS type)")),
        other => return Err(Fault::new(token.at, format!("unexpected `{other}`"))),
    })
}
