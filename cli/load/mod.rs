//! `skep load`.

mod arguments;

use std::time::Instant;

use skep_engine::history::RowCount;
use skep_engine::load::{Effect, LoadReport, PartitionChange};

use crate::terminal::{self, counted};
use crate::{Context, Outcome, Result};
pub use arguments::{Args, Reading};

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let start = Instant::now();
    let options = args.options();
    let session = context.session()?;
    let report = session.load(&args.table, &args.inputs, &options)?;
    if let Some(id) = options.load_id.filter(|_| report.already_landed) {
        context.status(format!(
            "load {id:?} has already landed in {}; nothing was loaded",
            report.table
        ));
    } else if options.dry_run {
        let changes = report.partitions.iter().map(|change| describe(&report, change));
        let create = report.created.iter().map(|create| format!("{};", create.trim_end()));
        terminal::print(&create.chain(changes).map(|line| line + "\n").collect::<String>())?;
        context.status(format!("dry run: would load {}; nothing was changed", totals(&report)));
    } else {
        let loss =
            report.commit.as_ref().filter(|commit| commit.rows.removed != RowCount::default());
        context.status(format!(
            "loaded {} in {:.2} s{}",
            totals(&report),
            start.elapsed().as_secs_f64(),
            loss.map(|commit| format!("; {}", session.way_back(commit))).unwrap_or_default()
        ));
    }
    Ok(Outcome::Fine)
}

/// `1,024 rows into default.orders (2 partitions, 16 files, 3 rows rejected)`
fn totals(report: &LoadReport) -> String {
    let mut parts =
        vec![counted(report.partitions.len() as u64, "partition"), counted(report.files(), "file")];
    let removed = |effect| {
        let changes = report.partitions.iter().filter(|change| change.effect == effect);
        changes.map(|change| change.rows_removed).sum()
    };
    let uncounted = report.partitions.iter().map(|change| change.files_uncounted).sum();
    let others = [
        (removed(Effect::Replace), "row", "removed"),
        (uncounted, "uncounted file", "removed"),
        (removed(Effect::Merge) - report.rows_deleted, "stored row", "replaced"),
        (report.rows_deleted, "stored row", "deleted"),
        (report.rows_skipped, "input row", "filtered out"),
        (report.rows_superseded, "input row", "superseded"),
        (report.rows_rejected, "row", "rejected"),
    ];
    let others = others.into_iter().filter(|(count, ..)| *count > 0);
    parts.extend(others.map(|(count, noun, fate)| format!("{} {fate}", counted(count, noun))));
    parts.extend(
        report
            .columns_added
            .iter()
            .map(|column| format!("new column {} {}", column.name, column.data_type)),
    );
    let new = if report.created.is_some() { "the new table " } else { "" };
    format!("{} into {new}{} ({})", counted(report.rows(), "row"), report.table, parts.join(", "))
}

/// `replace dt=2024-01-01: 1,000 rows -> 1,200 rows (+1200, -1000), 8 files written`
fn describe(report: &LoadReport, change: &PartitionChange) -> String {
    let PartitionChange {
        name, effect, rows_before, rows_added, rows_removed, files_written, ..
    } = change;
    let verb = match effect {
        Effect::Create => "create",
        Effect::Replace => "replace",
        Effect::Merge => "merge into",
    };
    format!(
        "{verb} {}: {} -> {} (+{rows_added}, -{rows_removed}), {} written",
        if name.is_empty() { report.table.to_string() } else { name.clone() },
        counted(*rows_before, "row"),
        counted(rows_before + rows_added - rows_removed, "row"),
        counted(*files_written, "file"),
    )
}
