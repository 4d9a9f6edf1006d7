//! `skep sql`: a script, or a shell.

mod completion;
mod delimited;
mod grid;
mod json;
mod shell;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use skep_engine::Sink;
use skep_storage::Error::Io;

use crate::{Context, Outcome, Result};

/// As many rows as one can still look through on a terminal.
const ROWS_ON_A_TERMINAL: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// The statements to run
    #[arg(value_name = "SQL", conflicts_with_all = ["execute", "file"])]
    statements: Option<String>,
    /// The same, as Hive takes them
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    execute: Option<String>,
    /// A file of statements to run
    #[arg(short, long, conflicts_with = "execute")]
    file: Option<PathBuf>,
    /// How to print results
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    /// The most rows that a table shows [default: 100 on a terminal, otherwise all]
    #[arg(long, value_name = "N")]
    max_rows: Option<usize>,
    /// Define ${K} and ${hivevar:K}
    #[arg(long, value_name = "K=V", value_parser = assignment)]
    hivevar: Vec<(String, String)>,
    /// Run SET K=V first
    #[arg(long, value_name = "K=V", value_parser = assignment)]
    hiveconf: Vec<(String, String)>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    /// With a header; NULL is an empty field, and the empty string is ""
    Csv,
    /// With a header; NULL is \N, and tabs, line breaks and backslashes are escaped
    Tsv,
    /// An array of objects for each result
    Json,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let script = args.script()?;
    let mut session = context.session()?;
    for (name, value) in &args.hivevar {
        session.set(&format!("hivevar:{name}"), value)?;
    }
    for (name, value) in &args.hiveconf {
        session.set(name, value)?;
    }
    match script {
        Some(script) => session.execute(&script, args.sink().as_mut())?,
        None => shell::run(&mut session, args.sink().as_mut(), context)?,
    }
    Ok(Outcome::Fine)
}

impl Args {
    /// `None` when a person is there to type one.
    fn script(&self) -> Result<Option<String>> {
        let (text, place) = match (self.execute.as_ref().or(self.statements.as_ref()), &self.file) {
            (Some(script), _) => return Ok(Some(script.clone())),
            (_, Some(file)) => (std::fs::read_to_string(file), file.display().to_string()),
            _ if io::stdin().is_terminal() => return Ok(None),
            _ => (io::read_to_string(io::stdin()), "standard input".to_owned()),
        };
        Ok(Some(text.map_err(|cause| Io { action: "read", place, cause })?))
    }

    fn sink(&self) -> Box<dyn Sink> {
        let on_a_terminal = io::stdout().is_terminal().then_some(ROWS_ON_A_TERMINAL);
        match self.format {
            Format::Table => Box::new(grid::Grid::new(self.max_rows.or(on_a_terminal))),
            Format::Csv => Box::new(delimited::Delimited::Csv),
            Format::Tsv => Box::new(delimited::Delimited::Tsv),
            Format::Json => Box::<json::Json>::default(),
        }
    }
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
