//! What makes two values equal, where DataFusion's rules differ from Hive's.
//!
//! Floats have one equality and one order: -0.0 is 0.0, and every NaN is the same value, greater
//! than all others. Arrow goes by their bits, so both sides of a comparison are made canonical.
//!
//! DataFusion has one NULL rule for all the keys of a join, and mixes those of neighbouring joins.
//! So `a <=> b` reaches it as an ordinary equality of two wrappers that are never NULL.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, Fields};
use arrow::row::{RowConverter, SortField};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, Operator, ScalarUDF, binary_expr, cast, col, lit,
};
use itertools::Itertools;
use skep_layout::float::{self, Zeros};

use crate::Result;
use crate::functions::{decimal, kernel};

const NULL_SAFE: &str = "null_safe";

/// `left <=> right`, in a form that can be a key of a join.
pub(crate) fn null_safe_equal(left: Expr, right: Expr, data_type: &DataType) -> Expr {
    if is_constant(&left) || is_constant(&right) {
        return binary_expr(left, Operator::IsNotDistinctFrom, right);
    }
    let fields = Fields::from([Arc::new(Field::new("value", data_type.clone(), true))]);
    let returns = DataType::Struct(fields.clone());
    let wrap = kernel::function(NULL_SAFE, vec![data_type.clone()], returns, move |arrays| {
        Ok(Arc::new(StructArray::try_new(fields.clone(), arrays.to_vec(), None)?) as ArrayRef)
    });
    wrap.call(vec![left]).eq(wrap.call(vec![right]))
}

/// The two sides of a `<=>`, if these are its wrappers.
pub fn null_safe_sides<'e>(left: &'e Expr, right: &'e Expr) -> Option<(&'e Expr, &'e Expr)> {
    argument_of(left, NULL_SAFE).zip(argument_of(right, NULL_SAFE))
}

/// Makes one value of several, which is equal to another where all of them are, and NULL if any is.
pub fn composite_key(types: Vec<DataType>) -> ScalarUDF {
    kernel::function("composite_key", types, DataType::Binary, |arrays| {
        let arrays: Vec<_> =
            arrays.iter().map(|it| float::canonical(it, Zeros::Equal)).try_collect()?;
        let fields = arrays.iter().map(|array| SortField::new(array.data_type().clone()));
        let keys =
            RowConverter::new(fields.collect())?.convert_columns(&arrays)?.try_into_binary()?;
        let nulls = arrays.iter().map(|array| array.logical_nulls());
        let nulls = nulls.fold(None, |all, more| NullBuffer::union(all.as_ref(), more.as_ref()));
        Ok(Arc::new(BinaryArray::try_new(keys.offsets().clone(), keys.values().clone(), nulls)?))
    })
}

/// `value` with its floats, at any depth, made canonical.
pub fn canonical(value: Expr, data_type: &DataType, zeros: Zeros) -> Result<Expr> {
    let name = if zeros == Zeros::Equal { "canonical" } else { "one_nan" };
    if !float::holds_floats(data_type) || argument_of(&value, name).is_some() {
        return Ok(value);
    }
    if let Some(constant) = value.as_literal() {
        let array = float::canonical(&constant.to_array()?, zeros)?;
        return Ok(lit(ScalarValue::try_from_array(&array, 0)?));
    }
    let run = move |arrays: &[ArrayRef]| Ok(float::canonical(&arrays[0], zeros)?);
    Ok(kernel::function(name, vec![data_type.clone()], data_type.clone(), run).call(vec![value]))
}

/// An expression as it is to be evaluated.
pub fn for_evaluation(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let settle = |mut part: Expr| {
        if let Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::Eq | Operator::NotEq),
            right,
        }) = &part
            && let Some((left, right)) = null_safe_sides(left, right)
        {
            let op = if *op == Operator::Eq {
                Operator::IsNotDistinctFrom
            } else {
                Operator::IsDistinctFrom
            };
            part = binary_expr(left.clone(), op, right.clone());
        }
        let part = decimal::unchecked(&part, schema).unwrap_or(part);
        with_canonical_sides(part, schema, |_| true)
    };
    Ok(expr.transform_up(settle)?.data)
}

/// For the optimizer, which compares constants by itself.
pub fn with_canonical_constants(expr: Expr) -> datafusion::error::Result<Transformed<Expr>> {
    let none = DFSchema::empty();
    expr.transform_up(|part| with_canonical_sides(part, &none, is_constant))
}

fn with_canonical_sides(
    expr: Expr,
    schema: &DFSchema,
    is_wanted: fn(&Expr) -> bool,
) -> datafusion::error::Result<Transformed<Expr>> {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    let compares = matches!(
        expr,
        Expr::InList(_)
            | Expr::BinaryExpr(BinaryExpr {
                op: Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom,
                ..
            })
    );
    if !compares {
        return Ok(Transformed::no(expr));
    }
    expr.map_children(|side| match is_wanted(&side).then(|| side.get_type(schema)).transpose()? {
        Some(data_type) if float::holds_floats(&data_type) => {
            let settled = canonical(side.clone(), &data_type, Zeros::Equal)?;
            let has_changed = settled != side;
            Ok(Transformed::new_transformed(settled, has_changed))
        }
        _ => Ok(Transformed::no(side)),
    })
}

fn is_constant(expr: &Expr) -> bool {
    let varies = |part: &Expr| {
        Ok(matches!(
            part,
            Expr::Column(_)
                | Expr::OuterReferenceColumn(..)
                | Expr::ScalarSubquery(_)
                | Expr::AggregateFunction(_)
                | Expr::WindowFunction(_)
        ))
    };
    expr.exists(varies).is_ok_and(|varies| !varies)
}

fn argument_of<'e>(expr: &'e Expr, function: &str) -> Option<&'e Expr> {
    match expr {
        Expr::ScalarFunction(call) if call.func.name() == function => call.args.first(),
        _ => None,
    }
}

/// A kernel that [`for_evaluation`] or [`canonical`] adds, made again from its name and what it takes.
pub fn kernel_for_evaluation(name: &str, takes: &[DataType]) -> Option<Arc<ScalarUDF>> {
    let fields: Fields =
        takes.iter().zip(["a", "b"]).map(|(of, name)| Field::new(name, of.clone(), true)).collect();
    let (schema, a, b) =
        (DFSchema::from_unqualified_fields(fields, Default::default()).ok()?, col("a"), col("b"));
    let made = match (name, takes) {
        ("canonical", [of]) => canonical(a, of, Zeros::Equal).ok()?,
        ("one_nan", [of]) => canonical(a, of, Zeros::Apart).ok()?,
        ("widen", &[DataType::Decimal128(precision, scale)]) => {
            decimal::unchecked(&cast(a, DataType::Decimal256(precision, scale)), &schema)?
        }
        ("+", _) => decimal::unchecked(&(a + b), &schema)?,
        ("-", _) => decimal::unchecked(&(a - b), &schema)?,
        ("*", _) => decimal::unchecked(&(a * b), &schema)?,
        _ => return None,
    };
    if let Expr::ScalarFunction(call) = made { Some(call.func) } else { None }
}
