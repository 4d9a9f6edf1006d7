//! `skep report`.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use skep_engine::report::Report;

use crate::output::Destination;
use crate::terminal::{self, counted};
use crate::{Context, Error, Outcome, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The tables to check and describe, such as orders or 'ods.*' [default: all]
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,
    /// The page to write, here or in S3
    #[arg(short, long, value_name = "FILE.html")]
    output: String,
}

/// Findings do not fail it: they are what the page is for.
pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let destination = Destination::open(Some(&args.output), context.resources())?;
    let report = context.session()?.report(&args.tables)?;
    let page = render(&report).map_err(|cause| Error::Failed(cause.into()))?;
    let path = &args.output;
    destination.write(&page)?;
    let errors = report.tables.iter().map(|table| table.errors as u64).sum();
    let tables = counted(report.tables.len() as u64, "table");
    context.status(format!("wrote {path}: {tables}, {}", counted(errors, "error")));
    let failures: Vec<_> = report.tables.iter().flat_map(|table| &table.failures).collect();
    failures.iter().for_each(terminal::error);
    Ok(if failures.is_empty() { Outcome::Fine } else { Outcome::Incomplete })
}

fn render(report: &Report) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("counted", |count: u64, noun: &str| counted(count, noun));
    // The name's extension makes the engine escape every value as HTML.
    environment.render_named_str(
        "page.html",
        include_str!("page.html"),
        context!(
            report => Serde(report),
            style => include_str!("page.css"),
            script => include_str!("heat_map.js"),
            version => env!("CARGO_PKG_VERSION"),
        ),
    )
}
