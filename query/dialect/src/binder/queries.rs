//! A whole query: `WITH`, its body, `ORDER BY` and `LIMIT`.

use std::collections::HashMap;

use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Sort, SortExpr};
use skep_hiveql::{ast, marker};

use super::calls::marked;
use super::scope::{Named, Output, Rows, Scope};
use super::{Binder, Definition, unsupported};
use crate::functions::Typed;
use crate::{Result, refuse};

/// A sort key, which need not be a column of the result.
#[derive(Clone)]
pub(super) struct OrderItem {
    pub value: Typed,
    pub options: ast::OrderByOptions,
}

impl OrderItem {
    /// NULL is the least value.
    pub fn sort(self) -> SortExpr {
        let ascending = self.options.asc.unwrap_or(true);
        self.value.expr.sort(ascending, self.options.nulls_first.unwrap_or(ascending))
    }
}

impl Binder<'_> {
    pub(super) fn query(&mut self, query: &ast::Query, outer: Option<&Scope>) -> Result<Rows> {
        let visible = self.definitions.len();
        self.define(query.with.as_ref(), outer)?;
        let order = match query.order_by.as_ref().map(|order| &order.kind) {
            Some(ast::OrderByKind::Expressions(keys)) => &keys[..],
            Some(ast::OrderByKind::All(_)) => return unsupported("ORDER BY ALL"),
            None => &[],
        };
        let mut rows = match &*query.body {
            ast::SetExpr::Select(select) => self.select(select, order, outer)?,
            body if order.is_empty() => self.body(body, outer)?,
            body => {
                let Rows { plan, columns } = self.body(body, outer)?;
                let outputs: Vec<Output> = columns.iter().map(Named::output).collect();
                let keys = self.keys(order, &outputs, &Scope::new(&columns, outer))?;
                sorted(plan, outputs, keys, false)?
            }
        };
        if let Some(clause) = &query.limit_clause {
            rows.plan = self.limit(rows.plan, clause)?;
        }
        self.definitions.truncate(visible);
        Ok(rows)
    }

    /// Brings the names of a `WITH` into sight.
    pub(super) fn define(&mut self, with: Option<&ast::With>, outer: Option<&Scope>) -> Result<()> {
        let visible = self.definitions.len();
        for definition in with.iter().flat_map(|with| &with.cte_tables) {
            let (name, before) = (definition.alias.name.value.clone(), self.sources);
            if self.definitions[visible..].iter().any(|known| known.name == name) {
                refuse!("WITH defines `{name}` twice");
            }
            let mut rows = self.query(&definition.query, outer)?;
            if !definition.alias.columns.is_empty() {
                rows = rows.rename(&name, &definition.alias.columns)?;
            }
            let sources = std::mem::replace(&mut self.sources, before) - before;
            self.definitions.push(Definition { name, rows, sources });
        }
        Ok(())
    }

    /// One reducer would get every row, so `DISTRIBUTE BY` is checked and then has nothing to do.
    pub(super) fn keys(
        &mut self,
        order: &[ast::OrderByExpr],
        outputs: &[Output],
        scope: &Scope,
    ) -> Result<Vec<OrderItem>> {
        if order.is_empty() {
            return Ok(Vec::new());
        }
        let aliases = outputs.iter().cloned().collect();
        let scope = Scope { aliases: &aliases, ..*scope };
        let mut keys = Vec::new();
        for ast::OrderByExpr { expr, options, .. } in order {
            if let Some(distributed) = marked(expr, marker::DISTRIBUTE)? {
                self.expressions(distributed.into_iter().flat_map(unbracketed), &scope)?;
                continue;
            }
            for expr in unbracketed(expr) {
                keys.push(OrderItem {
                    value: self.positional(expr, outputs, &scope)?,
                    options: *options,
                });
            }
        }
        Ok(keys)
    }

    /// An expression, unless it is the number of a result column.
    pub(super) fn positional(
        &mut self,
        expr: &ast::Expr,
        outputs: &[Output],
        scope: &Scope,
    ) -> Result<Typed> {
        let value = self.expression(expr, scope)?;
        let Some(position) =
            value.constant_integer().filter(|_| matches!(expr, ast::Expr::Value(_)))
        else {
            return Ok(value);
        };
        match outputs.get((position as usize).wrapping_sub(1)) {
            Some((_, value)) => Ok(value.clone()),
            None => refuse!(
                "there is no column number {position}: the select list has {}",
                outputs.len()
            ),
        }
    }

    fn limit(&mut self, plan: LogicalPlan, clause: &ast::LimitClause) -> Result<LogicalPlan> {
        let (offset, limit) = match clause {
            ast::LimitClause::OffsetCommaLimit { offset, limit } => (Some(offset), Some(limit)),
            ast::LimitClause::LimitOffset { limit, offset, .. } => {
                (offset.as_ref().map(|o| &o.value), limit.as_ref())
            }
        };
        let mut count = |expr: &ast::Expr| -> Result<usize> {
            match self.expression(expr, &Scope::default())?.constant_integer() {
                Some(count @ 0..) => Ok(count as usize),
                _ => refuse!("LIMIT and OFFSET need a number of rows, not {expr}"),
            }
        };
        let (offset, limit) = (offset.map(&mut count).transpose()?, limit.map(count).transpose()?);
        Ok(LogicalPlanBuilder::from(plan).limit(offset.unwrap_or(0), limit)?.build()?)
    }
}

/// Makes the outputs, in order. A key that is not among them is carried as far as the sort.
pub(super) fn sorted(
    input: LogicalPlan,
    mut outputs: Vec<Output>,
    mut keys: Vec<OrderItem>,
    distinct: bool,
) -> Result<Rows> {
    let width = outputs.len();
    keys.retain(|key| key.value.constant().is_none());
    let selected = outputs.iter().map(|(_, output)| &output.expr);
    let selected: HashMap<_, _> =
        selected.zip(0..width).rev().filter(|_| !keys.is_empty()).collect();
    let mut carried = Vec::new();
    let mut place = |OrderItem { value, .. }: &OrderItem| {
        selected.get(&value.expr).copied().unwrap_or_else(|| {
            carried.push(("#order".to_owned(), value.clone()));
            width + carried.len() - 1
        })
    };
    let positions: Vec<_> = keys.iter().map(&mut place).collect();
    let follows_outputs = |(_, key): &Output| {
        let mut columns = key.expr.column_refs().into_iter().cloned().map(Expr::Column);
        !key.expr.is_volatile() && columns.all(|column| selected.contains_key(&column))
    };
    if distinct && !carried.iter().all(follows_outputs) {
        refuse!("after SELECT DISTINCT, ORDER BY can use only the selected columns");
    }
    outputs.extend(carried);
    let Rows { mut plan, columns } = Rows::project(input, outputs)?;
    if distinct {
        plan = LogicalPlanBuilder::from(plan).distinct()?.build()?;
    }
    if !keys.is_empty() {
        let key = |(key, at): (_, usize)| OrderItem { value: columns[at].value(), ..key }.sort();
        let expr = keys.into_iter().zip(positions).map(key).collect();
        plan = LogicalPlan::Sort(Sort { expr, input: plan.into(), fetch: None });
    }
    match columns.len() == width {
        true => Ok(Rows { plan, columns }),
        false => Rows::project(plan, columns[..width].iter().map(Named::output).collect()),
    }
}

/// Hive takes `ORDER BY (a, b)` for `ORDER BY a, b`.
fn unbracketed(key: &ast::Expr) -> &[ast::Expr] {
    match key {
        ast::Expr::Tuple(keys) => keys,
        _ => std::slice::from_ref(key),
    }
}
