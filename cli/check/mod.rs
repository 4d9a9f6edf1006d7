//! `skep check`.

mod baseline;
mod github;
mod human;
mod json;
mod junit;
mod output;
mod prometheus;

use std::path::PathBuf;

use skep_engine::check::{CheckOptions, CheckedTable, Finding, Group, Rule, Severity, check_ddl};

use self::baseline::Baseline;
use crate::sql::assignment;
use crate::{Context, Error, Outcome, Result, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The tables to check, such as orders or 'ods.*' [default: all]. With --ddl, the directory of the files
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,
    /// Check the tables that these files create, with no warehouse
    #[arg(long, value_name = "FILE-OR-GLOB")]
    ddl: Vec<String>,
    /// A value for ${NAME} in the DDL
    #[arg(long, value_name = "NAME=VALUE", requires = "ddl", value_parser = assignment)]
    hivevar: Vec<(String, String)>,
    /// Check only the partitions that meet a condition, such as "dt >= '2024-01-01'"
    #[arg(long = "where", value_name = "FILTER")]
    filter: Option<String>,
    /// Read every file again, whatever is proven
    #[arg(long)]
    full: bool,
    /// Check only some of: files, placement, order, keys, indexes
    #[arg(long, value_delimiter = ',', value_name = "GROUPS")]
    only: Vec<Group>,
    /// Make a rule a warning
    #[arg(long, value_delimiter = ',', value_name = "RULE", value_parser = Rule::named)]
    allow: Vec<&'static Rule>,
    /// Make a rule an error
    #[arg(long, value_delimiter = ',', value_name = "RULE", value_parser = Rule::named)]
    deny: Vec<&'static Rule>,
    /// Leave out the findings of an earlier --format json report, unless they have grown
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How to print the findings
    #[arg(long, value_enum, default_value = "human")]
    format: Format,
    /// Write the report to a file, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Say what a rule means, and what Hive and Trino do on such a table
    #[arg(long, value_name = "RULE", value_parser = Rule::named, conflicts_with_all = ["tables", "ddl"])]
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
struct Audit {
    tables: Vec<CheckedTable>,
    /// How many findings the baseline hid.
    baselined: u64,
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

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    if let Some(rule) = args.explain {
        terminal::print_lines(rule.explanation().trim_start_matches("## "))?;
        return Ok(Outcome::Fine);
    }
    if let Some(rule) = args.allow.iter().find(|rule| args.deny.contains(rule)) {
        return Err(Error::Invalid(format!(
            "{} is given to both --allow and --deny; choose one",
            rule.name
        )));
    }
    let baseline = args.baseline.as_deref().map(Baseline::read).transpose()?.unwrap_or_default();
    let destination = output::Destination::open(args.output.as_deref())?;

    let mut audit = Audit { tables: check(&args, context)?, baselined: 0 };
    for CheckedTable { findings, .. } in &mut audit.tables {
        audit.baselined +=
            findings.extract_if(.., |finding| baseline.covers(finding)).count() as u64;
        for finding in findings {
            if args.allow.contains(&finding.rule) {
                finding.severity = Severity::Warning;
            } else if args.deny.contains(&finding.rule) {
                finding.severity = Severity::Error;
            }
        }
    }
    destination.write(&match args.format {
        Format::Human => human::render(&audit),
        Format::Json => json::render(&audit),
        Format::Junit => junit::render(&audit).map_err(Error::Output)?,
        Format::Github => github::render(&audit),
        Format::Prometheus => prometheus::render(&audit),
    })?;
    if args.output.is_some() {
        context.status(human::summary(&audit));
    }
    Ok(match (audit.failures().inspect(terminal::error).count(), audit.count(Severity::Error)) {
        (0, 0) => Outcome::Fine,
        (0, _) => Outcome::BrokenClaim,
        _ => Outcome::Incomplete,
    })
}

fn check(args: &Args, context: &Context) -> Result<Vec<CheckedTable>> {
    let options =
        CheckOptions { only: args.only.clone(), full: args.full, filter: args.filter.clone() };
    if args.ddl.is_empty() {
        return context.session()?.check(&args.tables, &options);
    }
    if args.tables.len() > 1 {
        let help = "to give several DDL files, quote the pattern or repeat --ddl";
        return Err(Error::Invalid(format!("--ddl FILE takes one directory at most; {help}")));
    }
    let mut scripts = Vec::new();
    for pattern in &args.ddl {
        scripts.extend(matching_files(pattern)?);
    }
    check_ddl(
        &scripts,
        args.tables.first().map(String::as_str),
        &args.hivevar,
        &options,
        context.resources(),
    )
}

fn matching_files(pattern: &str) -> Result<Vec<PathBuf>> {
    if PathBuf::from(pattern).exists() {
        return Ok(vec![pattern.into()]);
    }
    let failed =
        |cause: &dyn std::fmt::Display| Error::Invalid(format!("--ddl {pattern}: {cause}"));
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let paths = glob::glob_with(pattern, options).map_err(|cause| failed(&cause))?;
    let paths: Vec<_> = paths.collect::<Result<_, _>>().map_err(|cause| failed(&cause))?;
    if paths.is_empty() { Err(failed(&"there is no such file")) } else { Ok(paths) }
}
