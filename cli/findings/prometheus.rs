//! Prometheus' text format, for the node exporter's textfile collector.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use skep_engine::check::{CheckedTable, Finding};

use super::Audit;

type Gauge = (&'static str, &'static str, fn(&CheckedTable) -> u64);

const OF_TABLES: [Gauge; 7] = [
    ("success", "1 if the table was checked wholly and has no error.", |table| {
        u64::from(table.failures.is_empty() && errors(table) == 0)
    }),
    ("errors", "Findings that are errors.", errors),
    ("warnings", "Findings that are warnings.", |table| {
        table.findings.len() as u64 - errors(table)
    }),
    ("failures", "Parts of the table that could not be checked.", |table| {
        table.failures.len() as u64
    }),
    ("files_read", "Data files that were opened.", |table| table.files_read),
    ("files_reused", "Data files that were not opened.", |table| table.files_reused),
    ("rows_read", "Rows that were read.", |table| table.rows_read),
];

fn errors(table: &CheckedTable) -> u64 {
    table.findings.iter().filter(|finding| finding.is_error()).count() as u64
}

pub fn render(audit: &Audit) -> String {
    let mut text = String::new();
    for (name, help, value) in OF_TABLES {
        let sample = |table: &CheckedTable| {
            (format!("{{table=\"{}\"}}", label(&table.name.to_string())), value(table))
        };
        text += &gauge(name, help, audit.tables.iter().map(sample));
    }
    text += &gauge("findings", "Findings of each rule.", by_rule(audit, |_| 1));
    text += &gauge(
        "faults",
        "The rows, keys or files that those findings count.",
        by_rule(audit, |finding| finding.count),
    );
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    text + &gauge("timestamp_seconds", "When the check ended.", [(String::new(), now)])
}

/// Partitions and files are left out of the labels, as each would be a series of its own.
fn by_rule(audit: &Audit, value: impl Fn(&Finding) -> u64) -> BTreeMap<String, u64> {
    let mut totals = BTreeMap::new();
    for finding in audit.findings() {
        let (table, rule, severity) = (label(&finding.table), finding.rule.name, finding.severity);
        *totals
            .entry(format!("{{table=\"{table}\",rule=\"{rule}\",severity=\"{severity}\"}}"))
            .or_default() += value(finding);
    }
    totals
}

fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = (String, u64)>) -> String {
    let mut text = format!("# HELP skep_check_{name} {help}\n# TYPE skep_check_{name} gauge\n");
    text.extend(
        samples.into_iter().map(|(labels, value)| format!("skep_check_{name}{labels} {value}\n")),
    );
    text
}

fn label(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}
