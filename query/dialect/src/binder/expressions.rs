//! Operators, predicates and subqueries.

use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{Expr, Operator, try_cast};
use itertools::Itertools;
use skep_hiveql::ast::{self, AccessExpr, BinaryOperator, Subscript, UnaryOperator};
use skep_hiveql::marker;
use skep_layout::HiveType;

use super::calls::marked;
use super::scope::{Rows, Scope};
use super::{Binder, literals, unsupported};
use crate::functions::{self, Arithmetic, Typed, arithmetic, bitwise, compare};
use crate::wide::subquery;
use crate::{Result, refuse};

impl Binder<'_> {
    pub(super) fn expressions<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
        scope: &Scope,
    ) -> Result<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.expression(expr, scope)).collect()
    }

    pub(super) fn expression(&mut self, expr: &ast::Expr, scope: &Scope) -> Result<Typed> {
        use ast::Expr as E;
        match expr {
            E::Value(value) => literals::literal(&value.value),
            E::Identifier(name) if name.value == "grouping__id" => Ok(functions::grouping_id()),
            E::Identifier(name) => path(&[&name.value], scope),
            E::CompoundIdentifier(parts) => {
                path(&parts.iter().map(|part| part.value.as_str()).collect_vec(), scope)
            }
            E::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain, scope),
            E::Nested(inner) => self.expression(inner, scope),
            E::UnaryOp { op, expr } => self.unary(*op, expr, scope),
            E::BinaryOp { left, op, right } => self.binary(left, op, right, scope),
            E::Function(function) => self.call(function, scope),
            E::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref(), scope)
            }
            E::Subquery(query) => {
                let rows = self.one_column(query, scope)?;
                let of = rows.columns[0].of.clone();
                // With no row it is NULL, but DataFusion would trust a column such as a count not to be.
                let held = rows.plan.schema().field(0).data_type().clone();
                Ok(Typed::new(try_cast(Expr::ScalarSubquery(subquery(rows.plan)), held), of))
            }
            _ => self.predicate(expr, scope).map(Typed::boolean),
        }
    }

    fn predicate(&mut self, whole: &ast::Expr, scope: &Scope) -> Result<Expr> {
        use ast::Expr as E;
        let mut bind = |expr: &ast::Expr| self.expression(expr, scope);
        let unless = |negated: &bool, test: Expr| if *negated { !test } else { test };
        Ok(match whole {
            E::IsNull(value) => bind(value)?.expr.is_null(),
            E::IsNotNull(value) => bind(value)?.expr.is_not_null(),
            E::IsTrue(value) => bind(value)?.condition("IS TRUE")?.is_true(),
            E::IsNotTrue(value) => bind(value)?.condition("IS NOT TRUE")?.is_not_true(),
            E::IsFalse(value) => bind(value)?.condition("IS FALSE")?.is_false(),
            E::IsNotFalse(value) => bind(value)?.condition("IS NOT FALSE")?.is_not_false(),
            E::IsDistinctFrom(a, b) => compare(Operator::IsDistinctFrom, bind(a)?, bind(b)?)?.expr,
            E::IsNotDistinctFrom(a, b) => {
                compare(Operator::IsNotDistinctFrom, bind(a)?, bind(b)?)?.expr
            }
            E::Between { expr, negated, low, high } => {
                let value = bind(expr)?;
                let above = compare(Operator::GtEq, value.clone(), bind(low)?)?;
                unless(negated, above.expr.and(compare(Operator::LtEq, value, bind(high)?)?.expr))
            }
            E::InList { expr, list, negated } if let E::Tuple(values) = &**expr => {
                unless(negated, self.in_tuples(values, list, scope)?)
            }
            E::InList { expr, list, negated } => {
                functions::in_list(bind(expr)?, list.iter().map(bind).try_collect()?, *negated)?
                    .expr
            }
            E::Like { negated, any: false, expr, pattern, escape_char: None } => {
                functions::like(bind(expr)?, bind(pattern)?, *negated)?.expr
            }
            E::RLike { negated, expr, pattern, .. } => {
                unless(negated, functions::call("rlike", vec![bind(expr)?, bind(pattern)?])?.expr)
            }
            E::Exists { subquery: query, negated } => {
                Expr::Exists(Exists::new(subquery(self.query(query, Some(scope))?.plan), *negated))
            }
            E::InSubquery { expr, subquery: query, negated } => {
                let (value, mut rows) = (bind(expr)?, self.one_column(query, scope)?);
                let common = functions::comparable(&value.of, &rows.columns[0].of)?;
                if rows.columns[0].of.to_arrow() != common.to_arrow() {
                    rows = rows.convert(&[("#value".to_owned(), common.clone())])?;
                }
                Expr::InSubquery(InSubquery::new(
                    value.cast(common)?.expr.into(),
                    subquery(rows.plan),
                    *negated,
                ))
            }
            other => return unsupported(other),
        })
    }

    /// `(a, b) IN ((1, 2), (3, 4))`
    fn in_tuples(
        &mut self,
        values: &[ast::Expr],
        list: &[ast::Expr],
        scope: &Scope,
    ) -> Result<Expr> {
        let values = self.expressions(values, scope)?;
        let mut choices = Vec::new();
        for item in list {
            let items = match item {
                ast::Expr::Tuple(items) if items.len() == values.len() => {
                    self.expressions(items, scope)?
                }
                _ => {
                    refuse!("IN compares {} values, so each choice must have as many", values.len())
                }
            };
            let terms = values
                .iter()
                .zip(items)
                .map(|(value, item)| compare(Operator::Eq, value.clone(), item));
            choices.push(terms.map_ok(|term| term.expr).try_collect()?);
        }
        if let Some(lookup) = functions::tuples::looked_up(&choices)? {
            return Ok(lookup);
        }
        Ok(choices
            .into_iter()
            .filter_map(|terms| terms.into_iter().reduce(Expr::and))
            .tree_reduce(Expr::or)
            .unwrap_or_default())
    }

    fn one_column(&mut self, query: &ast::Query, scope: &Scope) -> Result<Rows> {
        let rows = self.query(query, Some(scope))?;
        match rows.columns.len() {
            1 => Ok(rows),
            count => {
                refuse!("a subquery that stands for a value must have one column, not {count}")
            }
        }
    }

    fn unary(
        &mut self,
        operator: UnaryOperator,
        operand: &ast::Expr,
        scope: &Scope,
    ) -> Result<Typed> {
        let value = self.expression(operand, scope)?;
        match operator {
            UnaryOperator::Not => Ok(Typed::boolean(!value.condition("NOT")?)),
            UnaryOperator::Minus => functions::negate(value),
            UnaryOperator::Plus => functions::call("positive", vec![value]),
            UnaryOperator::BitwiseNot => {
                bitwise(Operator::BitwiseXor, value, Typed::int(-1).cast(HiveType::TinyInt)?)
            }
            other => unsupported(other),
        }
    }

    fn binary(
        &mut self,
        left: &ast::Expr,
        operator: &BinaryOperator,
        right: &ast::Expr,
        scope: &Scope,
    ) -> Result<Typed> {
        use BinaryOperator as B;
        match (marked(left, marker::INTERVAL)?, operator, marked(right, marker::INTERVAL)?) {
            (None, B::Plus | B::Minus, Some(interval)) => {
                self.shifted(left, &interval, *operator == B::Minus, scope)
            }
            (Some(interval), B::Plus, None) => self.shifted(right, &interval, false, scope),
            _ => operate(self.expression(left, scope)?, operator, self.expression(right, scope)?),
        }
    }

    fn shifted(
        &mut self,
        time: &ast::Expr,
        interval: &[&ast::Expr],
        backwards: bool,
        scope: &Scope,
    ) -> Result<Typed> {
        let [amount, unit] = &self.expressions(interval.iter().copied(), scope)?[..] else {
            return unsupported("INTERVAL");
        };
        let whole = amount.clone().cast(HiveType::Int)?;
        if amount.constant().is_some()
            && whole.clone().cast(HiveType::Double)? != amount.clone().cast(HiveType::Double)?
        {
            refuse!("an INTERVAL takes a whole number, not {}", interval[0]);
        }
        let amount = if backwards { functions::negate(whole)? } else { whole };
        functions::add_interval(
            self.expression(time, scope)?,
            amount,
            unit.constant_text().unwrap_or_default(),
        )
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
        scope: &Scope,
    ) -> Result<Typed> {
        let operand = operand.map(|operand| self.expression(operand, scope)).transpose()?;
        let mut bound = Vec::new();
        for ast::CaseWhen { condition, result } in branches {
            let mut test = self.expression(condition, scope)?;
            if let Some(operand) = &operand {
                test = compare(Operator::Eq, operand.clone(), test)?;
            }
            bound.push((test.condition("WHEN")?, self.expression(result, scope)?));
        }
        let otherwise = otherwise.map(|result| self.expression(result, scope)).transpose()?;
        functions::case(bound, otherwise.unwrap_or_else(Typed::null), "CASE")
    }

    /// `t.items[0].price`
    fn access(
        &mut self,
        root: &ast::Expr,
        mut chain: &[AccessExpr],
        scope: &Scope,
    ) -> Result<Typed> {
        let mut value = match root {
            ast::Expr::Identifier(first) => {
                let mut parts = vec![first.value.as_str()];
                while let [AccessExpr::Dot(ast::Expr::Identifier(next)), rest @ ..] = chain {
                    parts.push(&next.value);
                    chain = rest;
                }
                path(&parts, scope)?
            }
            other => self.expression(other, scope)?,
        };
        for step in chain {
            value = match step {
                AccessExpr::Dot(ast::Expr::Identifier(name)) => {
                    functions::field(value, &name.value)?
                }
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    functions::element(value, self.expression(index, scope)?)?
                }
                other => return unsupported(other),
            };
        }
        Ok(value)
    }
}

/// A column, and then fields within it.
fn path(parts: &[&str], scope: &Scope) -> Result<Typed> {
    let (column, used) = scope.resolve(parts)?;
    parts[used..].iter().try_fold(column, |value, name| functions::field(value, name))
}

fn operate(left: Typed, operator: &BinaryOperator, right: Typed) -> Result<Typed> {
    use BinaryOperator as B;
    match operator {
        B::And => functions::connect(Operator::And, left, right),
        B::Or => functions::connect(Operator::Or, left, right),
        B::Eq => compare(Operator::Eq, left, right),
        B::NotEq => compare(Operator::NotEq, left, right),
        B::Lt => compare(Operator::Lt, left, right),
        B::LtEq => compare(Operator::LtEq, left, right),
        B::Gt => compare(Operator::Gt, left, right),
        B::GtEq => compare(Operator::GtEq, left, right),
        B::Spaceship => compare(Operator::IsNotDistinctFrom, left, right),
        B::Plus => arithmetic(Arithmetic::Add, left, right),
        B::Minus => arithmetic(Arithmetic::Subtract, left, right),
        B::Multiply => arithmetic(Arithmetic::Multiply, left, right),
        B::Divide => arithmetic(Arithmetic::Divide, left, right),
        B::Modulo => arithmetic(Arithmetic::Remainder, left, right),
        B::MyIntegerDivide => functions::whole_quotient(left, right),
        B::BitwiseAnd => bitwise(Operator::BitwiseAnd, left, right),
        B::BitwiseOr => bitwise(Operator::BitwiseOr, left, right),
        B::BitwiseXor => bitwise(Operator::BitwiseXor, left, right),
        B::StringConcat => functions::call("concat", vec![left, right]),
        other => unsupported(other),
    }
}
