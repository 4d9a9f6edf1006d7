//! GitHub Actions' workflow commands, which show as annotations.

use skep_engine::check::{CheckedTable, Finding};
use skep_storage::Location;

use super::Audit;
use super::human::{details, summary};
use crate::terminal::one_line;

pub fn render(audit: &Audit) -> String {
    let mut text = String::new();
    for table in &audit.tables {
        for finding in &table.findings {
            let headline = one_line(&format!("{}: {}", finding.place(), finding.message));
            let message = details(finding).fold(headline, |message, line| message + "\n" + &line);
            let declared = finding.ddl.as_ref().map(|ddl| {
                format!(
                    "{},line={}",
                    property(&from_here(
                        &Location::parse(&ddl.file).unwrap_or(Location::local(&ddl.file))
                    )),
                    ddl.line
                )
            });
            let (file, title) =
                (declared.unwrap_or_else(|| property(&path(table, finding))), finding.rule.name);
            text +=
                &format!("::{} file={file},title={title}::{}\n", finding.severity, data(&message));
        }
    }
    text.extend(
        audit.failures().map(|failure| {
            format!("::error title=could not check::{}\n", data(&one_line(&failure)))
        }),
    );
    text + &summary(audit) + "\n"
}

fn path(table: &CheckedTable, finding: &Finding) -> String {
    let below = finding.file.as_ref().or(finding.partition.as_ref());
    from_here(&table.location.join(below.map_or("", String::as_str)))
}

/// GitHub wants paths from the repository's root, where a job's steps start.
fn from_here(location: &Location) -> String {
    let here = Location::parse(".").ok();
    here.and_then(|here| location.relative_to(&here).map(str::to_owned))
        .unwrap_or_else(|| location.to_string())
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
