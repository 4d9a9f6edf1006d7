//! What constraints would say about the rows of a plan, if they hold.

use std::sync::Arc;

use datafusion::common::{DFSchema, NullEquality};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, Join, JoinType, LogicalPlan, Operator, TableScan,
};
use itertools::Itertools;
use skep_layout::{ConstraintKind, TableSpec};

use super::claim::{Claim, Grounds, both};
use crate::Result;
use crate::context::Planning;
use crate::source::TableInput;
use crate::tree::position;

/// A statement about some columns, by their positions, and the alternative grounds for it.
#[derive(Clone)]
pub(crate) struct Guarantee {
    pub columns: Vec<usize>,
    pub grounds: Vec<Grounds>,
}

/// A key or reference speaks only of the rows in which none of its columns is NULL.
#[derive(Clone, Default)]
pub(crate) struct Guarantees {
    keys: Vec<Guarantee>,
    not_null: Vec<Guarantee>,
    /// The first claim of each is the foreign key.
    pub references: Vec<Guarantee>,
}

impl Guarantees {
    pub fn of(plan: &LogicalPlan, planning: &Planning) -> Result<Self> {
        let of = |input: &LogicalPlan| Self::of(input, planning);
        Ok(match plan {
            LogicalPlan::TableScan(scan) => {
                let kept = |at| {
                    scan.projection
                        .as_ref()
                        .map_or(Some(at), |kept| kept.iter().position(|k| *k == at))
                };
                Self::of_table(scan, planning)?
                    .filtered(&scan.filters, &table_schema(scan)?)
                    .moved(kept)
            }
            LogicalPlan::Projection(projection) => {
                let sources = projection
                    .expr
                    .iter()
                    .map(|expr| position(expr, projection.input.schema()))
                    .collect_vec();
                of(&projection.input)?
                    .moved(|at| sources.iter().position(|source| *source == Some(at)))
            }
            LogicalPlan::Filter(filter) => {
                of(&filter.input)?.filtered(std::slice::from_ref(&filter.predicate), plan.schema())
            }
            LogicalPlan::Join(join) => Self::of_join(join, of(&join.left)?, of(&join.right)?),
            LogicalPlan::SubqueryAlias(alias) => of(&alias.input)?,
            LogicalPlan::Sort(sort) => of(&sort.input)?,
            LogicalPlan::Limit(limit) => of(&limit.input)?,
            LogicalPlan::Window(window) => of(&window.input)?,
            LogicalPlan::Repartition(repartition) => of(&repartition.input)?,
            _ => Self::default(),
        })
    }

    /// By the positions of [`table_schema`].
    pub fn of_table(scan: &TableScan, planning: &Planning) -> Result<Self> {
        let mut guarantees = Self::default();
        if TableInput::of(scan).is_none_or(|input| input.table().spec.constraints.is_empty()) {
            return Ok(guarantees);
        }
        let snapshot = planning.snapshot(scan)?;
        let (spec, schema) = (&snapshot.table.spec, scan.source.schema());
        for (position, constraint) in spec.constraints.iter().enumerate() {
            let grounds = vec![vec![Claim { snapshot: Arc::clone(&snapshot), position }]];
            let columns: Vec<_> =
                constraint.columns.iter().map(|name| schema.index_of(name)).try_collect()?;
            if constraint.kind.forbids_nulls() {
                let each = columns
                    .iter()
                    .map(|at| Guarantee { columns: vec![*at], grounds: grounds.clone() });
                guarantees.not_null.extend(each);
            }
            match constraint.kind {
                _ if !constraint.columns.iter().all(|name| is_read_as_checked(spec, name)) => {}
                ConstraintKind::PrimaryKey
                | ConstraintKind::Unique
                | ConstraintKind::UniqueNullsNotDistinct => {
                    guarantees.keys.push(Guarantee { columns, grounds })
                }
                ConstraintKind::ForeignKey { .. } => {
                    guarantees.references.push(Guarantee { columns, grounds })
                }
                ConstraintKind::NotNull => {}
            }
        }
        Ok(guarantees)
    }

    /// A column that equals a constant drops out of its keys.
    fn filtered(mut self, filters: &[Expr], schema: &DFSchema) -> Self {
        for term in filters.iter().flat_map(split_conjunction) {
            let (column, is_constant) = match term {
                Expr::IsNotNull(column) => (column, false),
                Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
                    (left, right.as_literal().is_some())
                }
                _ => continue,
            };
            let Some(at) = position(column, schema) else { continue };
            self.not_null.insert(0, Guarantee { columns: vec![at], grounds: vec![Vec::new()] });
            if is_constant {
                self.keys.iter_mut().for_each(|key| key.columns.retain(|column| *column != at));
            }
        }
        self
    }

    fn moved(mut self, place: impl Fn(usize) -> Option<usize>) -> Self {
        for list in [&mut self.keys, &mut self.not_null, &mut self.references] {
            list.retain_mut(|guarantee| {
                let columns: Option<Vec<_>> =
                    guarantee.columns.iter().map(|at| place(*at)).collect();
                columns.map(|columns| guarantee.columns = columns).is_some()
            });
        }
        self
    }

    /// A side's keys survive only if each of its rows meets at most one of the other's.
    fn of_join(join: &Join, left: Self, right: Self) -> Self {
        let (pads_left, pads_right) = match join.join_type {
            JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => return left,
            JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => return right,
            JoinType::Inner => (false, false),
            JoinType::Left => (false, true),
            JoinType::Right => (true, false),
            JoinType::Full => (true, true),
        };
        let (one_left, one_right) =
            (left.matches_once(join, Side::Left), right.matches_once(join, Side::Right));
        let width = join.left.schema().fields().len();
        let mut joined = left.joined(&one_right, pads_left);
        let right = right.joined(&one_left, pads_right).moved(|at| Some(at + width));
        joined.keys.extend(right.keys);
        joined.not_null.extend(right.not_null);
        joined.references.extend(right.references);
        joined
    }

    fn joined(mut self, other_matches_once: &[Grounds], is_padded: bool) -> Self {
        if is_padded {
            self.not_null.clear();
            self.keys.retain(|key| !key.columns.is_empty());
        }
        self.keys.iter_mut().for_each(|key| key.grounds = both(&key.grounds, other_matches_once));
        self.keys.retain(|key| !key.grounds.is_empty());
        self
    }

    /// Grounds on which no row of the other side matches two rows of this one.
    pub fn matches_once(&self, join: &Join, side: Side) -> Vec<Grounds> {
        if join.null_equality != NullEquality::NullEqualsNothing {
            return Vec::new();
        }
        let columns = side.keys(join).filter_map(|key| exact_source(key, side.of(join).schema()));
        self.unique_unless_null(&columns.collect_vec())
    }

    pub fn unique_unless_null(&self, columns: &[usize]) -> Vec<Grounds> {
        self.keys_within(columns).flat_map(|key| key.grounds.clone()).collect()
    }

    /// Grounds on which no two rows agree in these columns, where NULL agrees with NULL.
    pub fn unique(&self, columns: &[usize]) -> Vec<Grounds> {
        let without_nulls = |key: &Guarantee| {
            key.columns
                .iter()
                .fold(key.grounds.clone(), |grounds, at| both(&grounds, &self.never_null(*at)))
        };
        self.keys_within(columns).flat_map(without_nulls).collect()
    }

    pub fn never_null(&self, column: usize) -> Vec<Grounds> {
        let own = self.not_null.iter().filter(|guarantee| guarantee.columns == [column]);
        own.flat_map(|guarantee| guarantee.grounds.clone()).collect()
    }

    fn keys_within(&self, columns: &[usize]) -> impl Iterator<Item = &Guarantee> {
        self.keys.iter().filter(|key| key.columns.iter().all(|at| columns.contains(at)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Left,
    Right,
}

impl Side {
    pub fn other(self) -> Self {
        match self {
            Self::Left => Self::Right,
            Self::Right => Self::Left,
        }
    }

    pub fn of(self, join: &Join) -> &Arc<LogicalPlan> {
        match self {
            Self::Left => &join.left,
            Self::Right => &join.right,
        }
    }

    pub fn keys(self, join: &Join) -> impl Iterator<Item = &Expr> {
        join.on.iter().map(move |(left, right)| if self == Self::Left { left } else { right })
    }

    /// Whether the join is outer on this side alone, and so keeps all of its rows.
    pub fn is_preserved_by(self, join: &Join) -> bool {
        matches!(
            (self, join.join_type),
            (Self::Left, JoinType::Left) | (Self::Right, JoinType::Right)
        )
    }

    /// Whether the expression reads nothing but this side's columns.
    pub fn supplies(self, expr: &Expr, join: &Join) -> bool {
        expr.column_refs().iter().all(|column| self.of(join).schema().has_column(column))
    }
}

/// All of a table's columns: a scan's filters may read more than it gives.
pub(crate) fn table_schema(scan: &TableScan) -> Result<DFSchema> {
    Ok(DFSchema::try_from_qualified_schema(scan.table_name.clone(), &scan.source.schema())?)
}

/// The column that an expression gives as it is, or as a wider integer.
pub(crate) fn exact_source(expr: &Expr, schema: &DFSchema) -> Option<usize> {
    let inner = match expr {
        Expr::Cast(cast) => &cast.expr,
        Expr::TryCast(cast) => &cast.expr,
        _ => return position(expr, schema),
    };
    let (from, to) = (inner.get_type(schema).ok()?, expr.get_type(schema).ok()?);
    let widens = from.is_signed_integer()
        && to.is_signed_integer()
        && from.primitive_width() <= to.primitive_width();
    position(inner, schema).filter(|_| widens)
}

/// A check takes for one the two zeros that a query may tell apart.
fn is_read_as_checked(spec: &TableSpec, column: &str) -> bool {
    spec.column(column).is_ok_and(|column| !column.data_type.is_float())
}
