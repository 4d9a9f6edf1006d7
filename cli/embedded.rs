//! `load` and `check` for a program that holds skep, such as the Python module. They take the
//! command's own flags and answer in JSON. Nothing is printed, and no signal is watched.

use arrow::array::RecordBatchReader;
use clap::{Args, FromArgMatches};
use serde_json::json;
use skep_engine::{Error, Resources, Result, Session};

use crate::context::Context;
pub use crate::context::memory_size;

/// `words` are those after `skep load`. With `batches`, the input that they name is not read.
pub fn load(
    session: &Session,
    words: &[String],
    batches: Option<Box<dyn RecordBatchReader + Send>>,
) -> Result<String> {
    let args: crate::load::Args = parse(words)?;
    let report = match batches {
        Some(batches) => session.load_batches(&args.table, batches, &args.options())?,
        None => session.load(&args.table, &args.inputs, &args.options())?,
    };
    let removed: u64 = report.partitions.iter().map(|partition| partition.rows_removed).sum();
    Ok(json!({
        "table": report.table.to_string(),
        "already_landed": report.already_landed,
        "created": report.created,
        "rows": report.rows(),
        "files": report.files(),
        "partitions": report.partitions.iter().map(|partition| &partition.name).collect::<Vec<_>>(),
        "rows_replaced": removed - report.rows_deleted,
        "rows_deleted": report.rows_deleted,
        "rows_superseded": report.rows_superseded,
        "rows_skipped": report.rows_skipped,
        "rows_rejected": report.rows_rejected,
        "columns_added": report.columns_added.iter().map(|column| &column.name).collect::<Vec<_>>(),
        "commit": report.commit.map(|commit| commit.id),
    })
    .to_string())
}

/// `words` are those after `skep check`. The answer is that of `--format json`.
pub fn check(session: Option<Session>, resources: Resources, words: &[String]) -> Result<String> {
    crate::check::as_json(&parse(words)?, &Context::embedded(session, resources))
}

fn parse<A: Args + FromArgMatches>(words: &[String]) -> Result<A> {
    let command = A::augment_args(clap::Command::new("skep").no_binary_name(true));
    command.try_get_matches_from(words).and_then(|matches| A::from_arg_matches(&matches)).map_err(
        |refusal| {
            let text = refusal.to_string();
            Error::Invalid(
                text.trim_start_matches("error: ")
                    .split("\n\n")
                    .next()
                    .unwrap_or_default()
                    .to_owned(),
            )
        },
    )
}
