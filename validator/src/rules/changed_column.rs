use skep_layout::read_options::BY_POSITION;
use skep_layout::{Format, HiveType, ReadOptions};
use skep_metastore::Table;

use crate::{Clause, Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "changed-column",
    group: Group::Ddl,
    severity: Severity::Error,
    meaning: "Since the revision of `--against`, a column has a type that does not hold all values of \
        its old one, or has another position in a format whose files are matched by position: \
        text, CSV, ORC, and Parquet with `parquet.column.index.access`. A new last column is no \
        fault. There is one finding for each column.",
    engines: "Hive silently reads NULL, or a cut value, where a stored one does not fit. Hive 2 and \
        Trino match ORC and text columns by position, and silently read a neighbour's values.",
    remedy: "Keep the type or widen it, and add columns at the end.",
};

pub(crate) fn find(old: &Table, new: &Table) -> Vec<Finding> {
    let is_positional = matches!(new.spec.format, Format::Text(_) | Format::Csv(_) | Format::Orc)
        || ReadOptions::of(&new.spec).is_ok_and(|options| options.is_on(BY_POSITION));
    let mut findings = Vec::new();
    for (position, was) in old.spec.all_columns().enumerate() {
        let is_placed = is_positional && position < old.spec.columns.len();
        let renamed = new
            .spec
            .columns
            .get(position)
            .filter(|is| is_placed && old.spec.column(&is.name).is_err());
        let Some(is) = new.spec.column(&was.name).ok().or(renamed) else { continue };
        let moved = new
            .spec
            .columns
            .iter()
            .position(|column| column.name == is.name)
            .filter(|now| is_placed && *now != position);
        let message = match moved {
            Some(now) => format!(
                "`{}` moved from position {} to {}, but {} files are matched by position",
                is.name,
                position + 1,
                now + 1,
                new.spec.format
            ),
            None if holds(&is.data_type, &was.data_type, is_positional) => continue,
            None => format!(
                "`{}` changed from {} to {}, which does not hold every stored value",
                is.name, was.data_type, is.data_type
            ),
        };
        let help = "keep each column's place, keep or widen its type, and add new ones at the end";
        findings.push(
            Finding::new(&RULE, &new.name, 1, message, help)
                .blaming(Clause::Column(is.name.clone())),
        );
    }
    findings
}

/// A struct may gain fields, as a table may gain columns.
fn holds(new: &HiveType, old: &HiveType, is_positional: bool) -> bool {
    match (new, old) {
        (HiveType::Array(new), HiveType::Array(old)) => holds(new, old, is_positional),
        (HiveType::Map(key, value), HiveType::Map(old_key, old_value)) => {
            holds(key, old_key, is_positional) && holds(value, old_value, is_positional)
        }
        (HiveType::Struct(new), HiveType::Struct(old)) => {
            old.iter().enumerate().all(|(position, (name, was))| {
                let found = new.iter().position(|(own, _)| own == name);
                found.is_none_or(|now| {
                    (now == position || !is_positional) && holds(&new[now].1, was, is_positional)
                })
            })
        }
        _ => old == new || old.widens_to(new),
    }
}
