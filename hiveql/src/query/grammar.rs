//! Runs sqlparser with Hive's operator precedence.

use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token as SqlToken;

use super::translate::{offset, translate};
use crate::MAX_NESTING;
use crate::error::{Fault, Result};
use crate::lexer::{Token, starts_with, too_deep};

type Parsed<T> = std::result::Result<T, ParserError>;

// On sqlparser's scale, where `&` is 23, `+` is 30 and `*` is 40.
const CONCAT: u8 = 25;
const XOR: u8 = 45;
const SIGN: u8 = 46;

#[derive(Debug)]
struct Hive;

impl Dialect for Hive {
    fn is_identifier_start(&self, c: char) -> bool {
        self.is_identifier_part(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Parsed<u8>> {
        match parser.peek_token_ref().token {
            SqlToken::StringConcat => Some(Ok(CONCAT)),
            SqlToken::Caret => Some(Ok(XOR)),
            _ => None,
        }
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed<Expr>> {
        let op = match parser.peek_token().token {
            SqlToken::Minus => UnaryOperator::Minus,
            SqlToken::Tilde => UnaryOperator::BitwiseNot,
            // sqlparser would retry a faulty CASE as a column name, and blame the wrong place.
            _ if parser.parse_keyword(Keyword::CASE) => return Some(parser.parse_case_expr()),
            _ if parser.parse_keyword(Keyword::NOT) => return Some(parser.parse_not()),
            _ => return None,
        };
        parser.advance_token();
        Some(parser.parse_subexpr(SIGN).map(|expr| Expr::UnaryOp { op, expr: Box::new(expr) }))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, rank: u8) -> Option<Parsed<Expr>> {
        parser.parse_keyword(Keyword::DIV).then(|| {
            let (left, right) = (Box::new(left.clone()), Box::new(parser.parse_subexpr(rank)?));
            Ok(Expr::BinaryOp { left, op: BinaryOperator::MyIntegerDivide, right })
        })
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_group_by_expr(&self) -> bool {
        true
    }

    fn supports_group_by_with_modifier(&self) -> bool {
        true
    }

    fn supports_select_item_multi_column_alias(&self) -> bool {
        true
    }

    fn supports_limit_comma(&self) -> bool {
        true
    }
}

/// Parses all of `tokens` by one of sqlparser's rules.
pub(super) fn parse<T>(tokens: &[Token], rule: fn(&mut Parser) -> Parsed<T>) -> Result<T> {
    // A level of nesting passes through up to four of sqlparser's counted rules.
    let parser = Parser::new(&Hive).with_recursion_limit(4 * MAX_NESTING + 10);
    let mut parser = parser.with_tokens_with_locations(translate(tokens)?);
    let parsed = rule(&mut parser).and_then(|parsed| match parser.peek_token().token {
        SqlToken::EOF => Ok(parsed),
        _ => parser.expected("the end of the statement", parser.peek_token()),
    });
    parsed.map_err(|error| match error {
        ParserError::RecursionLimitExceeded => too_deep(offset(parser.peek_token().span)),
        ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
            fault(&message, tokens)
        }
    })
}

/// When a subquery does not parse, sqlparser tries the brackets as something else and blames that.
/// So the fault of a subquery that has one comes first.
pub(super) fn parse_query(tokens: &[Token]) -> Result<Box<sqlparser::ast::Query>> {
    parse(tokens, |parser| parser.parse_query()).map_err(|fault| {
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            if ["( SELECT", "( WITH", "( FROM"]
                .iter()
                .any(|start| starts_with(&tokens[at..], start))
            {
                if let Err(inner) = parse_query(&tokens[at + 1..at + token.reach - 1]) {
                    return Fault {
                        message: inner.message.replace("the end of the statement", "`)`"),
                        ..inner
                    };
                }
                at += token.reach;
            } else {
                at += 1;
            }
        }
        fault
    })
}

/// Rewords "Expected: X, found: Y at Line: 1, Column: N" with the text that the user wrote.
fn fault(message: &str, tokens: &[Token]) -> Fault {
    let (message, column) = message.rsplit_once(" at Line: 1, Column: ").unwrap_or((message, ""));
    let at = column.parse::<usize>().ok().map(|column| column - 1);
    let found = tokens.iter().find(|token| Some(token.at) == at);
    let at = found.map_or(tokens.last().map_or(0, Token::end), |token| token.at);
    let Some((wanted, _)) =
        message.strip_prefix("Expected: ").and_then(|m| m.split_once(", found"))
    else {
        return Fault::new(at, message);
    };
    let found = found.map_or("the end of the statement".into(), Token::shown);
    Fault::new(at, format!("expected {wanted}, found {found}"))
}
