//! The `--where` of `check` and `repair`.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::common::DFSchema;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan, Operator};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use skep_hiveql::Name;
use skep_layout::{Column, HiveType, TimestampUnit, Value, arrow_schema, partition};

use super::Binder;
use crate::binder::grouping::per_row;
use crate::binder::scope::{Rows, Scope};
use crate::functions::{Typed, compare};
use crate::{Catalog, Error, Relation, Result, refuse};

const UNIT: TimestampUnit = TimestampUnit::Micros;

/// A condition on partition columns: HiveQL, or the start of a path such as `dt=2024-01-01/hour=1`.
pub struct PartitionFilter {
    columns: Vec<Column>,
    test: Arc<dyn PhysicalExpr>,
}

impl PartitionFilter {
    pub fn new(text: &str, columns: &[Column]) -> Result<Self> {
        let schema = Arc::new(DFSchema::try_from(arrow_schema(columns, UNIT))?);
        let plan = LogicalPlan::EmptyRelation(EmptyRelation {
            produce_one_row: false,
            schema: schema.clone(),
        });
        let rows = Rows::new(
            plan,
            columns.iter().map(|column| (column.name.clone(), column.data_type.clone().into())),
        );
        let condition =
            condition(text, &Scope::new(&rows.columns, None)).map_err(|error| match error {
                Error::Invalid(cause) => Error::Invalid(format!(
                    "in --where, which sees only partition columns: {cause}"
                )),
                other => other,
            })?;
        let test =
            create_physical_expr(&condition, &schema, &ExecutionProps::new(), &Default::default())?;
        Ok(Self { columns: columns.to_vec(), test })
    }

    pub fn matches(&self, values: &[Value]) -> Result<bool> {
        let arrays = self
            .columns
            .iter()
            .zip(values)
            .map(|(column, value)| Value::to_array([value], &column.data_type, UNIT));
        let (schema, one_row) =
            (arrow_schema(&self.columns, UNIT), RecordBatchOptions::new().with_row_count(Some(1)));
        let row =
            RecordBatch::try_new_with_options(schema, arrays.collect::<Result<_, _>>()?, &one_row)?;
        let answer = self.test.evaluate(&row)?.into_array(1)?;
        Ok(answer.is_valid(0) && answer.as_boolean().value(0))
    }
}

fn condition(text: &str, scope: &Scope) -> Result<Expr> {
    // As HiveQL, `dt=2024-01-01` would be a subtraction that matches nothing.
    let is_path = !text.contains(['\'', '"', '<', '>', '!', '(', '`', ' ']) && !text.contains("==");
    let levels = text.trim_end_matches('/').split('/').map(partition::split_directory_name);
    let Some(levels) = levels.collect::<Option<Vec<_>>>().filter(|_| is_path) else {
        let condition =
            Binder::new(&NoTables).expression(&skep_hiveql::parse_expression(text)?, scope)?;
        return per_row(condition, "it")?.condition("it");
    };
    levels.into_iter().try_fold(datafusion::logical_expr::lit(true), |all, (name, text)| {
        let (column, _) = scope.resolve(&[&name])?;
        let declared: HiveType = column.of.hive.clone();
        let value = partition::parse_value(&Column::new(&name, declared), &text)?;
        let value = Typed::literal(&value, column.of.clone())?;
        Ok(all.and(compare(Operator::IsNotDistinctFrom, column, value)?.expr))
    })
}

struct NoTables;

impl Catalog for NoTables {
    fn database(&self) -> &str {
        skep_layout::DEFAULT_DATABASE
    }

    fn relation(&self, name: &Name) -> Result<Relation> {
        refuse!("it cannot read the table {name}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_is_hiveql_or_a_path() {
        let columns = [Column::new("dt", HiveType::String), Column::new("hour", HiveType::Int)];
        let values = [Value::String("2024-03-25".into()), Value::Integer(1)];
        for (text, expected) in [
            ("dt=2024-03-25/hour=01", true),
            ("dt=2024-03-24", false),
            ("dt >= date_sub('2024-03-26', 1) AND hour IN ('1', 2)", true),
            ("concat(dt, hour) LIKE '%-251'", true),
            ("hour = NULL", false),
        ] {
            assert_eq!(
                PartitionFilter::new(text, &columns).unwrap().matches(&values).unwrap(),
                expected,
                "{text}"
            );
        }
        let error = PartitionFilter::new("huor = 1", &columns).err().unwrap();
        assert!(error.to_string().ends_with("did you mean `hour`?"), "{error}");
    }
}
