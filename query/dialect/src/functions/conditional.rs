//! `CASE`, and the functions that choose among their arguments.

use std::cmp::Ordering;
use std::mem::discriminant;

use arrow::array::{AsArray, BooleanArray, make_comparator, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{is_not_null, is_null, nullif};
use arrow::datatypes::DataType;
use datafusion::logical_expr::{Case, Expr, Operator, lit};
use skep_layout::HiveType;
use skep_layout::order::comparable;

use super::kernel::apply;
use super::{Call, Function, MANY, Type, Typed, compare, kernel};
use crate::wide::parts_of;
use crate::{Result, refuse};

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
    (&["assert_true"], 1..=1, |c| {
        let condition = Typed::boolean(c.get(0).condition("assert_true()")?);
        let function =
            kernel::function(c.name, vec![DataType::Boolean], DataType::Utf8, |arrays| {
                if arrays[0].as_boolean().true_count() < arrays[0].len() {
                    refuse!("assert_true() met a row for which its condition does not hold");
                }
                Ok(new_null_array(&DataType::Utf8, arrays[0].len()))
            });
        Ok(Typed::new(function.call(vec![condition.expr]), HiveType::String))
    }),
    (&["field"], 2..=MANY, |c| {
        // Hive converts nothing here, so a value of another type is never the same.
        let branch = |at: usize| {
            let is_alike = discriminant(c.hive_type(0)) == discriminant(c.hive_type(at));
            let is_same = if is_alike {
                compare(Operator::Eq, c.get(0), c.get(at))?.expr
            } else {
                lit(false)
            };
            Ok((is_same, Typed::int(at as i32)))
        };
        case((1..c.arguments.len()).map(branch).collect::<Result<_>>()?, Typed::int(0), "field()")
    }),
];

pub fn case(branches: Vec<(Expr, Typed)>, otherwise: Typed, place: &str) -> Result<Typed> {
    let results = branches.iter().map(|(_, result)| &result.of);
    let common = Type::common(results.chain([&otherwise.of]), place)?;
    let is_call = |part: &Expr| matches!(part, Expr::ScalarFunction(_));
    let results = branches.iter().map(|(_, then)| then).chain([&otherwise]);
    let results = results.filter(|_| common.hive == HiveType::Boolean).map(|it| &it.expr);
    let guarded = branches.iter().skip(1).map(|(when, _)| when).chain(results);
    // DataFusion turns a CASE that is boolean, or is compared, into AND and OR, where a call that can fail
    // would meet the rows of every branch. It leaves `CASE TRUE WHEN` alone.
    let operand = (!parts_of(guarded, is_call).is_empty()).then(|| Box::new(lit(true)));
    let unified = |result: Typed| result.cast(common.clone()).map(|result| Box::new(result.expr));
    let branches = branches.into_iter().map(|(when, then)| Ok((Box::new(when), unified(then)?)));
    let case = Case::new(operand, branches.collect::<Result<_>>()?, Some(unified(otherwise)?));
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
    let wanted = if call.name == "least" { Ordering::Less } else { Ordering::Greater };
    let best = apply(call.name, arguments.clone(), common, move |arrays| {
        arrays[1..].iter().try_fold(arrays[0].clone(), |best, next| {
            let order =
                make_comparator(&comparable(next)?, &comparable(&best)?, Default::default())?;
            let wins = BooleanBuffer::collect_bool(best.len(), |row| order(row, row) == wanted);
            Ok(zip(&BooleanArray::from(wins), next, &best)?)
        })
    });
    null_if_any(best?, arguments)
}

/// `value`, or NULL where any of `others` is.
pub(super) fn null_if_any(value: Typed, others: Vec<Typed>) -> Result<Typed> {
    let of = value.of.clone();
    apply("null_if_any", [value].into_iter().chain(others), of, |arrays| {
        let mask = |value, other| Ok(nullif(&value, &is_null(other)?)?);
        arrays[1..].iter().map(AsRef::as_ref).try_fold(arrays[0].clone(), mask)
    })
}
