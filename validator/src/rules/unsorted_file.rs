use arrow::array::ArrayRef;
use itertools::Itertools;
use skep_layout::order::{Descent, OrderCheck};
use skep_layout::{Column, SortColumn, TableName, render};
use skep_metastore::{Fault, Verdict};

use crate::wording::{self, agreeing, counted, grouped, repair};
use crate::{Clause, Finding, Group, Result, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "unsorted-file",
    group: Group::Order,
    severity: Severity::Error,
    meaning: "A file's rows are not in the order of `SORTED BY`, within or across its row groups. \
        Ascending puts NULLs first and descending puts them last. The finding says so when \
        the file fits the other direction or NULL order. In an Iceberg table the order \
              is the one that the file's `sort_order_id` names. The count is of rows that sort \
        before the row above them.",
    engines: "Hive's sort-merge bucket join silently loses rows: on unsorted files it gave 4 of \
        60. Trino ignores the order by default; with \
        `hive.propagate_table_scan_sorting_properties`, `ORDER BY … LIMIT` is silently \
        wrong.",
    remedy: "Declare the order that the files have, or sort them with `skep repair`.",
};

/// Follows the sort columns of one file, batch by batch.
pub(crate) struct Search<'a> {
    pub columns: Vec<Column>,
    sort: &'a [SortColumn],
    check: OrderCheck,
}

impl<'a> Search<'a> {
    pub fn new(sort: &'a [SortColumn], columns: Vec<Column>) -> Self {
        Self { columns, sort, check: OrderCheck::new(sort.iter().map(|sort| sort.direction)) }
    }

    pub fn push(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        Ok(self.check.push(arrays)?)
    }

    pub fn verdict(self, rows: u64) -> Verdict {
        let Some(Descent { row, previous, current }) = self.check.first_descent() else {
            return Verdict::Holds;
        };
        let (count, order) = (self.check.descents(), self.sort.iter().join(", "));
        let verb = agreeing(count, "breaks", "break");
        let mut message =
            format!("{} of {} {verb} the order ({order})", grouped(count), counted(rows, "row"));
        if previous.iter().zip(current).any(is_nan_and_number) {
            message += "; Hive sorts NaN above every number, where Trino writes it below them";
        }
        let [previous, current] =
            [previous, current].map(|key| wording::key(&self.columns, key, 0));
        let examples = vec![format!("row {}: {current} comes after {previous}", row + 1)];
        Verdict::Broken(Fault { count, message, examples, ..Fault::default() }.into())
    }
}

fn is_nan_and_number((a, b): (&ArrayRef, &ArrayRef)) -> bool {
    let is_nan = |value: &ArrayRef| render::cell(value, 0).map(|text| text == "NaN");
    a.data_type().is_floating() && is_nan(a).zip(is_nan(b)).is_some_and(|(a, b)| a != b)
}

pub(crate) fn finding(table: &TableName, fault: &Fault) -> Finding {
    let help =
        format!("declare the order that the files have, or sort them with {}", repair(table, ""));
    Finding::new(&RULE, table, fault.count, &fault.message, help)
        .blaming(fault.message.contains("; the file fits ").then_some(Clause::Order))
        .with_examples(fault.examples.clone())
}
