//! `TABLESAMPLE`, as a filter on a table's rows.

use datafusion::logical_expr::{Operator, lit};
use itertools::Itertools;
use skep_hiveql::{ast, marker};
use skep_layout::{BucketHash, HiveType, TableSpec};

use super::from::filtered;
use super::scope::{Rows, Scope, Visibility};
use super::{Binder, unsupported};
use crate::functions::{Arithmetic, Typed, arithmetic, compare};
use crate::sample::in_bucket;
use crate::{ROW_NUMBER_COLUMN, Result, refuse};

/// A percentage counts in millionths.
const WHOLE: i64 = 100_000_000;

impl Binder<'_> {
    /// `TABLESAMPLE (BUCKET x OUT OF y [ON keys])`
    pub(super) fn sample_buckets(
        &mut self,
        rows: Rows,
        spec: Option<&TableSpec>,
        arguments: &[&ast::Expr],
    ) -> Result<Rows> {
        let scope = Scope::new(&rows.columns, None);
        let mut keys = self.expressions(arguments.iter().copied(), &scope)?;
        let numbers =
            keys.drain(..2).filter_map(|number| number.constant_integer()).collect_tuple();
        let Some((bucket, count)) = numbers else { return unsupported("TABLESAMPLE") };
        let bucketing = spec.and_then(|spec| spec.bucketing.as_ref());
        if keys.is_empty() {
            let Some(bucketing) = bucketing else {
                refuse!(
                    "this table has no buckets, so TABLESAMPLE needs ON and a column, or ON rand()"
                );
            };
            keys = bucketing
                .columns
                .iter()
                .map(|name| Ok(scope.resolve(&[name])?.0))
                .collect::<Result<_>>()?;
        }
        let hash = bucketing.map_or(BucketHash::HiveV1, |bucketing| bucketing.hash);
        let keys = keys.into_iter().map(|key| (key.expr, key.of.hive)).collect();
        let is_sampled = in_bucket(hash, bucket as u32 - 1, count as u32, keys);
        Ok(Rows { plan: filtered(rows.plan, is_sampled), ..rows })
    }

    /// `n ROWS` takes the first rows of each file, as Hive does of each split. `n PERCENT` takes
    /// rows at even distances, starting with each file's first, and so gives at least that share.
    pub(super) fn sample_rows(
        &mut self,
        rows: Rows,
        kind: &str,
        amount: &ast::Expr,
    ) -> Result<Rows> {
        let numbers = rows.columns.iter().find(|column| {
            column.name == ROW_NUMBER_COLUMN && column.visibility == Visibility::Virtual
        });
        let Some(number) = numbers.map(|column| column.value()) else {
            refuse!(
                "only a table can be sampled by rows or percent; use LIMIT, or WHERE rand() < 0.1"
            );
        };
        let amount = self.expression(amount, &Scope::default())?;
        let is_sampled = if kind == marker::SAMPLE_ROWS {
            compare(Operator::LtEq, number, amount)?.expr
        } else {
            let share = arithmetic(Arithmetic::Multiply, amount, Typed::int(1_000_000))?
                .cast(HiveType::BigInt)?
                .expr;
            ((number.expr - lit(1_i64)) * share.clone() % lit(WHOLE)).lt(share)
        };
        Ok(Rows { plan: filtered(rows.plan, is_sampled), ..rows })
    }
}
