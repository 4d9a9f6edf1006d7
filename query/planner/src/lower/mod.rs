//! Turns a logical plan into operators, taking each shortcut that the proofs allow.

mod aggregate;
mod distinct;
mod join;
mod pairing;
mod scan;
mod timestamps;
mod window;

use std::sync::Arc;

use arrow::array::new_null_array;
use arrow::compute::{cast, concat};
use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr as logical;
use datafusion::logical_expr::{Expr, FetchType, LogicalPlan, SkipType, SortExpr};
use datafusion::physical_expr::expressions::CastExpr;
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr};
use itertools::Itertools;
use skep_dialect::refuse;
use skep_dialect::symbol::{Meaning, Symbol};
use skep_dialect::wide::Positions;
use skep_dialect::{KnownRows, equality};
use skep_executor::kernels::batch::{assemble, evaluate, schema_of, types_of};
use skep_executor::operators::project::{Filter, Project};
use skep_executor::operators::sequence::{Limit, Rows, Union};
use skep_executor::operators::shuffle::Shuffle;
use skep_executor::operators::sort::Sort;
use skep_executor::operators::unnest::Unnest;
use skep_executor::operators::{Node, column};
use skep_hiveql::settings::Setting;
use skep_layout::float::Zeros;
use skep_layout::{Direction, HiveType, TimestampUnit};
use skep_storage::runs::{Order, SortKey};

use crate::Result;
use crate::context::Planning;
use crate::optimizer::sharing::Shared;
use crate::tree::{has_subquery, only_picks};

/// Walks an optimized plan from the scans up. Each node's layout tells what is proven of its rows, and a
/// shuffle or a sort is added only where a consumer needs more than that.
pub(crate) struct Lowering<'p> {
    planning: &'p Planning<'p>,
    /// The tables and aliases that `MAPJOIN` hints name.
    hints: &'p [String],
}

impl<'p> Lowering<'p> {
    pub fn new(planning: &'p Planning<'p>, hints: &'p [String]) -> Self {
        Self { planning, hints }
    }

    /// The node has the plan's columns, in its order.
    pub fn lower(&self, plan: &LogicalPlan) -> Result<Node> {
        let schema = || schema_of(types_of(plan.schema().as_arrow()));
        match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan),
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate),
            LogicalPlan::Window(window) => self.window(window, None),
            LogicalPlan::Sort(sort) => self.sort(sort),
            LogicalPlan::Values(values) => self.values(values),
            LogicalPlan::SubqueryAlias(alias) => self.lower(&alias.input),
            LogicalPlan::Unnest(unnest) => Ok(Unnest::node(self.lower(&unnest.input)?, unnest)),
            LogicalPlan::Projection(logical::Projection { input, expr, .. }) => {
                let is_plain =
                    expr.iter().all(|expr| expr.clone().unalias().try_as_col().is_some());
                let title =
                    if is_plain { String::new() } else { format!("Project {}", listed(expr)) };
                Project::node(
                    self.lower(input)?,
                    vec![self.compile_all(expr, input.schema())?],
                    title,
                )
            }
            LogicalPlan::Filter(logical::Filter { input, predicate, .. }) => {
                let condition = self.compile(predicate, &Positions::new(input.schema()))?;
                let input = self.lower_for(input, predicate)?;
                Ok(Filter::node(input, condition, format!("Filter {}", shown(predicate))))
            }
            LogicalPlan::Limit(limit) => match (limit.get_skip_type()?, limit.get_fetch_type()?) {
                (SkipType::Literal(skip), FetchType::Literal(fetch)) => {
                    let input = self.lower(&limit.input)?;
                    let is_applied = matches!(&*limit.input, LogicalPlan::Sort(sort) if skip == 0 && sort.fetch == fetch);
                    Ok(if is_applied { input } else { Limit::node(input, skip, fetch) })
                }
                _ => refuse!("LIMIT and OFFSET take a whole number"),
            },
            LogicalPlan::Union(union) => {
                let inputs = union
                    .inputs
                    .iter()
                    .map(|input| converted(self.lower(input)?, types_of(&schema())));
                Ok(Union::node(inputs.try_collect()?))
            }
            LogicalPlan::EmptyRelation(empty) => {
                let (schema, rows) = (schema(), usize::from(empty.produce_one_row));
                let nulls = types_of(&schema).map(|data_type| new_null_array(&data_type, rows));
                let batches = Arc::new(vec![assemble(&schema, nulls.collect(), rows)?]);
                Ok(Rows::node(schema, batches, format!("Values rows={rows}")))
            }
            LogicalPlan::Extension(_) if let Some(shared) = Shared::of(plan) => {
                let rows = self.planning.materialized(shared.number, || {
                    converted(self.lower(&shared.plan)?, types_of(&schema()))
                })?;
                Ok(rows.reader(format!("Shared rows {}", shared.number)))
            }
            LogicalPlan::Extension(extension) => match extension.node.as_any().downcast_ref() {
                Some(KnownRows { label, batches, .. }) => {
                    Ok(Rows::node(schema(), Arc::clone(batches), label.clone()))
                }
                None => refuse!("not supported in a query: {}", plan.display()),
            },
            _ => refuse!("not supported in a query: {}", plan.display()),
        }
    }

    /// Tells a window, also through a choice of its columns, of the filter that follows it.
    fn lower_for(&self, plan: &LogicalPlan, filter: &Expr) -> Result<Node> {
        match plan {
            LogicalPlan::Window(window) => self.window(window, Some(filter)),
            LogicalPlan::Projection(picks @ logical::Projection { input, expr, .. })
                if only_picks(picks) =>
            {
                Project::node(
                    self.lower_for(input, filter)?,
                    vec![self.compile_all(expr, input.schema())?],
                    String::new(),
                )
            }
            _ => self.lower(plan),
        }
    }

    fn compile(&self, expr: &Expr, schema: &Positions) -> Result<PhysicalExprRef> {
        if has_subquery(expr) {
            refuse!(
                "a subquery of this form, or in this place, is not supported; write it as a join"
            );
        }
        if schema.schema.fields().len() < self.planning.many_columns() {
            return self.planning.compile(expr, schema.schema);
        }
        let compiled =
            self.planning.compile(&schema.detached(expr.clone())?, DFSchema::empty_ref())?;
        let attach = |part: PhysicalExprRef| {
            let call = part.downcast_ref::<ScalarFunctionExpr>();
            Ok(match call.and_then(|call| Symbol::meaning_of(call.fun())) {
                Some(Meaning::Column(position)) => Transformed::yes(column(position)),
                _ => Transformed::no(part),
            })
        };
        Ok(compiled.transform_up(attach)?.data)
    }

    fn compile_all(&self, exprs: &[Expr], schema: &DFSchema) -> Result<Vec<PhysicalExprRef>> {
        let schema = &Positions::new(schema);
        let picked = |expr| schema.of(expr).map(column);
        exprs
            .iter()
            .map(|expr| picked(expr).map_or_else(|| self.compile(expr, schema), Ok))
            .collect()
    }

    /// As a key: with its floats canonical, so that equal ones hash and sort together.
    fn compile_key(&self, expr: &Expr, schema: &Positions) -> Result<PhysicalExprRef> {
        self.compile(&canonical(expr.clone(), schema, Zeros::Equal)?, schema)
    }

    fn values(&self, values: &logical::Values) -> Result<Node> {
        let schema = schema_of(types_of(values.schema.as_arrow()));
        let no_columns = assemble(&schema_of([]), Vec::new(), 1)?;
        let none = Positions::new(DFSchema::empty_ref());
        let column = |(position, data_type): (usize, DataType)| {
            let cell = |row: &Vec<Expr>| {
                let value = evaluate(&self.compile(&row[position], &none)?, &no_columns)?;
                Ok(cast(&value, &data_type)?)
            };
            let cells = values.values.iter().map(cell).collect::<Result<Vec<_>>>()?;
            Ok(concat(&cells.iter().map(AsRef::as_ref).collect_vec())?)
        };
        let columns = types_of(&schema).enumerate().map(column).collect::<Result<_>>()?;
        let rows = assemble(&schema, columns, values.values.len())?;
        Ok(Rows::node(schema, Arc::new(vec![rows]), format!("Values rows={}", values.values.len())))
    }

    /// What to sort by in Hive's order, which ties the place of NULLs to the direction.
    fn sort_keys(
        &self,
        keys: &[SortExpr],
        schema: &Positions,
    ) -> Result<Vec<(PhysicalExprRef, Direction)>> {
        let mut compiled = Vec::new();
        for SortExpr { expr, asc, nulls_first } in keys {
            let direction = if *asc { Direction::Ascending } else { Direction::Descending };
            if asc != nulls_first {
                compiled.push((self.compile(&expr.clone().is_null(), schema)?, direction));
            }
            compiled.push((self.compile_key(expr, schema)?, direction));
        }
        Ok(compiled)
    }

    fn sort(&self, sort: &logical::Sort) -> Result<Node> {
        let input = self.lower(&sort.input)?;
        if sort.expr.is_empty() {
            return Ok(Limit::node(input, 0, sort.fetch));
        }
        let width = input.width();
        let (input, order) =
            ordered(input, self.sort_keys(&sort.expr, &Positions::new(sort.input.schema()))?)?;
        let key =
            |key: &SortExpr| format!("{}{}", shown(&key.expr), if key.asc { "" } else { " DESC" });
        Project::keeping(
            Sort::node(
                input,
                order,
                (sort.fetch, self.planning.flag(Setting::DynamicPruning)),
                &sort.expr.iter().map(key).join(", "),
            ),
            0..width,
        )
    }

    /// Whether rows that agree on `columns` already share a unit, and the settings allow using that.
    fn is_gathered(&self, input: &Node, columns: &[usize]) -> bool {
        input.layout.gathers(columns)
            && (input.layout.is_shuffled() || self.planning.flag(Setting::BucketGrouping))
    }

    fn gathered(&self, input: Node, columns: &[usize], names: &str) -> Node {
        match columns {
            [] => Shuffle::by(Vec::new()).node(input, "Gather".to_owned()),
            _ if self.is_gathered(&input, columns) => input,
            _ => Shuffle::by(columns.to_vec()).node(input, format!("Shuffle by {names}")),
        }
    }

    /// Keeps later operators from sharing this one's shuffle, if the settings say so.
    fn unshared(&self, mut node: Node) -> Node {
        if node.layout.is_shuffled() && !self.planning.flag(Setting::Correlation) {
            node.layout.placement = Err("hive.optimize.correlation is false".to_owned());
        }
        node
    }
}

/// `input` with the keys among its columns, and their order.
fn ordered(input: Node, keys: Vec<(PhysicalExprRef, Direction)>) -> Result<(Node, Order)> {
    let (exprs, directions): (_, Vec<_>) = keys.into_iter().unzip();
    let (input, columns) = Project::appending(input, exprs)?;
    let key = |(column, direction)| SortKey { column, direction };
    Ok((input, Order::new(columns.into_iter().zip(directions).map(key))))
}

fn canonical(expr: Expr, schema: &Positions, zeros: Zeros) -> Result<Expr> {
    let data_type = schema.type_of(&expr)?;
    equality::canonical(expr.unalias(), &data_type, zeros)
}

/// `input` with its columns in exactly these types.
pub(crate) fn converted(input: Node, types: impl Iterator<Item = DataType>) -> Result<Node> {
    let types = types.collect_vec();
    if types_of(&input.schema).eq(types.iter().cloned()) {
        return Ok(input);
    }
    let convert = |(position, (from, to)): (usize, (DataType, DataType))| match from == to {
        true => column(position),
        false => Arc::new(CastExpr::new(column(position), to, None)),
    };
    let list = types_of(&input.schema).zip(types).enumerate().map(convert).collect();
    Project::node(input, vec![list], String::new())
}

/// An expression for EXPLAIN, cut short where a list makes it long.
fn shown(expr: &Expr) -> String {
    const LONGEST: usize = 200;
    let text = expr.clone().unalias_nested().data.human_display().to_string();
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

fn listed(exprs: &[Expr]) -> String {
    exprs.iter().map(shown).join(", ")
}

/// The unit of the timestamps in a type, at any depth.
pub(crate) fn unit_of(data_type: &DataType) -> TimestampUnit {
    let holds_nanos = HiveType::from_arrow(data_type)
        .is_some_and(|hive| hive.to_arrow(TimestampUnit::Nanos) == *data_type);
    if holds_nanos { TimestampUnit::Nanos } else { TimestampUnit::Micros }
}
