//! The columns that a part of a query has, and those that an expression can see.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::Field;
use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan, SubqueryAlias};
use itertools::Itertools;
use skep_hiveql::ast;
use skep_layout::suggest;

use super::by_name::{ByName, HasNames};
use crate::functions::{Type, Typed};
use crate::wide::projection;
use crate::{Error, Result, refuse};

/// A plan, with the names by which a query knows its columns.
#[derive(Clone)]
pub(super) struct Rows {
    pub plan: LogicalPlan,
    pub columns: ByName<Named>,
}

#[derive(Clone)]
pub(super) struct Named {
    /// Only while `table` is a table's own name, and no alias.
    pub database: Option<String>,
    pub table: Option<String>,
    pub name: String,
    pub column: Column,
    pub of: Type,
    pub visibility: Visibility,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Visibility {
    Plain,
    /// Not part of `*`.
    Virtual,
    /// Reached only through its table, like each side's copy of a `USING` column.
    Qualified,
}

/// A result column: its name and what it holds.
pub(super) type Output = (String, Typed);

impl HasNames for Output {
    fn names(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.0)
    }
}

impl HasNames for Named {
    fn names(&self) -> impl Iterator<Item = &String> {
        self.table.iter().chain([&self.name])
    }
}

impl Named {
    pub fn value(&self) -> Typed {
        Typed::new(Expr::Column(self.column.clone()), self.of.clone())
    }

    pub fn output(&self) -> Output {
        (self.name.clone(), self.value())
    }

    fn full_name(&self) -> String {
        self.names().join(".")
    }
}

impl Rows {
    /// Names the first columns of `plan`.
    pub fn new(plan: LogicalPlan, columns: impl IntoIterator<Item = (String, Type)>) -> Self {
        let named = |((name, of), column)| Named {
            database: None,
            table: None,
            name,
            column,
            of,
            visibility: Visibility::Plain,
        };
        let columns = columns.into_iter().zip(plan.schema().columns()).map(named).collect();
        Self { plan, columns }
    }

    pub fn project(input: LogicalPlan, outputs: Vec<Output>) -> Result<Self> {
        let mut names = Unique::default();
        let (columns, exprs): (Vec<_>, _) = (outputs.into_iter())
            .map(|(name, Typed { expr, of })| {
                let expr = match (names.take(&name), expr) {
                    (unique, Expr::Column(column)) if column.name == unique => Expr::Column(column),
                    (unique, expr) => expr.alias(unique),
                };
                ((name, of), expr)
            })
            .unzip();
        Ok(Self::new(projection(exprs, input)?, columns))
    }

    /// The same rows with each column cast to its counterpart in `like`, and named as that is.
    pub fn convert(self, like: &[(String, Type)]) -> Result<Self> {
        let pairs = self.columns.iter().zip(like);
        let outputs =
            pairs.map(|(old, (name, of))| Ok((name.clone(), old.value().cast(of.clone())?)));
        Self::project(self.plan, outputs.collect::<Result<_>>()?)
    }

    pub fn without_voids(self) -> Result<Self> {
        if self.columns.iter().all(|column| !column.of.void) {
            return Ok(self);
        }
        let solid =
            self.columns.iter().map(|c| (c.name.clone(), Type { void: false, ..c.of.clone() }));
        let solid = solid.collect_vec();
        self.convert(&solid)
    }

    /// `… AS table (a, b)`. The plan must have just these columns, in this order.
    pub fn rename(mut self, table: &str, names: &[ast::TableAliasColumnDef]) -> Result<Self> {
        if !names.is_empty() {
            let plain = self.columns.iter().filter(|column| column.visibility == Visibility::Plain);
            if plain.clone().count() != names.len() {
                refuse!(
                    "`{table}` has {} columns, but is given {} names",
                    plain.count(),
                    names.len()
                );
            }
            let outputs = plain.zip(names).map(|(old, new)| (new.name.value.clone(), old.value()));
            self = Self::project(self.plan, outputs.collect())?;
        }
        let plan =
            LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(Arc::new(self.plan), bare(table))?);
        let renamed =
            |(old, column)| Named { database: None, table: Some(table.to_owned()), column, ..old };
        let columns = self.columns.into_vec().into_iter().zip(plan.schema().columns());
        Ok(Self { columns: columns.map(renamed).collect(), plan })
    }

    /// Adds columns to the plan, under names that it does not have yet, and returns them.
    pub fn append(&mut self, outputs: Vec<Output>) -> Result<Vec<Named>> {
        let schema = self.plan.schema().clone();
        let mut names = Unique(schema.fields().iter().map(|field| field.name().clone()).collect());
        let mut exprs = schema.columns().into_iter().map(Expr::Column).collect_vec();
        let mut added = Vec::new();
        for (name, Typed { expr, of }) in outputs {
            // The mark keeps it apart from any column that a later join brings.
            let column = Column::from_name(names.take(&format!("#{name}")));
            exprs.push(expr.alias(&column.name));
            added.push(Named {
                database: None,
                table: None,
                name,
                column,
                of,
                visibility: Visibility::Plain,
            });
        }
        self.plan = projection(exprs, self.plan.clone())?;
        Ok(added)
    }
}

/// DataFusion would split a name at its dots.
pub(super) fn bare(table: &str) -> datafusion::common::TableReference {
    datafusion::common::TableReference::bare(table)
}

/// Hive lets two columns share a name, and DataFusion does not.
#[derive(Default)]
pub(super) struct Unique(HashSet<String>);

impl Unique {
    pub fn take(&mut self, name: &str) -> String {
        let mut unique = name.to_owned();
        while !self.0.insert(unique.clone()) {
            unique = format!("{unique}#{}", self.0.len());
        }
        unique
    }
}

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub columns: &'a ByName<Named>,
    /// Names from the select list, which come before `columns`.
    pub aliases: &'a ByName<Output>,
    pub windows: &'a [ast::NamedWindowDefinition],
    pub outer: Option<&'a Scope<'a>>,
}

impl Default for Scope<'_> {
    fn default() -> Self {
        static COLUMNS: ByName<Named> = ByName::new(Vec::new());
        static ALIASES: ByName<Output> = ByName::new(Vec::new());
        Self { columns: &COLUMNS, aliases: &ALIASES, windows: &[], outer: None }
    }
}

impl<'a> Scope<'a> {
    pub fn new(columns: &'a ByName<Named>, outer: Option<&'a Scope<'a>>) -> Self {
        Self { columns, outer, ..Self::default() }
    }

    pub fn without_aliases(&self) -> Self {
        Self { aliases: Self::default().aliases, ..*self }
    }

    /// The value that `parts` start with, and how many of them name it. The rest are its fields.
    pub fn resolve(&self, parts: &[&str]) -> Result<(Typed, usize)> {
        self.look_up(parts)?.ok_or_else(|| self.unknown(parts))
    }

    pub fn look_up(&self, parts: &[&str]) -> Result<Option<(Typed, usize)>> {
        let is_table = parts.len() > 1 && self.has_table(parts[0]);
        let mut aliases = self.aliases.named(parts[0]).filter(|_| !is_table);
        if let Some((name, value)) = aliases.next() {
            if aliases.any(|(_, other)| other != value) {
                refuse!("the select list has several columns named `{name}`; rename one with AS");
            }
            return Ok(Some((value.clone(), 1)));
        }
        if let Some((found, used)) = find(self.columns, parts)? {
            return Ok(Some((found.value(), used)));
        }
        for outer in std::iter::successors(self.outer, |scope| scope.outer).filter(|_| !is_table) {
            if let Some((Named { column, of, .. }, used)) = find(outer.columns, parts)? {
                let field = Arc::new(Field::new(&column.name, of.to_arrow(), true));
                let value = Expr::OuterReferenceColumn(field, column.clone());
                return Ok(Some((Typed::new(value, of.clone()), used)));
            }
        }
        Ok(None)
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns.named(name).any(|column| column.name == name)
    }

    pub fn has_table(&self, name: &str) -> bool {
        self.columns.named(name).any(|column| column.table.as_deref() == Some(name))
    }

    pub fn is_in_database(&self, table: &str, database: &str) -> bool {
        self.columns.named(table).any(|column| {
            column.table.as_deref() == Some(table) && column.database.as_deref() == Some(database)
        })
    }

    pub fn unknown_table(&self, name: &str) -> Error {
        let tables = self.columns.iter().filter_map(|column| column.table.as_ref()).unique();
        Error::Invalid(format!(
            "there is no table or alias `{name}` here{}",
            suggest::hint(name, tables)
        ))
    }

    fn unknown(&self, parts: &[&str]) -> Error {
        let (table, name) = match *parts {
            [table, name, ..] if self.has_table(table) => (Some(table), name),
            [database, table, name, ..] if self.has_table(table) => {
                match self.is_in_database(table, database) {
                    true => (Some(table), name),
                    false => return self.unknown_table(&format!("{database}.{table}")),
                }
            }
            [table, _, ..] => return self.unknown_table(table),
            _ => (None, parts[0]),
        };
        let known = self.columns.iter().filter(|column| {
            column.visibility != Visibility::Virtual
                && table.is_none_or(|_| column.table.as_deref() == table)
        });
        let known =
            known.map(|column| &column.name).chain(self.aliases.iter().map(|(name, _)| name));
        let place = table.map(|table| format!(" in `{table}`")).unwrap_or_default();
        Error::Invalid(format!(
            "there is no column `{name}`{place}{}",
            suggest::hint(name, known.unique())
        ))
    }
}

/// Reads `parts` as `table.column`, as `column`, and then as `database.table.column`.
fn find<'a>(columns: &'a ByName<Named>, parts: &[&str]) -> Result<Option<(&'a Named, usize)>> {
    for used in [2, 1, 3].into_iter().filter(|&used| used <= parts.len()) {
        let name = parts[used - 1];
        let matches = columns.named(name).filter(|column| {
            column.name == name
                && match used {
                    1 => column.visibility != Visibility::Qualified,
                    _ => {
                        column.table.as_deref() == Some(parts[used - 2])
                            && (used == 2 || column.database.as_deref() == Some(parts[0]))
                    }
                }
        });
        match matches.at_most_one() {
            Ok(None) => {}
            Ok(Some(found)) => return Ok(Some((found, used))),
            Err(several) => match &several.map(Named::full_name).unique().collect_vec()[..] {
                [one] => refuse!("there are several columns named `{one}`; rename one with AS"),
                choices => refuse!("column `{name}` is ambiguous; write {}", choices.join(" or ")),
            },
        }
    }
    Ok(None)
}
