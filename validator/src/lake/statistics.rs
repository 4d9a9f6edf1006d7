//! A log's counts and bounds against the rows of one file.

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, Scalar};
use arrow::compute::filter;
use arrow::compute::kernels::cmp::{gt, lt};
use skep_lakehouse::{Claims, ColumnClaims};
use skep_layout::{Column, TimestampUnit, Value, float};

use crate::Result;

pub(super) struct Search<'a> {
    claims: &'a Claims,
    columns: Vec<Seen<'a>>,
}

struct Seen<'a> {
    column: &'a Column,
    claims: Option<&'a ColumnClaims>,
    nulls: u64,
    nans: u64,
    /// A value below the lower bound, and one above the upper.
    beyond: [Option<Value>; 2],
}

impl<'a> Search<'a> {
    pub fn new(claims: &'a Claims, columns: &'a [Column]) -> Self {
        let stated: std::collections::HashMap<_, _> =
            claims.columns.iter().map(|own| (&own.column, own)).collect();
        let seen = |column: &'a Column| Seen {
            column,
            claims: stated.get(&column.name).copied(),
            nulls: 0,
            nans: 0,
            beyond: [None, None],
        };
        Self { claims, columns: columns.iter().map(seen).collect() }
    }

    /// The batch starts with the table's columns.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.columns.iter_mut().zip(batch.columns()).try_for_each(|(seen, array)| seen.push(array))
    }

    pub fn without_nulls(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().filter(|seen| seen.nulls == 0).map(|seen| &seen.column.name)
    }

    /// One line for each false claim.
    pub fn refuted(&self, rows: u64, bytes: u64) -> Vec<String> {
        let miscount = |what: &str, stated: Option<i64>, found: u64| {
            Some(format!(
                "the log counts {} {what}, but there are {found}",
                stated.filter(|stated| *stated != found as i64)?
            ))
        };
        let mut refuted = vec![
            miscount("rows", self.claims.rows, rows),
            miscount("bytes", Some(self.claims.bytes), bytes),
        ];
        for (seen, claims) in self.columns.iter().filter_map(|seen| Some((seen, seen.claims?))) {
            let name = &claims.column;
            let counts = [
                ("values", claims.values, rows),
                ("NULLs", claims.nulls, seen.nulls),
                ("NaNs", claims.nans, seen.nans),
            ];
            refuted.extend(counts.map(|(what, stated, found)| {
                miscount(&format!("{what} of `{name}`"), stated, found)
            }));
            for ((end, stated), found) in
                [("lower", &claims.lower), ("upper", &claims.upper)].into_iter().zip(&seen.beyond)
            {
                refuted.push(stated.as_ref().zip(found.as_ref()).map(|(stated, found)| {
                    format!("the {end} bound of `{name}` is {stated}, but a row has {found}")
                }));
            }
        }
        refuted.into_iter().flatten().collect()
    }
}

impl Seen<'_> {
    fn push(&mut self, array: &ArrayRef) -> Result<()> {
        self.nulls += array.logical_null_count() as u64;
        let Some(claims) = self.claims else { return Ok(()) };
        let (data_type, mut values) = (&self.column.data_type, array.clone());
        let scalar = |value: &Value| {
            let array = Value::to_array([value], data_type, TimestampUnit::Exact).ok()?;
            float::canonical(&array, float::Zeros::Equal).ok().map(Scalar::new)
        };
        // Bounds leave NaN out, and writers disagree on the two zeros.
        if let Some(nan) =
            Value::parse(data_type, "NaN").ok().filter(Value::is_nan).and_then(|nan| scalar(&nan))
        {
            values = float::canonical(array, float::Zeros::Equal)?;
            let numbers: BooleanArray = lt(&values, &nan)?;
            self.nans += numbers.false_count() as u64;
            values = filter(&values, &numbers)?;
        }
        for ((bound, is_beyond), found) in
            [&claims.lower, &claims.upper].into_iter().zip([lt, gt]).zip(&mut self.beyond)
        {
            let Some(bound) =
                bound.as_ref().filter(|bound| found.is_none() && !bound.is_nan()).and_then(scalar)
            else {
                continue;
            };
            let beyond = is_beyond(&values, &bound)?;
            if beyond.true_count() > 0 {
                *found = Some(Value::from_array(&filter(&values, &beyond)?, 0, data_type)?);
            }
        }
        Ok(())
    }
}
