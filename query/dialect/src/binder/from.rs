//! What a `FROM` reads: tables, views, `WITH` names and subqueries.

use datafusion::common::DFSchema;
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, LogicalPlanBuilder};
use skep_hiveql::{MAX_NESTING, Name, ast, marker};
use skep_layout::{TableName, TableSpec};

use super::calls::{called, plain_arguments};
use super::scope::{Rows, Scope, Visibility, bare};
use super::{Binder, unsupported};
use crate::functions::Type;
use crate::{Error, Relation, Result, refuse, rows_plan, virtual_columns};

impl Binder<'_> {
    pub(super) fn source(
        &mut self,
        factor: &ast::TableFactor,
        outer: Option<&Scope>,
    ) -> Result<Rows> {
        self.count_sources(1)?;
        match factor {
            ast::TableFactor::Table { name, alias, args, with_hints, partitions, .. }
                if with_hints.is_empty() && partitions.is_empty() =>
            {
                let name = match identifiers(name)[..] {
                    [_] if let Some(only) = name.0[0].as_ident() => Name::in_from(only),
                    [database, table] => {
                        Name { database: Some(database.into()), table: table.into() }
                    }
                    _ => return unsupported(name),
                };
                let arguments =
                    args.as_ref().map(|list| plain_arguments(&list.args)).transpose()?;
                let sample = match arguments.as_deref() {
                    None => None,
                    Some([only])
                        if let Some(sample) =
                            called(only, |name| marker::SAMPLES.contains(&name))? =>
                    {
                        Some(sample)
                    }
                    Some(_) => refuse!("FROM takes no function such as {name}(); use LATERAL VIEW"),
                };
                let (rows, spec) = self.named_source(&name)?;
                let database = name.resolve(self.catalog.database()).database;
                let mut rows = match alias {
                    None if spec.is_some() => {
                        self.aliases.push(name.table);
                        rows
                    }
                    _ => {
                        // A hint may name the table behind an alias.
                        self.aliases.extend(alias.as_ref().map(|_| name.table.clone()));
                        self.aliased(rows, alias.as_ref(), &name.table)?
                    }
                };
                if alias.is_none() {
                    rows.columns
                        .iter_mut()
                        .for_each(|column| column.database = Some(database.clone()));
                }
                match sample {
                    Some((marker::SAMPLE, arguments)) => {
                        self.sample_buckets(rows, spec.as_deref(), &arguments)
                    }
                    Some((kind, arguments)) => self.sample_rows(rows, kind, arguments[0]),
                    None => Ok(rows),
                }
            }
            ast::TableFactor::Derived { subquery, alias, .. } => {
                let rows = self.query(subquery, outer)?;
                self.aliased(rows, alias.as_ref(), &format!("#{}", self.aliases.len()))
            }
            ast::TableFactor::NestedJoin { table_with_joins, alias: None } => {
                self.joined(table_with_joins, outer)
            }
            other => unsupported(other),
        }
    }

    fn aliased(
        &mut self,
        rows: Rows,
        alias: Option<&ast::TableAlias>,
        default: &str,
    ) -> Result<Rows> {
        let (name, columns) =
            alias.map_or((default, &[][..]), |alias| (&alias.name.value, &alias.columns));
        self.aliases.push(name.to_owned());
        rows.rename(name, columns)
    }

    /// Its rows, and its spec if it is a table.
    fn named_source(&mut self, name: &Name) -> Result<(Rows, Option<std::sync::Arc<TableSpec>>)> {
        let defined = self
            .definitions
            .iter()
            .rfind(|known| name.database.is_none() && known.name == name.table);
        if let Some((rows, sources)) = defined.map(|known| (known.rows.clone(), known.sources)) {
            return self.count_sources(sources).map(|()| (rows, None));
        }
        match self.catalog.relation(name)? {
            Relation::View { name, spec, sql } => Ok((self.view(name, &spec, &sql)?, None)),
            Relation::Rows { columns, batch } => {
                let schema = DFSchema::try_from(batch.schema())?;
                let plan = rows_plan(&name.table, schema.into(), vec![batch]);
                let columns =
                    columns.into_iter().map(|column| (column.name, column.data_type.into()));
                Ok((Rows::new(plan, columns), None))
            }
            Relation::Table { name, spec, source } => {
                let plan = LogicalPlanBuilder::scan(bare(&name.table), source, None)?.build()?;
                let added = virtual_columns(&spec);
                let declared = spec.all_columns().chain(&added).map(|column| {
                    (
                        column.name.clone(),
                        Type::new(column.data_type.clone(), spec.unit_of(&column.name)),
                    )
                });
                let mut rows = Rows::new(plan, declared);
                for column in rows.columns.iter_mut() {
                    column.table = Some(name.table.clone());
                }
                for column in &mut rows.columns[spec.all_columns().count()..] {
                    column.visibility = Visibility::Virtual;
                }
                Ok((rows, Some(spec)))
            }
        }
    }

    /// A view keeps the columns that it was made with, whatever its tables have gained since.
    fn view(&mut self, name: TableName, spec: &TableSpec, sql: &str) -> Result<Rows> {
        if self.views.contains(&name) {
            refuse!("view {name} reads itself");
        }
        if self.views.len() == MAX_NESTING {
            refuse!("views are nested more than {MAX_NESTING} deep, which is skep's limit");
        }
        let definitions = std::mem::take(&mut self.definitions);
        self.views.push(name.clone());
        let rows = self.hinted_query(&skep_hiveql::parse_query(sql)?).and_then(|rows| {
            let scope = Scope::new(&rows.columns, None);
            let kept = spec
                .columns
                .iter()
                .map(|column| Ok((column.name.clone(), scope.resolve(&[&column.name])?.0)));
            let kept = kept.collect::<Result<_>>()?;
            Rows::project(rows.plan, kept)
        });
        self.views.pop();
        self.definitions = definitions;
        rows.map_err(|error| match error {
            Error::Invalid(cause) if self.views.is_empty() => {
                Error::Invalid(format!("in view {name}: {cause}"))
            }
            other => other,
        })
    }
}

/// Its columns and its type are settled, so DataFusion need not search for them again.
pub(super) fn filtered(plan: LogicalPlan, condition: Expr) -> LogicalPlan {
    LogicalPlan::Filter(Filter::new(condition, plan.into()))
}

pub(super) fn identifiers(name: &ast::ObjectName) -> Vec<&str> {
    name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())).collect()
}
