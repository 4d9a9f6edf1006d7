use skep_layout::suggest;
use skep_metastore::Snapshot;
use skep_table::TableReader;

use crate::{Clause, Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "missing-column",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "No file has a column that the table declares, so it is NULL in every row. In a key, or in \
              `CLUSTERED BY` or `SORTED BY`, that is an error, and the key is not proven. Otherwise it is \
              a warning, as the column may be new. A column that only some files lack is no fault. There \
              is one finding for each column.",
    engines: "Both silently read NULL.",
    remedy: "Correct the name. `skep inspect` prints the columns that the files have.",
};

/// Goes by the proofs, and opens the files that have none until each column has turned up.
pub(crate) fn find(snapshot: &Snapshot, reader: &TableReader, names: &[String]) -> Vec<Finding> {
    // A log gives the columns itself.
    if snapshot.lake.is_some() {
        return Vec::new();
    }
    let spec = &snapshot.table.spec;
    let mut missing: Vec<_> = spec
        .columns
        .iter()
        .map(|column| &column.name)
        .filter(|name| names.contains(name))
        .collect();
    let (mut undeclared, mut has_rows) = (Vec::new(), false);
    let files = snapshot
        .partitions
        .iter()
        .flat_map(|partition| partition.files.iter().map(move |file| (partition, file)));
    for (partition, file) in files.filter(|(_, file)| file.stamp.size > 0 && file.rows() != Some(0))
    {
        let opened = || {
            let opened = reader.open(&reader.file(partition, file)).ok()?;
            Some((opened.absent_columns().ok()??, opened.undeclared_columns()))
        };
        // skep wrote by this table's own names.
        if missing.is_empty() || file.known_xxh3().is_some() {
            return Vec::new();
        }
        let surveyed =
            file.survey(spec).map(|survey| (survey.absent.clone(), survey.undeclared.clone()));
        let is_unreadable = file.proof.as_ref().is_some_and(|proof| proof.faults.is_some());
        let Some((absent, others)) =
            surveyed.or_else(|| if is_unreadable { None } else { opened() })
        else {
            continue;
        };
        missing.retain(|name| absent.contains(name));
        (undeclared, has_rows) = (others, true);
    }
    let finding = |name: &String| {
        let is_key = spec.constraints.iter().any(|key| key.columns.contains(name))
            || spec.bucketing.as_ref().is_some_and(|bucketing| bucketing.involves(name));
        let help = match suggest::nearest(name, &undeclared) {
            Some(near) => format!("the files have `{near}`; if that is the column, declare it so"),
            None => "unless the column is new, correct its name; `skep inspect DIR` prints those of the files".into(),
        };
        let message = format!("no file has the column `{name}`, so it is NULL in every row");
        let severity = if is_key { Severity::Error } else { Severity::Warning };
        Finding {
            severity,
            ..Finding::new(&RULE, &snapshot.table.name, 1, message, help)
                .blaming(Clause::Column(name.clone()))
        }
    };
    missing.into_iter().filter(|_| has_rows).map(finding).collect()
}
