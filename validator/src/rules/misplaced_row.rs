use arrow::array::ArrayRef;
use skep_layout::hash::bucket_ids;
use skep_layout::{Bucketing, Column, TableName};
use skep_metastore::{Fault, Verdict};

use crate::finding::MOST_EXAMPLES;
use crate::wording::{self, agreeing, counted, grouped, repair};
use crate::{Clause, Finding, Group, Result, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "misplaced-row",
    group: Group::Placement,
    severity: Severity::Error,
    meaning: "A file holds rows whose keys hash to another bucket than its name says. Every row is \
        hashed, by the declared type of its key. The finding says so when the files fit \
        another hash, count, key type or order of names. In an Iceberg or Delta table, every row is \
              held against all of its file's partition values. The count is of rows.",
    engines: "Both trust the names. Hive's bucket join silently loses the rows. Trino's lookups \
        silently miss them; it tests only a sample of the rows that it scans, and fails the \
        query if one of those is misplaced.",
    remedy: "If the files fit another layout, declare that one. Otherwise `skep repair` moves the \
        rows.",
};

/// Follows the bucket columns of one file, batch by batch.
pub(crate) struct Search<'a> {
    pub columns: Vec<Column>,
    bucketing: &'a Bucketing,
    bucket: u32,
    fault: Fault,
}

impl<'a> Search<'a> {
    pub fn new(bucketing: &'a Bucketing, columns: Vec<Column>, bucket: u32) -> Self {
        Self { columns, bucketing, bucket, fault: Fault::default() }
    }

    pub fn push(&mut self, arrays: &[ArrayRef], first_row: u64) -> Result<()> {
        let Bucketing { hash, count, .. } = *self.bucketing;
        let key: Vec<_> = self
            .columns
            .iter()
            .zip(arrays)
            .map(|(column, array)| (&column.data_type, array.as_ref()))
            .collect();
        let buckets = bucket_ids(hash, count, &key)?;
        if buckets.iter().fold(0, |differing, bucket| differing | (bucket ^ self.bucket)) == 0 {
            return Ok(());
        }
        for (row, bucket) in
            buckets.into_iter().enumerate().filter(|(_, bucket)| *bucket != self.bucket)
        {
            self.fault.count += 1;
            if self.fault.examples.len() < MOST_EXAMPLES {
                let (number, key) =
                    (first_row + row as u64 + 1, wording::key(&self.columns, arrays, row));
                self.fault
                    .examples
                    .push(format!("row {number}: {key} belongs in bucket {bucket} of {count}"));
            }
        }
        Ok(())
    }

    pub fn verdict(self, rows: u64) -> Verdict {
        let count = self.fault.count;
        let place = agreeing(count, "belongs in another bucket", "belong in other buckets");
        let message = format!("{} of {} {place}", grouped(count), counted(rows, "row"));
        if count == 0 {
            Verdict::Holds
        } else {
            Verdict::Broken(Fault { message, ..self.fault }.into())
        }
    }
}

pub(crate) fn finding(table: &TableName, fault: &Fault) -> Finding {
    let help = format!(
        "declare the layout that the files have, or move the rows with {}",
        repair(table, "")
    );
    Finding::new(&RULE, table, fault.count, &fault.message, help)
        .blaming(fault.message.contains("; the files fit ").then_some(Clause::BucketKey))
        .with_examples(fault.examples.clone())
}
