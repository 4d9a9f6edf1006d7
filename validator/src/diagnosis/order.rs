//! The order that rows do have.

use std::fmt;

use arrow::array::ArrayRef;
use itertools::Itertools;
use skep_layout::order::OrderCheck;
use skep_layout::{Bucketing, Column, Direction, HiveType, SortColumn, TableSpec};
use skep_runtime::Resources;
use skep_table::{DataFile, TableReader};

use super::files::{Files, Sample};
use super::search::Term;
use crate::Result;

const MOST_SORT_COLUMNS: usize = 6;

/// One column of an order.
#[derive(Clone, PartialEq)]
pub(super) struct Step {
    term: Term,
    direction: Direction,
}

impl Step {
    pub fn to_declared(&self) -> SortColumn {
        SortColumn { name: self.term.column.name.clone(), direction: self.direction }
    }

    fn reversed(&self) -> Self {
        let direction = Direction::new(!self.direction.descends(), !self.direction.nulls_first());
        Self { direction, ..self.clone() }
    }

    fn with_nulls_moved(&self) -> Self {
        let direction = Direction::new(self.direction.descends(), !self.direction.nulls_first());
        Self { direction, ..self.clone() }
    }

    /// Numbers sorted as text, or text sorted as numbers.
    fn retyped(&self) -> Self {
        let taken_as = match &self.term.column.data_type {
            stored if stored.is_integer() => HiveType::String,
            stored if stored.is_text() => HiveType::BigInt,
            stored => stored.clone(),
        };
        Self { term: Term { taken_as, ..self.term.clone() }, ..self.clone() }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.to_declared())?;
        match self.term.is_retyped() {
            true if self.term.taken_as.is_text() => f.write_str(" as text"),
            true => f.write_str(" as numbers"),
            false => Ok(()),
        }
    }
}

/// A clause to follow the message on an unsorted file.
pub(crate) fn order(
    spec: &TableSpec,
    reader: &TableReader,
    bucketing: &Bucketing,
    file: &DataFile,
    resources: &Resources,
) -> Result<Option<String>> {
    let columns = spec.columns_named(bucketing.sort.iter().map(|sort| &sort.name))?;
    let step = |(column, sort): (&Column, &SortColumn)| Step {
        term: Term::stored(column),
        direction: sort.direction,
    };
    let declared = columns.iter().zip(&bucketing.sort).map(step).collect_vec();
    let orders = orders_near(&declared);
    let holding = holding(&Files::new(reader, vec![file.clone()], resources), file, &orders)?;
    Ok(orders.iter().zip(holding).find(|(_, holds)| *holds).map(|(order, _)| {
        let only = if order.len() < declared.len() { "only " } else { "" };
        format!("the file fits {only}the order ({})", order.iter().join(", "))
    }))
}

/// The likeliest mistakes first.
fn orders_near(declared: &[Step]) -> Vec<Vec<Step>> {
    let changes: [fn(&Step) -> Step; 4] = [
        Step::with_nulls_moved,
        Step::reversed,
        |step| step.reversed().with_nulls_moved(),
        Step::retyped,
    ];
    let mut orders = Vec::new();
    for change in changes {
        orders.push(declared.iter().map(change).collect_vec());
        for changed in (0..declared.len()).filter(|_| declared.len() > 1) {
            let mut order = declared.to_vec();
            order[changed] = change(&order[changed]);
            orders.push(order);
        }
    }
    orders.extend(declared.iter().cloned().permutations(declared.len()).take(24));
    orders.extend((1..declared.len()).rev().map(|length| declared[..length].to_vec()));
    orders.retain(|order| order != declared);
    orders
}

/// Which of the orders every row of the file is in.
pub(super) fn holding(files: &Files, file: &DataFile, orders: &[Vec<Step>]) -> Result<Vec<bool>> {
    let columns =
        orders.iter().flatten().map(|step| &step.term.column).unique().cloned().collect_vec();
    let mut checks = orders.iter().map(|order| Some(check_of(order))).collect_vec();
    files.read(file, &columns, |arrays| {
        for (order, slot) in orders.iter().zip(&mut checks) {
            let Some(check) = slot else { continue };
            match sort_keys(order, &columns, arrays) {
                Some(keys) => check.push(&keys)?,
                None => *slot = None,
            }
            slot.take_if(|check| check.descents() > 0);
        }
        Ok(checks.iter().any(Option::is_some))
    })?;
    Ok(checks.iter().map(Option::is_some).collect())
}

/// The longest order that the sample bears out, trying its columns from the first.
pub(super) fn order_of(sample: &Sample, least_steps: u64) -> Result<Vec<Step>> {
    let mut order: Vec<Step> = Vec::new();
    'longer: while order.len() < MOST_SORT_COLUMNS {
        let steps = sample
            .columns
            .iter()
            .map(|column| Step { term: Term::stored(column), direction: Direction::Ascending });
        let steps = steps.flat_map(|step| [step.clone(), step.reversed()]);
        let steps = steps.flat_map(|step| [step.clone(), step.with_nulls_moved()]);
        for step in steps {
            let with = |last| [&order[..], &[last]].concat();
            if descents(sample, &with(step.clone()))? == 0
                && descents(sample, &with(step.reversed()))? >= least_steps
            {
                order.push(step);
                continue 'longer;
            }
        }
        break;
    }
    Ok(order)
}

fn descents(sample: &Sample, order: &[Step]) -> Result<u64> {
    let keys = sort_keys(order, &sample.columns, sample.rows.columns()).unwrap_or_default();
    let mut descents = 0;
    for (rows, _) in &sample.files {
        let mut check = check_of(order);
        check.push(&keys.iter().map(|key| key.slice(rows.start, rows.len())).collect_vec())?;
        descents += check.descents();
    }
    Ok(descents)
}

fn check_of(order: &[Step]) -> OrderCheck {
    OrderCheck::new(order.iter().map(|step| step.direction))
}

fn sort_keys(order: &[Step], columns: &[Column], arrays: &[ArrayRef]) -> Option<Vec<ArrayRef>> {
    let key = |Step { term, .. }: &Step| {
        term.values(&arrays[columns.iter().position(|column| *column == term.column)?])
    };
    order.iter().map(key).collect()
}
