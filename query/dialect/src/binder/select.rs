//! One `SELECT`, in the order in which its clauses act.

use datafusion::logical_expr::utils::find_window_exprs;
use skep_hiveql::ast::{self, SelectItem, SelectItemQualifiedWildcardKind};

use super::calls::called;
use super::from::{filtered, identifiers};
use super::grouping::{self, per_row};
use super::joins::explode;
use super::queries::sorted;
use super::scope::{Named, Output, Rows, Scope, Visibility};
use super::{Binder, unsupported};
use crate::{Result, functions, refuse};

impl Binder<'_> {
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        order: &[ast::OrderByExpr],
        outer: Option<&Scope>,
    ) -> Result<Rows> {
        let distinct = match &select.distinct {
            Some(ast::Distinct::On(_)) => return unsupported("DISTINCT ON"),
            stated => *stated == Some(ast::Distinct::Distinct),
        };
        let mut rows = self.all_sources(&select.from, outer)?;
        if let Some(condition) = &select.selection {
            let condition = self.expression(condition, &Scope::new(&rows.columns, outer))?;
            rows.plan = filtered(rows.plan, per_row(condition, "WHERE")?.condition("WHERE")?);
        }
        let mut outputs = self.select_list(select, &mut rows, outer)?;
        let Rows { mut plan, columns } = rows;
        let scope = Scope { windows: &select.named_window, ..Scope::new(&columns, outer) };

        let groups = self.groups(&select.group_by, &outputs, &scope)?;
        let mut having = None;
        if let Some(condition) = &select.having {
            let is_key = |name: &str| {
                scope.look_up(&[name]).ok().flatten().is_some_and(|(key, _)| groups.has(&key.expr))
            };
            let aliases = outputs.iter().filter(|(name, _)| !is_key(name)).cloned().collect();
            having = Some(
                self.expression(condition, &Scope { aliases: &aliases, ..scope })?
                    .condition("HAVING")?,
            );
            if !find_window_exprs(&having).is_empty() {
                refuse!("HAVING cannot hold a window function; filter on it in an outer query");
            }
        }
        let mut qualify = None;
        if let Some(condition) = &select.qualify {
            let aliases =
                outputs.iter().filter(|(name, _)| !scope.has_column(name)).cloned().collect();
            qualify = Some(
                self.expression(condition, &Scope { aliases: &aliases, ..scope })?
                    .condition("QUALIFY")?,
            );
        }
        let mut keys = self.keys(order, &outputs, &scope)?;

        let values = outputs
            .iter_mut()
            .map(|(_, value)| value)
            .chain(keys.iter_mut().map(|key| &mut key.value));
        let mut exprs: Vec<_> = values.map(|value| &mut value.expr).chain(&mut qualify).collect();
        plan = groups.aggregate(
            plan,
            exprs.iter_mut().map(|expr| &mut **expr).chain(&mut having).collect(),
        )?;
        if let Some(condition) = having {
            plan = filtered(plan, condition);
        }
        plan = grouping::add_windows(plan, exprs)?;
        if let Some(condition) = qualify {
            plan = filtered(plan, condition);
        }
        sorted(plan, outputs, keys, distinct)
    }

    fn select_list(
        &mut self,
        select: &ast::Select,
        rows: &mut Rows,
        outer: Option<&Scope>,
    ) -> Result<Vec<Output>> {
        let mut outputs = Vec::new();
        for item in &select.projection {
            let scope = Scope { windows: &select.named_window, ..Scope::new(&rows.columns, outer) };
            let (expr, names) = match item {
                SelectItem::UnnamedExpr(expr) => (expr, &[][..]),
                SelectItem::ExprWithAlias { expr, alias } => (expr, std::slice::from_ref(alias)),
                SelectItem::ExprWithAliases { expr, aliases } => (expr, &aliases[..]),
                star => {
                    outputs.extend(expand(star, &scope)?);
                    continue;
                }
            };
            let mut names: Vec<String> = names.iter().map(|name| name.value.clone()).collect();
            if let Some((name, arguments)) = called(expr, functions::is_generator)? {
                let arguments = self.expressions(arguments, &scope)?;
                let arguments =
                    arguments.into_iter().map(|argument| per_row(argument, &format!("{name}()")));
                let made = explode(rows, name, arguments.collect::<Result<_>>()?, &names, false)?;
                outputs.extend(made.iter().map(Named::output));
            } else if names.len() > 1 {
                refuse!("only a function such as explode() makes several columns");
            } else {
                let name = names
                    .pop()
                    .or_else(|| own_name(expr))
                    .unwrap_or(format!("_c{}", outputs.len()));
                outputs.push((name, self.expression(expr, &scope)?));
            }
        }
        Ok(outputs)
    }
}

/// The columns of `*` or `t.*`.
fn expand(star: &SelectItem, scope: &Scope) -> Result<Vec<Output>> {
    let table = match star {
        SelectItem::Wildcard(_) if scope.columns.is_empty() => refuse!("`*` needs a FROM"),
        SelectItem::Wildcard(_) => None,
        SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) => {
            match identifiers(name)[..] {
                [table] => Some(table),
                [database, table] if scope.is_in_database(table, database) => Some(table),
                ref other => return Err(scope.unknown_table(&other.join("."))),
            }
        }
        other => return unsupported(other),
    };
    if let Some(table) = table.filter(|table| !scope.has_table(table)) {
        return Err(scope.unknown_table(table));
    }
    let is_listed = |column: &&Named| match table {
        None => column.visibility == Visibility::Plain,
        Some(_) => column.visibility != Visibility::Virtual && column.table.as_deref() == table,
    };
    Ok(scope.columns.iter().filter(is_listed).map(Named::output).collect())
}

/// A column or a field keeps its name in the result.
fn own_name(expr: &ast::Expr) -> Option<String> {
    match expr {
        ast::Expr::Identifier(name) => Some(name.value.clone()),
        ast::Expr::CompoundIdentifier(parts) => Some(parts.last()?.value.clone()),
        ast::Expr::Nested(inner) => own_name(inner),
        ast::Expr::CompoundFieldAccess { access_chain, .. } => match access_chain.last()? {
            ast::AccessExpr::Dot(field) => own_name(field),
            ast::AccessExpr::Subscript(_) => None,
        },
        _ => None,
    }
}
