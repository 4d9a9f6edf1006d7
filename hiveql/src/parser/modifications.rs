//! `DELETE`, `UPDATE` and `MERGE INTO`.

use crate::cursor::{Cursor, Seen};
use crate::error::{Fault, Result};
use crate::lexer::{Token, find_outermost};
use crate::{Assignments, MatchCase, Modification, RowAction, Verb, WhenClause, ast, query};

const WHEN: [&str; 2] = ["WHEN MATCHED", "WHEN NOT MATCHED"];
const ACTIONS: [&str; 4] = ["THEN UPDATE", "THEN DELETE", "THEN INSERT", "THEN DO"];

impl Cursor<'_, '_> {
    pub(super) fn is_at_modification(&self) -> bool {
        // A `WITH` ends in a bracket, and so is told from a column that is called `update`.
        let after_with = |tokens: &[Token]| {
            let mut rest = Cursor::new(tokens);
            rest.take_until(&["SELECT", "FROM", "INSERT", "DELETE", "UPDATE", "MERGE"])
                .last()
                .is_some_and(|last| last.is(")"))
                && rest.is_at_modification()
        };
        ["DELETE", "UPDATE", "MERGE"].iter().any(|word| self.at(word))
            || (self.at("WITH") && after_with(self.rest()))
    }

    pub(super) fn modification(&mut self, text: &str) -> Result<Modification> {
        let text = text[self.offset()..self.end_offset()].to_owned();
        let with = self.take_until(&["DELETE", "UPDATE", "MERGE"]);
        let with = if with.is_empty() { None } else { query::parse_with(with)? };
        let (verb, ends): (_, &[&str]) =
            match self.one_of(&["DELETE FROM", "UPDATE", "MERGE INTO"])? {
                "UPDATE" => (Verb::Update, &["SET"]),
                "MERGE INTO" => (Verb::Merge, &["USING"]),
                _ => (Verb::Delete, &["USING", "WHERE"]),
            };
        let mut start = self.clone();
        let name = self.table_name()?;
        if self.eat("AS") || !(self.at_end() || ends.iter().any(|end| self.at(end))) {
            if ["PARTITION", "WHERE", "ON"].iter().any(|word| self.at(word)) {
                return Err(self.expected(&ends.join(" or ")));
            }
            self.name("an alias")?;
        }
        let target = query::parse_source(start.take(start.rest().len() - self.rest().len()))?;

        let (source, condition, clauses);
        if verb == Verb::Merge {
            self.expect("USING")?;
            source = Some(self.source_until(&["ON"])?);
            self.expect("ON")?;
            condition = Some(self.expression_until(&WHEN)?);
            clauses = self.when_clauses()?;
        } else {
            let (action, joiner) = match verb {
                Verb::Update => (RowAction::Update(self.set_list(&["FROM", "WHERE"])?), "FROM"),
                _ => (RowAction::Delete, "USING"),
            };
            source = self.after(joiner, |cursor| cursor.source_until(&["WHERE"]))?;
            condition = self.after("WHERE", |cursor| cursor.expression_until(&[]))?;
            clauses = vec![WhenClause { case: MatchCase::Matched, condition: None, action }];
        }
        Ok(Modification { verb, name, with, target, source, condition, clauses, text })
    }

    fn when_clauses(&mut self) -> Result<Vec<WhenClause>> {
        let mut clauses: Vec<WhenClause> = Vec::new();
        while clauses.is_empty() || !self.at_end() {
            let at = self.offset();
            let case = match self.one_of(&WHEN)? {
                "WHEN MATCHED" => MatchCase::Matched,
                _ if self.eat("BY SOURCE") => MatchCase::NotMatchedBySource,
                _ => {
                    self.eat("BY TARGET");
                    MatchCase::NotMatched
                }
            };
            if clauses.iter().any(|earlier| earlier.case == case && earlier.condition.is_none()) {
                return Err(Fault::new(
                    at,
                    "an earlier WHEN takes all of these rows; give that one a condition with AND",
                ));
            }
            let condition = self.after("AND", |cursor| cursor.expression_until(&ACTIONS))?;
            self.expect("THEN")?;
            let actions: &[&str] = match case {
                MatchCase::NotMatched => &["INSERT", "DO NOTHING"],
                _ => &["UPDATE", "DELETE", "DO NOTHING"],
            };
            let action = match self.one_of(actions)? {
                "INSERT" => RowAction::Insert(self.inserted_values()?),
                "UPDATE" => RowAction::Update(self.set_list(&WHEN)?),
                "DELETE" => RowAction::Delete,
                _ => RowAction::Nothing,
            };
            clauses.push(WhenClause { case, condition, action });
        }
        Ok(clauses)
    }

    fn set_list(&mut self, ends: &[&str]) -> Result<Assignments> {
        self.expect("SET")?;
        if self.eat("*") {
            return Ok(Assignments::FromSource);
        }
        let (mut seen, ends) = (Seen::default(), [ends, &[","]].concat());
        let groups = self.separated(|cursor| {
            if cursor.at("(") {
                let columns = cursor.list(|cursor| seen.column(cursor))?;
                cursor.expect("=")?;
                return cursor.values_for(columns);
            }
            let column = match cursor.rest().get(1).is_some_and(|next| next.is(".")) {
                // The binder tells the table's alias from a struct.
                true => format!(
                    "{}.{}",
                    cursor.take(2)[0].name().unwrap_or_default(),
                    seen.column(cursor)?
                ),
                false => seen.column(cursor)?,
            };
            cursor.expect("=")?;
            Ok(vec![(column, cursor.expression_until(&ends)?)])
        })?;
        Ok(Assignments::Named(groups.concat()))
    }

    fn inserted_values(&mut self) -> Result<Assignments> {
        if self.eat("*") {
            return Ok(Assignments::FromSource);
        }
        let columns = self.at("(").then(|| self.column_names()).transpose()?;
        self.expect("VALUES")?;
        match columns {
            Some(columns) => self.values_for(columns).map(Assignments::Named),
            None => self.list(|cursor| cursor.expression_until(&[","])).map(Assignments::InOrder),
        }
    }

    fn values_for(&mut self, columns: Vec<String>) -> Result<Vec<(String, ast::Expr)>> {
        let at = self.offset();
        let values = self.list(|cursor| cursor.expression_until(&[","]))?;
        if values.len() != columns.len() {
            return Err(Fault::new(
                at,
                format!("{} columns are named, but {} values follow", columns.len(), values.len()),
            ));
        }
        Ok(columns.into_iter().zip(values).collect())
    }

    fn expression_until(&mut self, ends: &[&str]) -> Result<ast::Expr> {
        let mut length = 0;
        // The `FROM` of `IS DISTINCT FROM` ends nothing.
        while let Some(end) = find_outermost(&self.rest()[length..], ends) {
            length += end;
            if length == 0 || !self.rest()[length - 1].is("DISTINCT") {
                return self.part(length, "an expression").and_then(query::parse_expression);
            }
            length += 1;
        }
        self.part(self.rest().len(), "an expression").and_then(query::parse_expression)
    }

    fn source_until(&mut self, ends: &[&str]) -> Result<ast::TableFactor> {
        let length = find_outermost(self.rest(), ends).unwrap_or(self.rest().len());
        self.part(length, "a table, or a query in brackets").and_then(query::parse_source)
    }
}

impl<'t, 'a> Cursor<'t, 'a> {
    fn part(&mut self, length: usize, what: &str) -> Result<&'t [Token<'a>]> {
        if length == 0 { Err(self.expected(what)) } else { Ok(self.take(length)) }
    }
}
