//! The rules that need definitions alone.

use skep_metastore::Table;

use crate::Finding;
use crate::rules::{
    changed_column, changed_format, changed_layout, unenforced_rely, unpairable_tables,
    unportable_key, unstated_version, unusable_sort,
};

/// `all` has the tables that it may refer to, and `earlier` is how its stored files were declared.
pub fn lint(table: &Table, all: &[Table], earlier: Option<&Table>) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(earlier) = earlier {
        findings.extend(changed_layout::find(earlier, table));
        findings.extend(changed_format::find(earlier, table));
        findings.extend(changed_column::find(earlier, table));
    }
    findings.extend(
        [unportable_key::find, unstated_version::in_ddl, unusable_sort::find]
            .iter()
            .filter_map(|rule| rule(table)),
    );
    findings.extend(unenforced_rely::find(table));
    findings.extend(
        table.spec.constraints.iter().filter_map(|key| unpairable_tables::find(table, key, all)),
    );
    findings
}
