//! `CASE`, and the functions that choose among their arguments.

use arrow::compute::kernels::zip::zip;
use arrow::compute::{is_not_null, is_null, nullif};
use datafusion::functions::core;
use datafusion::logical_expr::{Case, Expr, Operator};

use super::kernel::{apply, stock};
use super::{Call, Function, MANY, Type, Typed, compare};
use crate::Result;

pub(super) const FUNCTIONS: &[Function] = &[
    (&["if"], 3..=3, |c| case(vec![(c.get(0).condition("if()")?, c.get(1))], c.get(2), "if()")),
    (&["nvl", "ifnull"], 2..=2, coalesce),
    (&["coalesce"], 1..=MANY, coalesce),
    (&["nvl2"], 3..=3, |c| case(vec![(c.get(0).expr.is_not_null(), c.get(1))], c.get(2), "nvl2()")),
    (&["nullif"], 2..=2, |c| {
        let is_equal = compare(Operator::Eq, c.get(0), c.get(1))?;
        case(vec![(is_equal.expr, Typed::null())], c.get(0), "nullif()")
    }),
    (&["isnull"], 1..=1, |c| Ok(Typed::boolean(c.get(0).expr.is_null()))),
    (&["isnotnull"], 1..=1, |c| Ok(Typed::boolean(c.get(0).expr.is_not_null()))),
    (&["greatest", "least"], 2..=MANY, extreme),
    (&["field"], 2..=MANY, |c| {
        let branch = |at: usize| {
            Ok((compare(Operator::Eq, c.get(0), c.get(at))?.expr, Typed::int(at as i32)))
        };
        case((1..c.arguments.len()).map(branch).collect::<Result<_>>()?, Typed::int(0), "field()")
    }),
];

pub fn case(branches: Vec<(Expr, Typed)>, otherwise: Typed, place: &str) -> Result<Typed> {
    let results = branches.iter().map(|(_, result)| &result.of);
    let common = Type::common(results.chain([&otherwise.of]), place)?;
    let unified = |result: Typed| result.cast(common.clone()).map(|result| Box::new(result.expr));
    let branches = branches.into_iter().map(|(when, then)| Ok((Box::new(when), unified(then)?)));
    let case = Case::new(None, branches.collect::<Result<_>>()?, Some(unified(otherwise)?));
    Ok(Typed::new(Expr::Case(case), common))
}

/// DataFusion's becomes a `CASE` that holds each argument twice, which doubles with each nesting.
fn coalesce(call: &Call) -> Result<Typed> {
    let (arguments, common) = call.unified(call.arguments.iter())?;
    apply("coalesce", arguments, common, |arrays| {
        arrays[1..].iter().try_fold(arrays[0].clone(), |found, next| match found.null_count() {
            0 => Ok(found),
            _ => Ok(zip(&is_not_null(&found)?, &found, next)?),
        })
    })
}

fn extreme(call: &Call) -> Result<Typed> {
    let (arguments, common) = call.unified(call.arguments.iter())?;
    let function = if call.name == "least" { core::least() } else { core::greatest() };
    null_if_any(stock(function, arguments.clone(), common)?, arguments)
}

/// `value`, or NULL where any of `others` is.
pub(super) fn null_if_any(value: Typed, others: Vec<Typed>) -> Result<Typed> {
    let of = value.of.clone();
    apply("null_if_any", [value].into_iter().chain(others), of, |arrays| {
        let mask = |value, other| Ok(nullif(&value, &is_null(other)?)?);
        arrays[1..].iter().map(AsRef::as_ref).try_fold(arrays[0].clone(), mask)
    })
}
