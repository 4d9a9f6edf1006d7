//! Holds what a manifest list says of a manifest against that manifest's entries.

use skep_layout::Value;
use skep_layout::transform::{Subtype, Transform};

use super::manifest::{DELETED, Entry};
use super::values;
use crate::PartitionField;
use crate::cell::Cell;

/// By the number that an entry has for each.
const STATUSES: [&str; 3] = ["existing", "added", "deleted"];

#[derive(Default)]
pub(super) struct Summaries {
    bytes: Option<i64>,
    files: [Option<i64>; 3],
    rows: [Option<i64>; 3],
    partitions: Vec<FieldSummary>,
}

struct FieldSummary {
    has_null: Option<bool>,
    has_nan: Option<bool>,
    bounds: [Option<Vec<u8>>; 2],
}

impl Summaries {
    pub fn of(record: Cell) -> Self {
        let field = |summary: Cell| FieldSummary {
            has_null: summary.flag("contains_null"),
            has_nan: summary.flag("contains_nan"),
            bounds: ["lower_bound", "upper_bound"]
                .map(|name| Some(summary.field(name)?.bytes()?.to_vec())),
        };
        Self {
            bytes: record.number("manifest_length"),
            files: STATUSES.map(|status| {
                record
                    .number(&format!("{status}_files_count"))
                    .or(record.number(&format!("{status}_data_files_count")))
            }),
            rows: STATUSES.map(|status| record.number(&format!("{status}_rows_count"))),
            partitions: record
                .field("partitions")
                .into_iter()
                .flat_map(Cell::items)
                .map(field)
                .collect(),
        }
    }

    /// Avro that is cut between two blocks reads without an error.
    pub fn show_a_cut(&self, bytes: usize, entries: &[Entry]) -> bool {
        let counted =
            self.files.iter().flatten().fold(0_i64, |sum, count| sum.saturating_add(*count));
        self.bytes.is_some_and(|stated| stated > bytes as i64) && counted > entries.len() as i64
    }

    /// One line for each false claim.
    pub fn refuted(
        &self,
        bytes: usize,
        entries: &[Entry],
        fields: &[Option<PartitionField>],
    ) -> Vec<String> {
        let mut counts = vec![("bytes".to_owned(), self.bytes, bytes as i64)];
        for (status, name) in STATUSES.iter().enumerate() {
            let own = entries.iter().filter(|entry| entry.status == status);
            counts.push((format!("{name} files"), self.files[status], own.clone().count() as i64));
            counts.push((
                format!("{name} rows"),
                self.rows[status],
                own.fold(0, |sum, entry| entry.rows.saturating_add(sum)),
            ));
        }
        let wrong = counts.into_iter().filter_map(|(what, stated, found)| {
            Some(format!(
                "it counts {} {what}, but there are {found}",
                stated.filter(|stated| *stated != found)?
            ))
        });
        let mut refuted: Vec<_> = wrong.collect();
        for (position, (summary, field)) in self.partitions.iter().zip(fields).enumerate() {
            if let Some(field) =
                field.as_ref().filter(|field| field.term.transform != Transform::Void)
            {
                let live = entries.iter().filter(|entry| entry.status != DELETED);
                refuted
                    .extend(summary.refuted(field, live.map(|entry| &entry.partition[position])));
            }
        }
        refuted
    }
}

impl FieldSummary {
    fn refuted<'a>(
        &self,
        PartitionField { name, term }: &PartitionField,
        all: impl Iterator<Item = &'a Value> + Clone,
    ) -> Vec<String> {
        let mut refuted = Vec::new();
        for (stated, what, is_one) in [
            (self.has_null, "NULL", Value::is_null as fn(&Value) -> bool),
            (self.has_nan, "NaN", Value::is_nan),
        ] {
            refuted.extend(
                (stated == Some(false) && all.clone().any(is_one))
                    .then(|| format!("it says that `{name}` is never {what}, but it is")),
            );
        }
        let subtype =
            if term.transform == Transform::Identity { term.subtype } else { Subtype::Plain };
        let ordered =
            all.filter(|value| !value.is_null() && !value.is_nan() && subtype != Subtype::Uuid);
        let ends = [("lower", ordered.clone().min()), ("upper", ordered.max())];
        for ((end, found), bytes) in ends.into_iter().zip(&self.bounds) {
            let stated = bytes
                .as_ref()
                .and_then(|bytes| values::of_bytes(bytes, &term.result_type(), subtype));
            let Some((found, stated)) = found.zip(stated.filter(|stated| !stated.is_nan())) else {
                continue;
            };
            if if end == "lower" { *found < stated } else { *found > stated } {
                refuted.push(format!(
                    "its {end} bound of `{name}` is {}, but a file has {}",
                    term.transform.show(&stated),
                    term.transform.show(found)
                ));
            }
        }
        refuted
    }
}
