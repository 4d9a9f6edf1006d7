//! `skep sql`: a script, or a shell.

mod columnar;
mod completion;
mod delimited;
mod frame;
mod grid;
mod json;
mod printer;
mod shell;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::ValueEnum;
use skep_engine::Sink;
use skep_storage::Error::Io;

use self::columnar::Columnar;
use self::printer::{Printer, write_whole};
use crate::output::Destination;
use crate::{Context, Error, Outcome, Result};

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
    /// How to write results [default: by the ending of --output, or else table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write the results to this file or S3 address, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    /// With a header; NULL is an empty field, and the empty string is ""
    Csv,
    /// With a header; NULL is \N, and tabs, line breaks and backslashes are escaped
    Tsv,
    /// An array of objects for each result
    Json,
    /// One result, with INT64 timestamps
    Parquet,
    /// One result, as an Arrow IPC file
    #[value(alias = "feather")]
    Arrow,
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
    let (format, resources) = (args.format(), context.resources());
    let is_columnar = matches!(format, Format::Parquet | Format::Arrow);
    match script {
        Some(script) if args.output.is_none() && !is_columnar => {
            session.execute(&script, args.sink(Printer::Stdout).as_mut())?
        }
        None if args.output.is_none() && !is_columnar => {
            shell::run(&mut session, args.sink(Printer::Stdout).as_mut(), context)?
        }
        None => {
            return Err(Error::Invalid(
                "the shell writes no file; give the statements as an argument, or with -f"
                    .to_owned(),
            ));
        }
        Some(_) if args.output.is_none() && io::stdout().is_terminal() => {
            return Err(Error::Invalid("this format is no text; give --output FILE".to_owned()));
        }
        Some(script) => {
            write_whole(Destination::open(args.output.as_deref(), resources)?, resources, |file| {
                if !is_columnar {
                    return session.execute(&script, args.sink(Printer::File(file)).as_mut());
                }
                let mut sink = Columnar::new(file, format == Format::Parquet, resources.memory());
                session.execute(&script, &mut sink)?;
                sink.require_result()
            })?
        }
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

    fn format(&self) -> Format {
        let by_ending = || Format::from_str(self.output.as_ref()?.rsplit_once('.')?.1, true).ok();
        self.format.or_else(by_ending).unwrap_or(Format::Table)
    }

    /// For a format that is text.
    fn sink(&self, out: Printer) -> Box<dyn Sink> {
        let on_a_terminal = out.is_terminal().then_some(ROWS_ON_A_TERMINAL);
        match self.format() {
            format @ (Format::Csv | Format::Tsv) => {
                Box::new(delimited::Delimited { is_csv: format == Format::Csv, out })
            }
            Format::Json => Box::new(json::Json::new(out)),
            _ => Box::new(grid::Grid::new(out, self.max_rows.or(on_a_terminal))),
        }
    }
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
