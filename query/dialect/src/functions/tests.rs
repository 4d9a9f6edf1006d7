//! Every function, on arguments in each form that DataFusion or the executor may hand it.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable, ident};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::create_physical_expr;
use skep_layout::{HiveType, Value};

use super::*;

fn samples() -> Vec<Typed> {
    let number = |text: &str, of| Typed::text(text).cast(of).unwrap();
    let made = |name, arguments| call(name, arguments).unwrap();
    vec![
        Typed::text("2024-03-05 10:00:00"),
        Typed::int(2),
        number("1.5", HiveType::Double),
        number("2024-03-05", HiveType::Date),
        Typed::literal(&Value::Boolean(true), HiveType::Boolean.into()).unwrap(),
        made(
            "array",
            [13, 2, 4, 1 << 33, 4096, 0]
                .map(|n: i64| number(&n.to_string(), HiveType::BigInt))
                .into(),
        ),
        made("map", vec![Typed::text("a"), Typed::int(1)]),
        number("1.25", HiveType::Decimal { precision: 5, scale: 2 }),
        Typed::text("UTF-8"),
        Typed::text("UTC"),
        Typed::text("a int"),
    ]
}

/// With `first` as the column `x`, after the steps that the optimizer takes.
fn evaluate(expr: &Expr, first: ArrayRef) -> Result<ArrayRef> {
    let batch = RecordBatch::try_from_iter_with_nullable([("x", first, true)])?;
    let schema = Arc::new(DFSchema::try_from(batch.schema())?);
    let simplifier =
        ExprSimplifier::new(SimplifyContext::builder().with_schema(Arc::clone(&schema)).build());
    let expr = simplifier.simplify(simplifier.coerce(expr.clone(), &schema)?)?;
    let compiled =
        create_physical_expr(&expr, &schema, &ExecutionProps::new(), &Default::default())?;
    Ok(compiled.evaluate(&batch)?.into_array(batch.num_rows())?)
}

fn first_row(array: &ArrayRef, of: &Type) -> ScalarValue {
    ScalarValue::try_from_array(&cast(array, &of.to_arrow()).unwrap(), 0).unwrap()
}

/// False if the function does not take these arguments.
fn agrees_in_every_form(name: &str, arguments: &[Typed], varying: usize) -> bool {
    let (mut with_column, given) = (arguments.to_vec(), &arguments[varying]);
    with_column[varying].expr = ident("x");
    let Ok(Typed { expr, of }) = call(name, with_column) else { return false };
    let plain = given.constant().unwrap().to_array().unwrap();
    let Ok(expected) = evaluate(&expr, Arc::clone(&plain)) else { return false };
    let what = format!("{expr} of {given:?}");
    let run = |expr: &Expr, column| {
        evaluate(expr, column).unwrap_or_else(|error| panic!("{what}: {error}"))
    };
    assert_eq!(
        expr.get_type(
            &DFSchema::try_from(
                RecordBatch::try_from_iter([("x", Arc::clone(&plain))]).unwrap().schema()
            )
            .unwrap()
        )
        .unwrap(),
        of.to_arrow(),
        "{what}"
    );

    let constant = |part: Expr| {
        Ok(Transformed::yes(if part.try_as_col().is_some() { given.expr.clone() } else { part }))
    };
    let substituted = expr.clone().transform_up(constant).unwrap().data;
    for constant in [substituted, call(name, arguments.to_vec()).unwrap().expr] {
        assert_eq!(
            first_row(&run(&constant, Arc::clone(&plain)), &of),
            first_row(&expected, &of),
            "{what}"
        );
    }
    assert_eq!(run(&expr, plain.slice(0, 0)).len(), 0, "{what}");
    if *plain.data_type() == DataType::Utf8 {
        let coded =
            cast(&plain, &DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()))
                .unwrap();
        assert_eq!(first_row(&run(&expr, coded), &of), first_row(&expected, &of), "{what}");
    }
    // Some refuse a NULL, such as the key of a map.
    if let Ok(of_null) = evaluate(&expr, new_null_array(plain.data_type(), 1)) {
        assert_eq!(
            first_row(&run(&expr, new_null_array(&DataType::Null, 1)), &of),
            first_row(&of_null, &of),
            "{what}"
        );
    }
    true
}

#[test]
fn the_form_of_an_argument_changes_no_result() {
    let samples = samples();
    for (names, counts, _) in SCALARS
        .into_iter()
        .flatten()
        .filter(|(names, ..)| !["rand", "uuid", "pi", "e"].contains(&names[0]))
    {
        let mut tried = 0;
        for count in (*counts.start()).max(1)..=(*counts.end()).min((*counts.start()).max(1) + 1) {
            let choices = &samples[..if count > 2 { 3 } else { samples.len() }];
            for mut arguments in
                (0..count).map(|_| choices.iter().cloned()).multi_cartesian_product()
            {
                if names[0] == "if" {
                    arguments[0] = samples[4].clone();
                }
                tried += (0..count)
                    .filter(|varying| agrees_in_every_form(names[0], &arguments, *varying))
                    .count();
            }
        }
        assert!(tried > 0, "{} took none of the samples", names[0]);
    }
}

#[test]
fn every_function_has_its_usage() {
    let missing = names().into_iter().filter(|name| usage(name).is_err()).collect_vec();
    assert!(missing.is_empty(), "{missing:?}");
    assert_eq!(usage("pi").unwrap(), "pi() - The number π");
}
