//! One JSON object, which also serves as a baseline.

use skep_engine::check::Severity;

use super::Audit;

pub fn render(audit: &Audit) -> String {
    let report = serde_json::json!({
        "findings": audit.findings().collect::<Vec<_>>(),
        "failures": audit.failures().collect::<Vec<_>>(),
        "skipped": audit.skipped,
        "summary": {
            "tables": audit.tables.len(),
            "files_read": audit.total(|table| table.files_read),
            "files_reused": audit.total(|table| table.files_reused),
            "rows_read": audit.total(|table| table.rows_read),
            "errors": audit.count(Severity::Error),
            "warnings": audit.count(Severity::Warning),
            "baselined": audit.baselined,
        },
    });
    // JSON leaves DEL as it is, but it would be stripped with the colours.
    format!("{report:#}\n").replace('\u{7f}', "\\u007f")
}
