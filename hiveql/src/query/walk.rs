//! What a query's tree holds: how deep it is, and which tables it reads.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Expr, Query, TableFactor, Value, Visit, VisitMut, Visitor, VisitorMut,
};

use super::translate::offset;
use crate::Name;
use crate::error::{Fault, Result};
use crate::lexer::{Kind, Token};

// `a + b + c …` has no brackets, yet each operator is a level of the tree that every later step
// recurses into.
const MAX_TREE_DEPTH: usize = 250;
const MAX_CONDITIONS: usize = 5_000;
const MAX_JOINS_AND_UNIONS: usize = 500;

/// Refuses chains that would make a tree too deep even to build and drop.
pub(super) fn bound_length(tokens: &[Token]) -> Result<()> {
    let is_any = |token: &Token, words: &[&str]| words.iter().any(|word| token.is(word));
    let (mut branches, mut conditions, mut operators) = (0, 0, vec![0]);
    for token in tokens.iter().filter(|token| matches!(token.kind, Kind::Word | Kind::Symbol)) {
        let last = operators.len() - 1;
        match token.text {
            "(" | "[" => operators.push(operators[last] + 1),
            ")" | "]" => operators.truncate(last.max(1)),
            "." => {}
            _ if is_any(token, &["JOIN", "LATERAL", "UNION", "INTERSECT", "EXCEPT", "MINUS"]) => {
                branches += 1;
            }
            _ if is_any(token, &["AND", "OR", "&&", ",", "WHEN", "SELECT"]) => {
                conditions += usize::from(is_any(token, &["AND", "OR", "&&"]));
                operators[last] = last.checked_sub(1).map_or(0, |outer| operators[outer]);
            }
            _ if token.kind == Kind::Symbol
                || is_any(token, &["DIV", "IS", "IN", "LIKE", "RLIKE", "REGEXP"]) =>
            {
                operators[last] += 1;
            }
            _ => {}
        }
        let excess = if branches > MAX_JOINS_AND_UNIONS {
            format!("a query may have at most {MAX_JOINS_AND_UNIONS} joins and unions")
        } else if conditions > MAX_CONDITIONS {
            format!("a query may have at most {MAX_CONDITIONS} ANDs and ORs; use IN or a join")
        } else if operators.last().is_some_and(|&count| count > 2 * MAX_TREE_DEPTH) {
            too_long()
        } else {
            continue;
        };
        return Err(Fault::new(token.at, excess));
    }
    Ok(())
}

fn too_long() -> String {
    format!("an expression may chain at most {MAX_TREE_DEPTH} operators")
}

/// Makes long runs of AND or OR shallow, and refuses a tree that is still too deep.
pub(super) fn bound(tree: &mut impl VisitMut, at: usize) -> Result<()> {
    match tree.visit(&mut Depth(0)) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => Err(Fault::new(at, too_long())),
    }
}

struct Depth(usize);

impl VisitorMut for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        balance(expr);
        self.0 += 1;
        if self.0 > MAX_TREE_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<()> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }
}

fn balance(expr: &mut Expr) {
    const SHORT: usize = 16;
    let Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } = expr else {
        return;
    };
    let op = op.clone();
    let spine = std::iter::successors(Some(&*expr), |expr| match expr {
        Expr::BinaryOp { left, op: same, .. } if *same == op => Some(left),
        _ => None,
    });
    if spine.take(SHORT).count() < SHORT {
        return;
    }
    let mut terms = Vec::new();
    let mut rest = std::mem::replace(expr, Expr::value(Value::Null));
    loop {
        match rest {
            Expr::BinaryOp { left, op: same, right } if same == op => {
                terms.push(*right);
                rest = *left;
            }
            first => break terms.push(first),
        }
    }
    let join = |left, right| Expr::BinaryOp {
        left: Box::new(left),
        op: op.clone(),
        right: Box::new(right),
    };
    if let Some(balanced) = itertools::Itertools::tree_reduce(terms.into_iter().rev(), join) {
        *expr = balanced;
    }
}

/// Each mention of a table, with its offset.
pub(super) fn tables(query: &Query) -> Result<Vec<(Name, usize)>> {
    let mut finder = TableFinder::default();
    match query.visit(&mut finder) {
        ControlFlow::Continue(()) => Ok(finder.found),
        ControlFlow::Break(fault) => Err(fault),
    }
}

#[derive(Default)]
struct TableFinder {
    found: Vec<(Name, usize)>,
    scopes: Vec<Scope>,
}

/// The `WITH` names of one query. Each is visible only after its own definition.
struct Scope {
    names: Vec<String>,
    defined: usize,
}

impl Visitor for TableFinder {
    type Break = Fault;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Fault> {
        let definitions = query.with.iter().flat_map(|with| &with.cte_tables);
        let names = definitions.map(|table| table.alias.name.value.clone()).collect();
        self.scopes.push(Scope { names, defined: 0 });
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Fault> {
        self.scopes.pop();
        if let Some(outer) = self.scopes.last_mut() {
            outer.defined += 1;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Fault> {
        let TableFactor::Table { name, args, .. } = factor else {
            return ControlFlow::Continue(());
        };
        let parts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).collect();
        let at = parts.first().map_or(0, |part| offset(part.span));
        let is_sample = |text: String| {
            super::marker::SAMPLES.iter().any(|name| text.starts_with(&format!("`{name}`(")))
        };
        if args.as_ref().is_some_and(|list| !list.args.iter().any(|arg| is_sample(arg.to_string())))
        {
            // A table function, as in a lateral view.
            return ControlFlow::Continue(());
        }
        let is_defined = |name: &String| {
            self.scopes
                .iter()
                .any(|scope| scope.names.iter().take(scope.defined).any(|n| n == name))
        };
        let (database, table) = match parts[..] {
            [table] if is_defined(&table.value) => return ControlFlow::Continue(()),
            [table] => (Name::in_from(table).database, table),
            [database, table] => (Some(database.value.clone()), table),
            _ => return ControlFlow::Break(Fault::new(at, "expected a table or database.table")),
        };
        self.found.push((Name { database, table: table.value.clone() }, at));
        ControlFlow::Continue(())
    }
}
