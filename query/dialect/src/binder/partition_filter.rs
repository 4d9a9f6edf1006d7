//! The `--where` of `check` and `repair`.

use arrow::array::{Array, AsArray};
use datafusion::logical_expr::{Expr, Operator};
use itertools::Itertools;
use skep_layout::{Column, HiveType, TimestampUnit, Value, partition};

use super::row_expression::{RowExpression, bind};
use crate::binder::scope::Scope;
use crate::functions::{Typed, compare};
use crate::{Error, Result};

/// A condition on partition columns: HiveQL, or the start of a path such as `dt=2024-01-01/hour=1`.
pub struct PartitionFilter {
    columns: Vec<Column>,
    test: RowExpression,
}

impl PartitionFilter {
    pub fn new(text: &str, columns: &[Column]) -> Result<Self> {
        let typed = columns
            .iter()
            .map(|column| (column.name.clone(), column.data_type.clone().into()))
            .collect_vec();
        let test = RowExpression::new(&typed, |scope| condition(text, scope).map(Typed::boolean))
            .map_err(|error| match error {
            Error::Invalid(cause) => {
                Error::Invalid(format!("in --where, which sees only partition columns: {cause}"))
            }
            other => other,
        })?;
        Ok(Self { columns: columns.to_vec(), test })
    }

    pub fn matches(&self, values: &[Value]) -> Result<bool> {
        let arrays = self.columns.iter().zip(values).map(|(column, value)| {
            Value::to_array([value], &column.data_type, TimestampUnit::Micros)
        });
        let answer = self.test.evaluate(&arrays.collect::<Result<Vec<_>, _>>()?, 1)?;
        Ok(answer.is_valid(0) && answer.as_boolean().value(0))
    }
}

fn condition(text: &str, scope: &Scope) -> Result<Expr> {
    // As HiveQL, `dt=2024-01-01` would be a subtraction that matches nothing.
    let is_path = !text.contains(['\'', '"', '<', '>', '!', '(', '`', ' ']) && !text.contains("==");
    let levels = text.trim_end_matches('/').split('/').map(partition::split_directory_name);
    let Some(levels) = levels.collect::<Option<Vec<_>>>().filter(|_| is_path) else {
        return bind(text, scope)?.condition("it");
    };
    levels.into_iter().try_fold(datafusion::logical_expr::lit(true), |all, (name, text)| {
        let (column, _) = scope.resolve(&[&name])?;
        let declared: HiveType = column.of.hive.clone();
        let value = partition::parse_value(&Column::new(&name, declared), &text)?;
        let value = Typed::literal(&value, column.of.clone())?;
        Ok(all.and(compare(Operator::IsNotDistinctFrom, column, value)?.expr))
    })
}
