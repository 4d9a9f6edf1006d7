//! Each row against its file's partition values.

use arrow::array::{ArrayRef, RecordBatch, Scalar};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;
use itertools::Itertools;
use skep_lakehouse::{Claims, PartitionField, Term};
use skep_layout::hash::{bucket_ids, hash_rows};
use skep_layout::transform::{Subtype, Transform, as_hashed};
use skep_layout::{BucketHash, Column, TimestampUnit, Value, float, gcd};
use skep_metastore::{Fault, Verdict};
use skep_storage::format::{FileReader, Scan};

use crate::Result;
use crate::finding::MOST_EXAMPLES;
use crate::wording::{self, agreeing, counted, grouped};

/// With fewer rows, some other count or column would fit by chance.
const LEAST_TELLING_ROWS: u64 = 8;

pub(super) struct Search<'a> {
    claims: &'a Claims,
    fault: Fault,
    /// For each field, a value that rows have in place of the claimed one.
    found: Vec<Option<Value>>,
}

/// The rows that do not have all of the file's partition values.
pub(crate) fn misplaced(claims: &Claims, batch: &RecordBatch) -> Result<BooleanBuffer> {
    let fields =
        claims.partition.iter().filter(|(field, _)| field.term.transform != Transform::Void);
    fields
        .map(|(field, value)| differing(&field.term, value, batch))
        .fold_ok(BooleanBuffer::new_unset(batch.num_rows()), |all, own| &all | &own)
}

fn differing(term: &Term, value: &Value, batch: &RecordBatch) -> Result<BooleanBuffer> {
    let Ok(claimed) = Value::to_array([value], &term.result_type(), TimestampUnit::Exact) else {
        return Ok(BooleanBuffer::new_set(batch.num_rows()));
    };
    let canonical = |array: &ArrayRef| float::canonical(array, float::Zeros::Equal);
    Ok(distinct(&canonical(&term.evaluate(batch)?)?, &Scalar::new(canonical(&claimed)?))?
        .into_parts()
        .0)
}

impl<'a> Search<'a> {
    pub fn new(claims: &'a Claims) -> Self {
        Self { claims, fault: Fault::default(), found: vec![None; claims.partition.len()] }
    }

    pub fn push(&mut self, batch: &RecordBatch, first_row: u64) -> Result<()> {
        let rows = misplaced(self.claims, batch)?;
        self.fault.count += rows.count_set_bits() as u64;
        for row in rows.set_indices().take(MOST_EXAMPLES - self.fault.examples.len()) {
            let (one, mut wrongs) = (batch.slice(row, 1), Vec::new());
            for ((PartitionField { name, term }, claimed), found) in
                self.claims.partition.iter().zip(&mut self.found)
            {
                if term.transform != Transform::Void && differing(term, claimed, &one)?.value(0) {
                    let own = found.insert(Value::from_array(
                        &term.evaluate(&one)?,
                        0,
                        &term.result_type(),
                    )?);
                    let source = wording::key(
                        &[Column::new(&term.path.join("."), term.data_type.clone())],
                        &[term.source(&one)?],
                        0,
                    );
                    wrongs.push(format!(
                        "{source} belongs in {name}={}, not {}",
                        term.transform.show(own),
                        term.transform.show(claimed)
                    ));
                }
            }
            self.fault.examples.push(format!(
                "row {}: {}",
                first_row + row as u64 + 1,
                wrongs.join("; ")
            ));
        }
        Ok(())
    }

    pub fn verdict(self, rows: u64, file: &FileReader, columns: &[Column]) -> Result<Verdict> {
        let count = self.fault.count;
        if count == 0 {
            return Ok(Verdict::Holds);
        }
        let mut message = format!(
            "{} of {} {}",
            grouped(count),
            counted(rows, "row"),
            agreeing(count, "belongs in another partition", "belong in other partitions")
        );
        for ((field, claimed), found) in self.claims.partition.iter().zip(&self.found) {
            let fit = found
                .as_ref()
                .map(|found| fit(field, claimed, found, rows, file, columns))
                .transpose()?;
            message.extend(fit.flatten().map(|fit| format!("; the file fits {fit}")));
        }
        Ok(Verdict::Broken(Fault { message, ..self.fault }.into()))
    }
}

/// What all rows of the file do have: another value, or this one of another column, hash or count.
fn fit(
    PartitionField { name, term }: &PartitionField,
    claimed: &Value,
    found: &Value,
    rows: u64,
    file: &FileReader,
    columns: &[Column],
) -> Result<Option<String>> {
    let is_alike = |column: &&Column| {
        column.data_type == term.data_type
            || (matches!(term.transform, Transform::Bucket(_)) && !column.data_type.is_nested())
    };
    let other = |column: &Column| Term {
        path: vec![column.name.clone()],
        data_type: column.data_type.clone(),
        subtype: Subtype::Plain,
        transform: term.transform,
    };
    let mut others = columns.iter().filter(is_alike).map(other).collect_vec();
    let (mut is_elsewhere, mut hashes, mut common) = (true, BucketHash::ALL.to_vec(), 0);
    let bucket = match (term.transform, claimed) {
        (Transform::Bucket(count), Value::Integer(bucket)) => {
            u32::try_from(*bucket).ok().map(|bucket| (count, bucket))
        }
        _ => None,
    };
    let names = others.iter().chain([term]).map(|term| term.path[0].clone()).unique().collect_vec();
    for batch in file.scan(&Scan::new(names, TimestampUnit::Exact))? {
        let batch = batch?;
        let all_have = |term: &Term, value: &Value| {
            differing(term, value, &batch).is_ok_and(|rows| rows.count_set_bits() == 0)
        };
        is_elsewhere &= all_have(term, found);
        others.retain(|other| all_have(other, claimed));
        if let Some((count, bucket)) = bucket {
            let (data_type, values) =
                as_hashed(&term.source(&batch)?, &term.data_type, term.subtype);
            let key = [(&data_type, values.as_ref())];
            hashes.retain(|hash| {
                bucket_ids(*hash, count, &key).is_ok_and(|ids| ids.iter().all(|id| *id == bucket))
            });
            // Every count that puts these rows in this bucket divides it.
            common =
                hash_rows(BucketHash::Iceberg, &key)?.into_iter().fold(common, |common, hash| {
                    gcd(common, ((hash & i32::MAX) as u32).abs_diff(bucket))
                });
        }
    }
    Ok(match (bucket, others.first(), hashes.first()) {
        _ if is_elsewhere => Some(format!("{name}={}", term.transform.show(found))),
        _ if rows < LEAST_TELLING_ROWS => None,
        (_, Some(other), _) => Some(other.to_string()),
        (Some(_), _, Some(hash)) => Some(hash.to_string()),
        (Some((_, bucket)), ..) if common > bucket.max(1) => {
            Some(Term { transform: Transform::Bucket(common), ..term.clone() }.to_string())
        }
        _ => None,
    })
}
