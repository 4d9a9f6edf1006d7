use itertools::Itertools;
use skep_layout::{Bucketing, Column, Constraint, ConstraintKind, DEFAULT_DATABASE};
use skep_metastore::Table;

use crate::{Clause, Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "unpairable-tables",
    group: Group::Ddl,
    severity: Severity::Warning,
    meaning: "A foreign key links two tables, one of which is bucketed by it, but a join on it cannot \
        go bucket by bucket: the other is not, or their key types, key order or hashes differ, \
        or neither bucket count divides the other. A table that is bucketed for another of its \
        foreign keys is no fault. There is one finding for each key.",
    engines: "Both shuffle the tables, or copy the smaller one to every task.",
    remedy: "Bucket both tables by the key, with one type and one hash, and with counts of which one \
        divides the other.",
};

pub(crate) fn find(child: &Table, key: &Constraint, all: &[Table]) -> Option<Finding> {
    let ConstraintKind::ForeignKey { parent, parent_columns } = &key.kind else { return None };
    let parent = all.iter().find(|table| table.name == *parent && table.name != child.name)?;
    let is_for = |other: &Constraint| {
        matches!(other.kind, ConstraintKind::ForeignKey { .. })
            && bucketed_by(child, &other.columns).is_some()
    };
    let (own, theirs) = (
        child.spec.columns_named(&key.columns).ok()?,
        parent.spec.columns_named(parent_columns).ok()?,
    );
    let pairs = own.into_iter().zip(theirs);
    let obstacles = match is_for(key) {
        true => obstacles([child, parent], &pairs.map(|(own, theirs)| [own, theirs]).collect_vec()),
        false if child.spec.constraints.iter().any(is_for) => return None,
        false => {
            obstacles([parent, child], &pairs.map(|(own, theirs)| [theirs, own]).collect_vec())
        }
    };
    let message =
        format!("a join to {} cannot pair their buckets: {}", parent.name, obstacles.join("; "));
    let help = "bucket both by the key, with one type and hash, and with counts of which one divides the other";
    let finding = Finding::new(&RULE, &child.name, 1, message, help).of_constraint(&key.name);
    (!obstacles.is_empty()).then(|| {
        finding.blaming(if child.spec.bucketing.is_some() {
            Clause::BucketKey
        } else {
            Clause::Constraint(key.name.clone())
        })
    })
}

/// A table's layout, if it is bucketed by these columns in any order.
pub fn bucketed_by<'a>(table: &'a Table, key: &[String]) -> Option<&'a Bucketing> {
    table
        .spec
        .bucketing
        .as_ref()
        .filter(|layout| layout.columns.iter().sorted().eq(key.iter().sorted()))
}

/// Why the second table does not pair with the first, if that is bucketed by its side of the key.
pub fn obstacles(tables: [&Table; 2], key: &[[Column; 2]]) -> Vec<String> {
    let Some(first) =
        bucketed_by(tables[0], &key.iter().map(|[own, _]| own.name.clone()).collect_vec())
    else {
        return Vec::new();
    };
    let key = key
        .iter()
        .sorted_by_key(|[own, _]| first.columns.iter().position(|name| *name == own.name))
        .collect_vec();
    let [a, b] = tables.map(|table| {
        if table.name.database == DEFAULT_DATABASE {
            table.name.table.clone()
        } else {
            table.name.to_string()
        }
    });
    let mut obstacles = Vec::new();
    for [own, theirs] in &key {
        let (own, theirs) = (&own.data_type, &theirs.data_type);
        if own != theirs {
            obstacles.push(format!("the key types differ: {a} has {own} and {b} has {theirs}"));
        } else if own.is_float() {
            obstacles.push(format!("the key is a {own}, whose 0.0 and -0.0 hash apart"));
        }
    }
    let wanted = key.iter().map(|[_, theirs]| theirs.name.clone()).collect_vec();
    let Some(second) = bucketed_by(tables[1], &wanted) else {
        obstacles.push(format!("{b} is not bucketed by ({})", wanted.join(", ")));
        return obstacles;
    };
    if second.columns != wanted {
        let [own, theirs] = [first, second].map(|layout| layout.columns.join(", "));
        obstacles.push(format!("the key order differs: {a} has ({own}) and {b} has ({theirs})"));
    }
    if first.hash != second.hash {
        obstacles
            .push(format!("the hashes differ: {a} has {} and {b} has {}", first.hash, second.hash));
    }
    if !first.count.max(second.count).is_multiple_of(first.count.min(second.count)) {
        obstacles.push(format!(
            "neither bucket count divides the other: {a} has {} and {b} has {}",
            first.count, second.count
        ));
    }
    obstacles
}
