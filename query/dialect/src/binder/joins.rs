//! Joins and lateral views.

use datafusion::common::{NullHandling, UnnestOptions};
use datafusion::logical_expr::{Expr, JoinType, LogicalPlanBuilder, Operator, lit};
use itertools::Itertools;
use skep_hiveql::ast::{self, JoinConstraint, JoinOperator};
use skep_layout::HiveType;

use super::by_name::ByName;
use super::calls::plain_arguments;
use super::from::identifiers;
use super::grouping::per_row;
use super::scope::{Named, Rows, Scope, Visibility};
use super::{Binder, unsupported};
use crate::functions::{self, Typed, compare};
use crate::{Result, refuse};

impl Binder<'_> {
    /// In Hive a comma binds as tightly as `JOIN`, so a later `ON` sees the tables before it.
    pub(super) fn all_sources(
        &mut self,
        from: &[ast::TableWithJoins],
        outer: Option<&Scope>,
    ) -> Result<Rows> {
        let Some((first, others)) = from.split_first() else {
            return Ok(Rows {
                plan: LogicalPlanBuilder::empty(true).build()?,
                columns: ByName::new(Vec::new()),
            });
        };
        let mut rows = self.joined(first, outer)?;
        for ast::TableWithJoins { relation, joins } in others {
            let right = self.source(relation, outer)?;
            rows = self.join(rows, right, JoinType::Inner, &JoinConstraint::None, outer)?;
            rows = joins.iter().try_fold(rows, |rows, join| self.add_join(rows, join, outer))?;
        }
        Ok(rows)
    }

    pub(super) fn joined(
        &mut self,
        from: &ast::TableWithJoins,
        outer: Option<&Scope>,
    ) -> Result<Rows> {
        let first = self.source(&from.relation, outer)?;
        from.joins.iter().try_fold(first, |rows, join| self.add_join(rows, join, outer))
    }

    fn add_join(&mut self, left: Rows, join: &ast::Join, outer: Option<&Scope>) -> Result<Rows> {
        use JoinOperator as J;
        let (kind, constraint) = match &join.join_operator {
            J::Join(on) | J::Inner(on) | J::CrossJoin(on) => (JoinType::Inner, on),
            J::Left(on) | J::LeftOuter(on) => (JoinType::Left, on),
            J::Right(on) | J::RightOuter(on) => (JoinType::Right, on),
            J::FullOuter(on) => (JoinType::Full, on),
            J::Semi(on) | J::LeftSemi(on) => (JoinType::LeftSemi, on),
            J::Anti(on) | J::LeftAnti(on) => (JoinType::LeftAnti, on),
            J::CrossApply | J::OuterApply => return self.lateral_view(left, join, outer),
            _ => return unsupported(join),
        };
        let right = self.source(&join.relation, outer)?;
        self.join(left, right, kind, constraint, outer)
    }

    pub(super) fn join(
        &mut self,
        left: Rows,
        right: Rows,
        kind: JoinType,
        constraint: &JoinConstraint,
        outer: Option<&Scope>,
    ) -> Result<Rows> {
        let known = Scope::new(&left.columns, None);
        let tables = right.columns.iter().filter_map(|column| column.table.as_ref());
        if let Some(table) = tables.dedup().find(|table| known.has_table(table)) {
            refuse!("`{table}` stands twice in one FROM; give one of them an alias");
        }
        let shared = match constraint {
            JoinConstraint::Using(names) => {
                names.iter().map(|name| identifiers(name).join(".")).collect()
            }
            JoinConstraint::Natural => {
                let names = left.columns.iter().filter(|it| it.visibility == Visibility::Plain);
                let names = names.map(|column| column.name.clone());
                names.filter(|name| plain_named(&right, name).next().is_some()).collect()
            }
            _ => Vec::new(),
        };
        let side = |rows: &Rows, name: &str| {
            Scope::new(&rows.columns, None).resolve(&[name]).map(|found| found.0)
        };
        let pairs = shared.iter().map(|name| Ok((side(&left, name)?, side(&right, name)?)));
        let pairs: Vec<(Typed, Typed)> = pairs.collect::<Result<_>>()?;
        let left_width = left.columns.len();
        let mut columns = left.columns;
        columns.extend(right.columns.into_vec());
        let condition = match constraint {
            JoinConstraint::On(condition) => {
                let condition = self.expression(condition, &Scope::new(&columns, outer))?;
                Some(per_row(condition, "ON")?.condition("ON")?)
            }
            _ => (pairs.iter().map(|(a, b)| Ok(compare(Operator::Eq, a.clone(), b.clone())?.expr)))
                .process_results::<_, _, crate::Error, _>(|terms| terms.tree_reduce(Expr::and))?,
        };
        let condition = condition.or((kind != JoinType::Inner).then(|| lit(true)));
        let plan =
            LogicalPlanBuilder::from(left.plan).join_on(right.plan, kind, condition)?.build()?;
        if matches!(kind, JoinType::LeftSemi | JoinType::LeftAnti) {
            columns.truncate(left_width);
            return Ok(Rows { plan, columns });
        }
        merge_shared(Rows { plan, columns }, kind, shared.into_iter().zip(pairs).collect())
    }

    fn lateral_view(
        &mut self,
        mut rows: Rows,
        join: &ast::Join,
        outer: Option<&Scope>,
    ) -> Result<Rows> {
        let ast::TableFactor::Table { name, alias: Some(alias), args: Some(arguments), .. } =
            &join.relation
        else {
            return unsupported(join);
        };
        let arguments =
            self.expressions(plain_arguments(&arguments.args)?, &Scope::new(&rows.columns, outer))?;
        let names = alias.columns.iter().map(|column| column.name.value.clone()).collect_vec();
        let keeps_empty = join.join_operator == JoinOperator::OuterApply;
        let made =
            explode(&mut rows, &identifiers(name).join("."), arguments, &names, keeps_empty)?;
        rows.columns.extend(
            made.into_iter()
                .map(|column| Named { table: Some(alias.name.value.clone()), ..column }),
        );
        Ok(rows)
    }
}

/// Repeats each row for every row that the generator makes of it, and returns the new columns.
pub(super) fn explode(
    rows: &mut Rows,
    generator: &str,
    arguments: Vec<Typed>,
    names: &[String],
    keeps_empty: bool,
) -> Result<Vec<Named>> {
    let mut lists = functions::generate(generator, arguments)?;
    if !names.is_empty() && names.len() != lists.len() {
        refuse!("here {generator}() makes {} columns, but AS names {}", lists.len(), names.len());
    }
    for ((default, _), name) in lists.iter_mut().zip(names) {
        default.clone_from(name);
    }
    let mut made = rows.append(lists)?;
    let nulls = if keeps_empty { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
    let columns = made.iter().map(|list| list.column.clone()).collect();
    let options = UnnestOptions::new().with_null_handling(nulls);
    rows.plan = LogicalPlanBuilder::from(rows.plan.clone())
        .unnest_columns_with_options(columns, options)?
        .build()?;
    for column in &mut made {
        if let HiveType::Array(item) = &column.of.hive {
            column.of = column.of.with(*item.clone());
        }
    }
    Ok(made)
}

/// The positions of the columns of `*` that have this name.
fn plain_named(rows: &Rows, name: &str) -> impl Iterator<Item = usize> {
    rows.columns.positions(name).iter().copied().filter(move |at| {
        rows.columns[*at].name == name && rows.columns[*at].visibility == Visibility::Plain
    })
}

/// Each `USING` column comes once, and first.
fn merge_shared(
    mut rows: Rows,
    kind: JoinType,
    shared: Vec<(String, (Typed, Typed))>,
) -> Result<Rows> {
    let shared = shared.into_iter().unique_by(|(name, _)| name.clone()).collect_vec();
    let sides = shared.iter().map(|(name, _)| plain_named(&rows, name).take(2).collect_vec());
    let sides = sides.collect_vec();
    let merged = if kind == JoinType::Full && !shared.is_empty() {
        let either =
            |(name, (left, right))| Ok((name, functions::call("coalesce", vec![left, right])?));
        rows.append(shared.into_iter().map(either).collect::<Result<_>>()?)?
    } else {
        let kept = sides.iter().filter_map(|sides| sides.get(usize::from(kind == JoinType::Right)));
        kept.map(|at| Named { table: None, ..rows.columns[*at].clone() }).collect()
    };
    for at in sides.concat() {
        rows.columns[at].visibility = Visibility::Qualified;
    }
    rows.columns.splice(..0, merged);
    Ok(rows)
}
