//! `skep repair`.

use std::time::Instant;

use skep_engine::check::Finding;
use skep_engine::history::{RowCount, rows_in_words};
use skep_engine::repair::{Consent, RepairOptions, RepairReport, RewrittenPartition};

use crate::terminal::{self, counted, one_line};
use crate::{Context, Outcome, Result};

#[derive(clap::Args)]
#[command(
    after_help = "No row is dropped unless a flag says how. What is dropped or moved aside is \
    kept under .skep/kept/ in the warehouse, and `skep undo` takes a repair back."
)]
pub struct Args {
    /// The table, as NAME or DATABASE.NAME
    table: String,
    /// Repair only these partitions, such as "dt >= '2024-01-01'" or dt=2024-01-01
    #[arg(long = "where", value_name = "FILTER")]
    filter: Option<String>,
    /// Of the rows that share the key, keep the one with the greatest COLUMN
    #[arg(long, value_name = "COLUMN")]
    keep_latest: Option<String>,
    /// Of the rows that share the key and are equal in every column, keep one
    #[arg(long)]
    drop_identical: bool,
    /// Move stray and unreadable files out of the table
    #[arg(long)]
    quarantine: bool,
    /// Vouch for changed and lost files, and take in the rows of files with foreign names
    #[arg(long)]
    accept: bool,
    /// Let it change an external table's bucket count, key or hash
    #[arg(long)]
    force: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let Args { table, filter, keep_latest, drop_identical, quarantine, accept, force, dry_run } =
        args;
    let consent = Consent { quarantine, accept };
    let options = RepairOptions { filter, keep_latest, drop_identical, consent, force, dry_run };
    let start = Instant::now();
    let session = context.session()?;
    let report = session.repair(&table, &options)?;
    let actions = actions(&report);
    let lines = actions.iter().cloned().chain(report.left.iter().flat_map(left));
    let catalogs = report
        .catalog_statements
        .iter()
        .map(|all| format!("-- In each other catalog of the table, run:\n{all}\n"));
    match terminal::print(
        &lines.map(|line| one_line(&line) + "\n").chain(catalogs).collect::<String>(),
    ) {
        // The exit code still tells whether errors are left.
        Err(error) if error.is_closed_pipe() => {}
        printed => printed?,
    }

    let rewritten = counted(report.rewritten.len() as u64, "partition");
    let done = match () {
        _ if actions.is_empty() && report.left.is_empty() => {
            format!("{} needs no repair", report.table)
        }
        _ if actions.is_empty() => format!("{} was not changed", report.table),
        _ if dry_run => {
            format!("dry run: would rewrite {rewritten} of {}; nothing was changed", report.table)
        }
        _ => format!(
            "rewrote {rewritten} of {} in {:.2} s",
            report.table,
            start.elapsed().as_secs_f64()
        ),
    };
    let loss = report.commit.as_ref().filter(|commit| commit.rows.removed != RowCount::default());
    let done = loss.map_or(done.clone(), |commit| {
        format!(
            "{done}: {} removed; {}",
            rows_in_words(commit.rows.removed),
            session.way_back(commit)
        )
    });
    if report.left.is_empty() {
        context.status(done);
        return Ok(Outcome::Fine);
    }
    context.status(format!("{done}; {} left", counted(report.left.len() as u64, "error")));
    Ok(Outcome::BrokenClaim)
}

fn actions(report: &RepairReport) -> Vec<String> {
    let rewrite =
        |RewrittenPartition { name, reasons, rows, rows_dropped, files }: &RewrittenPartition| {
            let dropped = match *rows_dropped {
                0 => String::new(),
                count => format!(", {} dropped", counted(count, "row")),
            };
            format!(
                "rewrite {} ({}): {} in {}{dropped}",
                if name.is_empty() { report.table.to_string() } else { name.clone() },
                reasons.join(", "),
                counted(*rows, "row"),
                counted(*files, "file"),
            )
        };
    let accept = |found: &Finding| {
        let verb = if found.rule.name == "missing-bucket" { "fill" } else { "accept" };
        format!("{verb} {}: {}", found.place(), found.message)
    };
    (report.set_aside.iter().map(|path| format!("move aside {path}")))
        .chain(report.conceded.iter().map(accept))
        .chain(report.rewritten.iter().map(rewrite))
        .chain(
            report
                .kept_rows
                .iter()
                .map(|path| format!("keep the dropped rows in {}", path.display())),
        )
        .collect()
}

fn left(found: &Finding) -> [String; 2] {
    let Finding { rule, message, help, .. } = found;
    [format!("leave {} ({}): {message}", found.place(), rule.name), format!("  help: {help}")]
}
