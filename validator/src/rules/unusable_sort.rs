use itertools::Itertools;
use skep_metastore::Table;

use crate::{Clause, Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "unusable-sort",
    group: Group::Ddl,
    severity: Severity::Warning,
    meaning: "`SORTED BY` does not start with the columns of `CLUSTERED BY`, so no join on the bucket \
        key can merge the files. The order may still serve filters. The count is 1.",
    engines: "Hive plans a sort-merge bucket join only if the order starts with the join key. Trino \
        does not merge.",
    remedy: "Put the bucket columns first in `SORTED BY`.",
};

pub(crate) fn find(table: &Table) -> Option<Finding> {
    let layout = table.spec.bucketing.as_ref().filter(|layout| !layout.sort.is_empty())?;
    let leading = layout.sort.iter().take(layout.columns.len()).map(|key| &key.name);
    let (key, order) = (layout.columns.join(", "), layout.sort.iter().join(", "));
    let message = format!(
        "the order ({order}) does not start with the bucket key ({key}), so no join can merge by it"
    );
    let finding =
        Finding::new(&RULE, &table.name, 1, message, format!("put {key} first in SORTED BY"));
    (!leading.sorted().eq(layout.columns.iter().sorted())).then(|| finding.blaming(Clause::Order))
}
