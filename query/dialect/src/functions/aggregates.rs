//! Aggregates and window functions.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::{
    average, correlation, count, covariance, grouping, min_max, stddev, sum, variance,
};
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};
use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment, Sort, WindowFunction};
use datafusion::logical_expr::{
    AggregateUDF, Expr, WindowFrame, WindowFunctionDefinition, WindowUDF, cast, lit, try_cast,
};
use datafusion_spark::function::aggregate as spark;
use skep_layout::HiveType::{self, BigInt, Double, Int};
use skep_layout::float::Zeros;

use super::collections::{array, element, structure};
use super::conditional::{case, null_if_any};
use super::{Arithmetic, Call, Function, MANY, Type, Typed, accumulators, decimal, find, invoke};
use crate::equality::canonical;
use crate::{Result, refuse};

/// What is written around the arguments of a function over many rows.
#[derive(Default)]
pub struct Modifiers {
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub window: Option<Window>,
}

pub struct Window {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<Sort>,
    pub frame: WindowFrame,
}

/// A function of DataFusion's, with its arguments and Hive's type for its result.
struct Chosen {
    function: WindowFunctionDefinition,
    arguments: Vec<Expr>,
    returns: Type,
    /// Brings DataFusion's result to that type, where it has another.
    conversion: Option<fn(Expr, DataType) -> Expr>,
    skips_nulls: bool,
}

const FUNCTIONS: &[Function<Chosen>] = &[
    (&["count"], 0..=MANY, count),
    (&["sum"], 1..=1, total),
    (&["avg"], 1..=1, |c| of_doubles(c, average::avg_udaf())),
    (&["min"], 1..=1, |c| chosen(min_max::min_udaf(), [solid(c)?], solid(c)?.of)),
    (&["max"], 1..=1, |c| chosen(min_max::max_udaf(), [solid(c)?], solid(c)?.of)),
    (&["stddev", "stddev_pop", "std"], 1..=1, |c| of_doubles(c, stddev::stddev_pop_udaf())),
    (&["stddev_samp"], 1..=1, |c| of_doubles(c, stddev::stddev_udaf())),
    (&["variance", "var_pop"], 1..=1, |c| of_doubles(c, variance::var_pop_udaf())),
    (&["var_samp"], 1..=1, |c| of_doubles(c, variance::var_samp_udaf())),
    (&["covar_pop"], 2..=2, |c| of_doubles(c, covariance::covar_pop_udaf())),
    (&["covar_samp"], 2..=2, |c| of_doubles(c, covariance::covar_samp_udaf())),
    (&["corr"], 2..=2, |c| of_doubles(c, correlation::corr_udaf())),
    (&["percentile", "percentile_approx"], 2..=3, |c| match c.to(1, Double)?.constant() {
        Some(&ScalarValue::Float64(Some(fraction @ 0.0..=1.0))) => {
            chosen(accumulators::percentile(fraction), [c.to(0, Double)?], Double)
        }
        _ => refuse!(
            "argument 2 of {}() must be a constant from 0 to 1, or an array of them",
            c.name
        ),
    }),
    (&["max_by"], 2..=2, |c| at_extreme(c, Ordering::Greater)),
    (&["min_by"], 2..=2, |c| at_extreme(c, Ordering::Less)),
    (&["count_if"], 1..=1, |c| {
        let flag =
            case(vec![(c.get(0).condition("count_if()")?, Typed::int(1))], Typed::null(), c.name)?;
        chosen(count::count_udaf(), [flag], BigInt)
    }),
    (&["approx_count_distinct"], 1..=2, |c| chosen(count::count_udaf(), [solid(c)?], BigInt)),
    (&["collect_list"], 1..=1, |c| collected(c, spark::collect_list())),
    (&["collect_set"], 1..=1, |c| {
        let item = solid(c)?;
        let item = Typed::new(canonical(item.expr, &item.of.to_arrow(), Zeros::Equal)?, item.of);
        collected(&Call::new(c.name, vec![item]), spark::collect_set())
    }),
    (&["grouping"], 1..=MANY, |c| chosen(grouping::grouping_udaf(), c.arguments.clone(), Int)),
    (&["row_number"], 0..=0, |_| numbering(row_number::row_number_udwf(), [])),
    (&["rank"], 0..=0, |_| numbering(rank::rank_udwf(), [])),
    (&["dense_rank"], 0..=0, |_| numbering(rank::dense_rank_udwf(), [])),
    (&["ntile"], 1..=1, |c| numbering(ntile::ntile_udwf(), [c.to(0, BigInt)?])),
    (&["percent_rank"], 0..=0, |_| chosen(rank::percent_rank_udwf(), [], Double)),
    (&["cume_dist"], 0..=0, |_| chosen(cume_dist::cume_dist_udwf(), [], Double)),
    (&["lag"], 1..=3, |c| neighbour(c, lead_lag::lag_udwf())),
    (&["lead"], 1..=3, |c| neighbour(c, lead_lag::lead_udwf())),
    (&["first_value"], 1..=2, |c| edge(c, nth_value::first_value_udwf())),
    (&["last_value"], 1..=2, |c| edge(c, nth_value::last_value_udwf())),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().flat_map(|function| function.0).copied()
}

pub fn is_aggregate(name: &str) -> bool {
    find(FUNCTIONS, name).is_some()
}

/// `grouping()` with no arguments yet: the dialect gives it every key of the `GROUP BY`.
pub fn grouping_id() -> Typed {
    Typed::new(grouping::grouping_udaf().call(Vec::new()), Int)
}

pub fn aggregate_call(name: &str, arguments: Vec<Typed>, summary: &Modifiers) -> Result<Typed> {
    let Some(function) = find(FUNCTIONS, name) else {
        refuse!("{name}() is no aggregate, so it takes no DISTINCT, FILTER or OVER");
    };
    if let ("avg", [Typed { of: Type { hive: HiveType::Decimal { precision, scale }, .. }, .. }]) =
        (name, &arguments[..])
    {
        // DataFusion's average cuts the last digit off, where Hive's rounds it.
        let scale_up = (scale + 4).min(38 - (precision - scale));
        let digits = (precision - scale + scale_up, scale_up);
        let count =
            aggregate_call("count", arguments.clone(), summary)?.cast(decimal::bounded(19, 0))?;
        return decimal::calculate(
            Arithmetic::Divide,
            [aggregate_call("sum", arguments, summary)?, count],
            digits,
        );
    }
    if let [value, fractions, ..] = &arguments[..]
        && name.starts_with("percentile")
        && let Some(ScalarValue::List(list)) = fractions.constant()
        && list.value_length(0) > 0
    {
        let one = |at| {
            aggregate_call(
                name,
                vec![value.clone(), element(fractions.clone(), Typed::int(at))?],
                summary,
            )
        };
        let each: Vec<Typed> = (0..list.value_length(0)).map(one).collect::<Result<_>>()?;
        return null_if_any(array(&Call::new(name, each.clone()))?, each);
    }
    if let ("lag" | "lead", [value, distance, default]) = (name, &arguments[..])
        && default.constant().is_none()
    {
        // DataFusion takes only a constant default. A constant value is NULL just where the row is missing.
        let of = |value| aggregate_call(name, vec![value, distance.clone()], summary);
        let is_missing = of(Typed::int(0))?.expr.is_null();
        return case(
            vec![(is_missing, default.clone().cast(value.of.clone())?)],
            of(value.clone())?,
            name,
        );
    }
    let Chosen { function, arguments, returns, conversion, skips_nulls } =
        invoke(function, &Call::new(name, arguments))?;
    let (distinct, filter) =
        (summary.distinct || name == "approx_count_distinct", summary.filter.clone().map(Box::new));
    let expr = match (function, &summary.window) {
        (WindowFunctionDefinition::AggregateUDF(function), None) => Expr::AggregateFunction(
            AggregateFunction::new_udf(function, arguments, distinct, filter, Vec::new(), None),
        ),
        (_, None) => {
            refuse!("{name}() needs a window, as in {name}(…) OVER (PARTITION BY a ORDER BY b)")
        }
        (function, Some(window)) => {
            let mut call = WindowFunction::new(function, arguments);
            call.params.partition_by.clone_from(&window.partition_by);
            call.params.order_by.clone_from(&window.order_by);
            call.params.window_frame.clone_from(&window.frame);
            call.params.null_treatment = skips_nulls.then_some(NullTreatment::IgnoreNulls);
            (call.params.distinct, call.params.filter) = (distinct, filter);
            call.into()
        }
    };
    let expr = conversion.into_iter().fold(expr, |expr, convert| convert(expr, returns.to_arrow()));
    Ok(Typed::new(expr, returns))
}

fn chosen(
    function: impl Into<WindowFunctionDefinition>,
    arguments: impl IntoIterator<Item = Typed>,
    returns: impl Into<Type>,
) -> Result<Chosen> {
    let arguments = arguments.into_iter().map(|argument| argument.expr).collect();
    Ok(Chosen {
        function: function.into(),
        arguments,
        returns: returns.into(),
        conversion: None,
        skips_nulls: false,
    })
}

/// The first argument, with a type even if it is a bare NULL.
fn solid(call: &Call) -> Result<Typed> {
    call.get(0).cast(Type { void: false, ..call.get(0).of })
}

fn count(call: &Call) -> Result<Chosen> {
    let counted = match &call.arguments[..] {
        [] => Typed::new(lit(1_i64), BigInt),
        [_] => solid(call)?,
        several => {
            let together = structure((0..).map(|at: u32| format!("c{at}")).zip(several.to_vec()))?;
            null_if_any(together, several.to_vec())?
        }
    };
    chosen(count::count_udaf(), [counted], BigInt)
}

fn total(call: &Call) -> Result<Chosen> {
    let (mut number, function) = (call.number(0)?, sum::sum_udaf());
    match number.of.hive {
        HiveType::Decimal { precision: precision @ ..=28, scale } => {
            chosen(function, [number], HiveType::Decimal { precision: precision + 10, scale })
        }
        // In 128 bits this sum could wrap, where Hive's is NULL.
        HiveType::Decimal { precision, scale } => {
            number.expr = cast(number.expr, DataType::Decimal256(precision, scale as i8));
            let wide = chosen(function, [number], HiveType::Decimal { precision: 38, scale })?;
            Ok(Chosen { conversion: Some(try_cast), ..wide })
        }
        _ if number.of.hive.is_integer() => chosen(function, [number], BigInt),
        _ => chosen(function, [number], Double),
    }
}

fn of_doubles(call: &Call, function: Arc<AggregateUDF>) -> Result<Chosen> {
    chosen(function, call.all(&[Double])?, Double)
}

fn at_extreme(call: &Call, wanted: Ordering) -> Result<Chosen> {
    let key = solid(&Call::new(call.name, vec![call.get(1)]))?;
    chosen(accumulators::value_at_extreme(call.name, wanted), [solid(call)?, key], solid(call)?.of)
}

fn collected(call: &Call, function: Arc<AggregateUDF>) -> Result<Chosen> {
    let item = solid(call)?;
    let returns = item.of.with(HiveType::Array(item.of.hive.clone().into()));
    chosen(function, [item], returns)
}

fn numbering(
    function: Arc<WindowUDF>,
    arguments: impl IntoIterator<Item = Typed>,
) -> Result<Chosen> {
    Ok(Chosen { conversion: Some(cast), ..chosen(function, arguments, Int)? })
}

fn neighbour(call: &Call, function: Arc<WindowUDF>) -> Result<Chosen> {
    let value = solid(call)?;
    let distance = Typed::new(lit(if call.has(1) { call.constant_integer(1)? } else { 1 }), BigInt);
    let default = if call.has(2) { call.get(2) } else { Typed::null() }.cast(value.of.clone())?;
    chosen(function, [value.clone(), distance, default], value.of)
}

fn edge(call: &Call, function: Arc<WindowUDF>) -> Result<Chosen> {
    let skips_nulls = call.has(1) && call.get(1).condition(call.name)? == lit(true);
    Ok(Chosen { skips_nulls, ..chosen(function, [solid(call)?], solid(call)?.of)? })
}
