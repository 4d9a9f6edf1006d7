//! From an optimized plan with bundles to the one that is run.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, DFSchemaRef, ScalarValue, internal_datafusion_err};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, TableScan, lit};
use datafusion::optimizer::OptimizerConfig;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use itertools::Itertools;
use skep_dialect::equality::with_canonical_constants;
use skep_dialect::symbol::{Meaning, Symbol};
use skep_dialect::wide::{self, Positions};

use super::repeats::computed_once;
use super::{Bundles, Pack, StandIn, bundle_in, is_reference, name_of};
use crate::tree::{named, simplifier};
use crate::{Error, Result};

struct Widening<'a> {
    bundles: &'a Bundles,
    simplifier: ExprSimplifier,
}

impl Bundles {
    /// With `picks`, the plan gives those expressions of its columns.
    pub fn widened(
        &self,
        plan: LogicalPlan,
        picks: Option<Vec<Expr>>,
        config: &dyn OptimizerConfig,
    ) -> Result<LogicalPlan> {
        let widening =
            Widening { bundles: self, simplifier: simplifier(DFSchema::empty_ref(), config) };
        let plan = plan.transform_up(|node| Ok(Transformed::yes(widening.node(node)?)))?.data;
        let Some(picks) = picks else { return Ok(plan) };
        let input = Positions::new(plan.schema());
        let picks = picks.into_iter().map(|pick| widening.expr(pick, &input)).try_collect()?;
        wide::projection(picks, plan)
    }
}

impl Widening<'_> {
    /// Its inputs are wide already.
    fn node(&self, mut node: LogicalPlan) -> Result<LogicalPlan> {
        let input = match &node.inputs()[..] {
            [] => Arc::clone(DFSchema::empty_ref()),
            [left, right] if matches!(node, LogicalPlan::Join(_)) => {
                Arc::new(left.schema().join(right.schema())?)
            }
            [first, ..] => Arc::clone(first.schema()),
        };
        let (input, narrow) = (Positions::new(&input), Arc::clone(node.schema()));
        let width = narrow.fields().len();
        match &mut node {
            LogicalPlan::TableScan(scan) => return self.scan(scan),
            LogicalPlan::Projection(own) => {
                own.expr = self.outputs(&own.expr, (&narrow, 0), &input)?;
                own.input = computed_once(own.expr.iter_mut().collect(), &own.input)?;
                own.schema = self.schema(&narrow)?;
            }
            LogicalPlan::Aggregate(own) => {
                let first_call = width - own.aggr_expr.len();
                own.group_expr = self.outputs(&own.group_expr, (&narrow, 0), &input)?;
                own.aggr_expr = self.outputs(&own.aggr_expr, (&narrow, first_call), &input)?;
                own.input = computed_once(own.aggr_expr.iter_mut().collect(), &own.input)?;
                own.schema = self.schema(&narrow)?;
            }
            LogicalPlan::Window(own) => {
                let first_call = width - own.window_expr.len();
                own.window_expr = self.outputs(&own.window_expr, (&narrow, first_call), &input)?;
                own.schema = self.schema(&narrow)?;
            }
            LogicalPlan::Union(own) => own.schema = self.schema(&narrow)?,
            LogicalPlan::SubqueryAlias(own) => own.schema = self.schema(&narrow)?,
            LogicalPlan::EmptyRelation(own) => own.schema = self.schema(&narrow)?,
            LogicalPlan::Unnest(_) => return Ok(node.recompute_schema()?),
            _ => {
                let widened = |expr| Ok(Transformed::yes(self.expr(expr, &input)?));
                node = node.map_expressions(widened)?.data;
                if let LogicalPlan::Join(join) = &mut node {
                    join.schema = self.schema(&narrow)?;
                }
            }
        }
        Ok(node)
    }

    fn scan(&self, scan: &TableScan) -> Result<LogicalPlan> {
        let (all, mut scan) = (scan.source.schema(), scan.clone());
        let read = scan.projection.take().unwrap_or_else(|| (0..all.fields().len()).collect());
        let positions = |at: usize| match bundle_in(all.field(at).data_type()) {
            Some(bundle) => {
                let bundle = &self.bundles.bundles[bundle];
                bundle.stored.clone().unwrap_or_else(|| (at..at + bundle.members.len()).collect())
            }
            None => vec![at],
        };
        let (read, schema) =
            (read.into_iter().flat_map(positions), self.schema(&scan.projected_schema)?);
        if let Some(StandIn { plan, .. }) = StandIn::of(&scan) {
            let pick = |at| Expr::from(plan.schema().qualified_field(at));
            let picks = read.zip(schema.columns()).map(|(at, name)| named(pick(at), name));
            return wide::projection(picks.collect(), self.with_values_prepared(plan.clone())?);
        }
        let none = Positions::new(DFSchema::empty_ref());
        let filters =
            scan.filters.into_iter().map(|filter| self.expr(filter, &none)).try_collect()?;
        let projection = Some(read.collect());
        Ok(LogicalPlan::TableScan(TableScan {
            projection,
            projected_schema: schema,
            filters,
            ..scan
        }))
    }

    fn with_values_prepared(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let none = Positions::new(DFSchema::empty_ref());
        let prepare = |node: LogicalPlan| match node {
            LogicalPlan::Values(_) => {
                node.map_expressions(|value| Ok(Transformed::yes(self.prepared(value, &none)?)))
            }
            _ => Ok(Transformed::no(node)),
        };
        Ok(plan.transform_up(prepare)?.data)
    }

    /// A member's name follows from that of its bundle, so a node and its consumer agree on it.
    fn column(&self, of: &Column, bundle: usize, index: usize) -> Column {
        let own = &self.bundles.bundles[bundle];
        let name = match own.members[index].name() {
            name if own.stored.is_some() && of.name == name_of(bundle) => name.clone(),
            name => format!("{name}{}.{index}", of.name),
        };
        Column::new(of.relation.clone(), name)
    }

    fn schema(&self, narrow: &DFSchema) -> Result<DFSchemaRef> {
        let mut fields = Vec::new();
        for (column, field) in narrow.columns().into_iter().zip(narrow.fields()) {
            let Some(bundle) = bundle_in(field.data_type()) else {
                fields.push((column.relation, Arc::clone(field)));
                continue;
            };
            let member = |(index, member): (usize, &FieldRef)| {
                let Column { relation, name, .. } = self.column(&column, bundle, index);
                (relation, Arc::new(member.as_ref().clone().with_name(name).with_nullable(true)))
            };
            fields.extend(self.bundles.bundles[bundle].members.iter().enumerate().map(member));
        }
        Ok(Arc::new(DFSchema::new_with_metadata(fields, narrow.metadata().clone())?))
    }

    /// The columns of `narrow` from `first` on are those of `exprs`.
    fn outputs(
        &self,
        exprs: &[Expr],
        (narrow, first): (&DFSchema, usize),
        input: &Positions,
    ) -> Result<Vec<Expr>> {
        let mut outputs = Vec::new();
        for (expr, at) in exprs.iter().zip(first..) {
            let column = Column::from(narrow.qualified_field(at));
            match bundle_in(narrow.field(at).data_type()) {
                _ if matches!(expr, Expr::GroupingSet(_)) => outputs.push(expr.clone()),
                None => outputs.push(named(self.expr(expr.clone(), input)?, column)),
                Some(bundle) => {
                    let indexes = 0..self.bundles.bundles[bundle].members.len();
                    let members = self.members(expr, bundle, indexes.clone(), input)?;
                    let names = indexes.map(|index| self.column(&column, bundle, index));
                    outputs
                        .extend(members.into_iter().zip(names).map(|(it, name)| named(it, name)));
                }
            }
        }
        Ok(outputs)
    }

    /// For an expression that is no bundle.
    fn expr(&self, expr: Expr, input: &Positions) -> Result<Expr> {
        let widen = |part: Expr| match Symbol::called_in(&part) {
            Some((Meaning::Member { bundle, index }, [of])) => {
                let member = self.members(of, bundle, index..index + 1, input)?.remove(0);
                Ok(Transformed::new(member, true, TreeNodeRecursion::Jump))
            }
            _ => Ok(Transformed::no(part)),
        };
        Ok(expr.transform_down(widen)?.data)
    }

    /// Some of the members of an expression that is a bundle.
    fn members(
        &self,
        of: &Expr,
        bundle: usize,
        indexes: std::ops::Range<usize>,
        input: &Positions,
    ) -> Result<Vec<Expr>> {
        let fields = &self.bundles.bundles[bundle].members[indexes.clone()];
        match of {
            Expr::Alias(alias) => self.members(&alias.expr, bundle, indexes, input),
            Expr::Cast(cast) => self.members(&cast.expr, bundle, indexes, input),
            Expr::Column(column) => {
                Ok(indexes.map(|index| Expr::Column(self.column(column, bundle, index))).collect())
            }
            // An outer join with no rows on one side.
            Expr::Literal(value, _) if value.is_null() => fields
                .iter()
                .map(|field| Ok(lit(ScalarValue::try_from(field.data_type())?)))
                .collect(),
            _ if let Some((Meaning::Pack(pack), arguments)) = Symbol::called_in(of) => {
                let Pack { parameters, members } = &self.bundles.packs[pack];
                let given: HashMap<_, _> = parameters.iter().zip(arguments).collect();
                let substitute =
                    |part: Expr| match is_reference(&part).then(|| given.get(&part)).flatten() {
                        Some(argument) => Ok(Transformed::yes(Expr::clone(argument).unalias())),
                        None => Ok(Transformed::no(part)),
                    };
                let member = |member: &Expr| {
                    let member = member.clone().transform_up(substitute)?.data;
                    self.prepared(self.expr(member, input)?, input)
                };
                members[indexes].iter().map(member).collect()
            }
            _ => Err(Error::Internal(internal_datafusion_err!("{of} is no bundle"))),
        }
    }

    /// Does for one expression what DataFusion's analyzer and its simplifier do for those in sight.
    fn prepared(&self, expr: Expr, input: &Positions) -> Result<Expr> {
        if matches!(expr, Expr::Column(_) | Expr::Literal(..)) {
            return Ok(expr);
        }
        let none = DFSchema::empty_ref();
        let expr = input.detached(with_canonical_constants(expr)?.data)?;
        let declared = expr.get_type(none)?;
        let expr = self.simplifier.simplify(self.simplifier.coerce(expr, none)?)?;
        input.attached(expr.cast_to(&declared, none)?)
    }
}
