//! Findings for a person to read.

use std::collections::HashMap;

use skep_engine::check::{Finding, Severity};

use super::Audit;
use crate::terminal::{ERROR, WARNING, counted, one_line};

/// Later findings of one rule in one table get a single line each.
const MOST_IN_DETAIL: usize = 5;

pub fn render(audit: &Audit) -> String {
    let (mut text, mut seen) = (String::new(), HashMap::<_, usize>::new());
    for finding in audit.findings() {
        let style = if finding.is_error() { ERROR } else { WARNING };
        let (severity, rule) = (finding.severity, finding.rule.name);
        let headline = one_line(&format!("{}: {}", finding.place(), finding.message));
        text += &format!("{style}{severity}[{rule}]{style:#} {headline}\n");
        let earlier = seen.entry((&finding.table, rule)).or_default();
        if *earlier < MOST_IN_DETAIL {
            text.extend(details(finding).map(|line| format!("  {line}\n")));
        }
        *earlier += 1;
    }
    text.extend(skipped(audit).map(|line| line + "\n"));
    text + &summary(audit) + "\n"
}

pub fn skipped(audit: &Audit) -> impl Iterator<Item = String> {
    audit
        .skipped
        .iter()
        .map(|skipped| one_line(&format!("not run: {}: {}", skipped.test, skipped.reason)))
}

/// The lines below a finding's message.
pub fn details(finding: &Finding) -> impl Iterator<Item = String> {
    let examples = finding.examples.iter().map(|example| one_line(example));
    let declared =
        finding.ddl.iter().map(|ddl| one_line(&format!("declared at {}:{}", ddl.file, ddl.line)));
    examples.chain(declared).chain([format!("help: {}", one_line(&finding.help))])
}

pub fn summary(audit: &Audit) -> String {
    let counts = [
        (audit.count(Severity::Error), "error"),
        (audit.count(Severity::Warning), "warning"),
        (audit.failures().count() as u64, "failure"),
        (audit.baselined, "baselined finding"),
        (audit.skipped.len() as u64, "skipped test"),
    ];
    let found: Vec<_> = counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| counted(count, noun))
        .collect();
    let verdict = format!(
        "checked {}: {}",
        counted(audit.tables.len() as u64, "table"),
        if found.is_empty() { "no findings".to_owned() } else { found.join(", ") }
    );
    if audit.is_lint {
        return verdict;
    }
    format!(
        "{verdict}; read {} in {}, reused {}",
        counted(audit.total(|table| table.rows_read), "row"),
        counted(audit.total(|table| table.files_read), "file"),
        counted(audit.total(|table| table.files_reused), "proof")
    )
}
