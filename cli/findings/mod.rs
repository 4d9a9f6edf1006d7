//! How `check` and `lint` weigh and print their findings.

mod baseline;
mod github;
mod human;
mod json;
mod junit;
mod prometheus;

use skep_engine::check::dbt::Skipped;
use skep_engine::check::{CheckedTable, Finding, Rule, Severity};
use skep_engine::{Error, Result};

use self::baseline::Baseline;
use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::Destination;
use crate::terminal;

#[derive(clap::Args)]
#[group(id = "reporting")]
pub struct Args {
    /// Make a rule a warning
    #[arg(long, value_delimiter = ',', value_name = "RULE", value_parser = Rule::named)]
    allow: Vec<&'static Rule>,
    /// Make a rule an error
    #[arg(long, value_delimiter = ',', value_name = "RULE", value_parser = Rule::named)]
    deny: Vec<&'static Rule>,
    /// Leave out the findings of an earlier --format json report, unless they have grown
    #[arg(long, value_name = "FILE")]
    baseline: Option<String>,
    /// How to print the findings
    #[arg(long, value_enum, default_value = "human")]
    format: Format,
    /// Write the report to a file or to S3, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
    /// Say what a rule means, and what Hive and Trino do on such a table
    #[arg(long, value_name = "RULE", value_parser = Rule::named, conflicts_with = "subjects")]
    explain: Option<&'static Rule>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Human,
    Json,
    Junit,
    Github,
    Prometheus,
}

/// The result of a run, which every format is drawn from.
#[derive(Default)]
pub struct Audit {
    pub tables: Vec<CheckedTable>,
    /// dbt's tests that were not run.
    pub skipped: Vec<Skipped>,
    /// Only definitions were looked at.
    pub is_lint: bool,
    /// How many findings the baseline hid.
    pub baselined: u64,
}

impl Audit {
    fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.tables.iter().flat_map(|table| &table.findings)
    }

    fn count(&self, severity: Severity) -> u64 {
        self.findings().filter(|finding| finding.severity == severity).count() as u64
    }

    fn total(&self, of: impl Fn(&CheckedTable) -> u64) -> u64 {
        self.tables.iter().map(of).sum()
    }

    fn failures(&self) -> impl Iterator<Item = String> {
        let of_table = |table: &CheckedTable| -> Vec<String> {
            table.failures.iter().map(|failure| format!("{}: {failure}", table.name)).collect()
        };
        self.tables.iter().flat_map(of_table)
    }
}

impl Args {
    /// Whatever can be refused is refused before the audit is made.
    pub fn report(
        &self,
        context: &Context,
        audit: impl FnOnce() -> Result<Audit>,
    ) -> Result<Outcome> {
        if let Some(rule) = self.explain {
            terminal::print_lines(rule.explanation().trim_start_matches("## "))?;
            return Ok(Outcome::Fine);
        }
        let destination = Destination::open(self.output.as_deref(), context.resources())?;

        let audit = self.judge(context, audit)?;
        destination.write(&match self.format {
            Format::Human => human::render(&audit),
            Format::Json => json::render(&audit),
            Format::Junit => junit::render(&audit).map_err(Error::Output)?,
            Format::Github => github::render(&audit),
            Format::Prometheus => prometheus::render(&audit),
        })?;
        if self.output.is_some() {
            context.status(human::summary(&audit));
        }
        if self.output.is_some() || !matches!(self.format, Format::Human) {
            human::skipped(&audit).for_each(|line| context.status(line));
        }
        for (file, rows) in audit
            .tables
            .iter()
            .filter_map(|table| table.rows_written.as_ref())
            .filter(|(_, rows)| *rows > 0)
        {
            context.status(format!("wrote {} to {file}", terminal::counted(*rows, "row")));
        }
        Ok(
            match (audit.failures().inspect(terminal::error).count(), audit.count(Severity::Error))
            {
                (0, 0) => Outcome::Fine,
                (0, _) => Outcome::BrokenClaim,
                _ => Outcome::Incomplete,
            },
        )
    }

    pub fn as_json(
        &self,
        context: &Context,
        audit: impl FnOnce() -> Result<Audit>,
    ) -> Result<String> {
        Ok(json::render(&self.judge(context, audit)?))
    }

    /// Makes the audit, leaves out what the baseline covers, and gives each finding its severity.
    fn judge(&self, context: &Context, audit: impl FnOnce() -> Result<Audit>) -> Result<Audit> {
        if let Some(rule) = self.allow.iter().find(|rule| self.deny.contains(rule)) {
            return Err(Error::Invalid(format!(
                "{} is given to both --allow and --deny; choose one",
                rule.name
            )));
        }
        let baseline =
            self.baseline.as_deref().map(Baseline::read).transpose()?.unwrap_or_default();
        let mut audit = audit()?;
        for CheckedTable { name, findings, .. } in &mut audit.tables {
            audit.baselined +=
                findings.extract_if(.., |finding| baseline.covers(finding)).count() as u64;
            for finding in findings {
                let flagged = [(&self.allow, Severity::Warning), (&self.deny, Severity::Error)]
                    .into_iter()
                    .find(|(rules, _)| rules.contains(&finding.rule));
                finding.severity = flagged
                    .map(|(_, severity)| severity)
                    .or_else(|| context.project().severity(name, finding.rule))
                    .unwrap_or(finding.severity);
            }
        }
        Ok(audit)
    }
}
