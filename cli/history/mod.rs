//! `skep history`, `skep undo` and `skep gc`.

use bytesize::ByteSize;
use chrono::{DateTime, SecondsFormat};
use comfy_table::{Table, presets};
use serde_json::{Value, json};
use skep_engine::history::{Commit, Pile, RowCount, UndoOptions, UndoReport, rows_in_words};

use crate::terminal::{self, counted, one_line};
use crate::{Context, Outcome, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The table, as NAME or DATABASE.NAME; it may have been dropped [default: all]
    table: Option<String>,
    /// How to print the commits
    #[arg(long, value_enum, ignore_case = true, default_value = "human")]
    format: Format,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    /// The table, as NAME or DATABASE.NAME; it may have been dropped
    table: String,
    /// The id that `skep history` shows [default: the table's latest commit]
    #[arg(long, value_name = "ID")]
    commit: Option<u64>,
    /// Also take back what later commits did to the same partitions
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct GcArgs {
    /// The table, as NAME or DATABASE.NAME; it may have been dropped [default: all]
    table: Option<String>,
    /// Delete all of the trash and of kept/ for good, and not only the trash that has expired
    #[arg(long)]
    all: bool,
    /// How to print what is there
    #[arg(long, value_enum, ignore_case = true, default_value = "human")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Human,
    Json,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let commits = context.session()?.history(args.table.as_deref())?;
    match args.format {
        Format::Json => print_json(commits.iter().map(commit_json))?,
        Format::Human if commits.is_empty() => context.status("no commits are recorded"),
        Format::Human => print_table(
            [
                "id",
                "time",
                "table",
                "operation",
                "added",
                "removed",
                "undoable",
                "load id",
                "inputs",
            ],
            commits.iter().map(commit_row),
        )?,
    }
    Ok(Outcome::Fine)
}

pub fn undo(args: UndoArgs, context: &Context) -> Result<Outcome> {
    let session = context.session()?;
    let options = UndoOptions { commit: args.commit, force: args.force };
    let UndoReport { undone, commit } = session.undo(&args.table, &options)?;
    context.status(format!(
        "undid commit {} ({}) of {}: {} back, {} removed; {}",
        undone.id,
        undone.operation,
        commit.table,
        rows_in_words(commit.rows.added),
        rows_in_words(commit.rows.removed),
        session.way_back(&commit)
    ));
    Ok(Outcome::Fine)
}

pub fn gc(args: GcArgs, context: &Context) -> Result<Outcome> {
    let piles = context.session()?.gc(args.table.as_deref(), args.all)?;
    match args.format {
        Format::Json => print_json(piles.iter().map(pile_json))?,
        Format::Human if piles.is_empty() => {}
        Format::Human => print_table(
            ["table", "in", "commit", "files", "size", "until", "location"],
            piles.iter().map(pile_row),
        )?,
    }
    let (cleared, left): (Vec<_>, Vec<_>) = piles.iter().partition(|pile| pile.is_cleared);
    let total = |piles: &[&Pile]| {
        let bytes = ByteSize(piles.iter().map(|pile| pile.bytes).sum());
        format!("{} ({bytes})", counted(piles.iter().map(|pile| pile.files).sum(), "file"))
    };
    context.status(match (cleared.is_empty(), left.is_empty()) {
        (true, true) => "the trash and kept/ are empty".to_owned(),
        (false, true) => format!("cleared {}", total(&cleared)),
        (_, false) if args.all => format!("cleared {}; left {}", total(&cleared), total(&left)),
        (_, false) => {
            format!("cleared {}; left {}, which --all clears", total(&cleared), total(&left))
        }
    });
    Ok(if args.all && !left.is_empty() { Outcome::Incomplete } else { Outcome::Fine })
}

fn commit_json(commit: &Commit) -> Value {
    json!({
        "id": commit.id,
        "time": utc(commit.time),
        "table": commit.table.to_string(),
        "operation": commit.operation,
        "load_id": commit.load_id,
        "inputs": commit.inputs,
        "rows_added": commit.rows.added.exact(),
        "rows_removed": commit.rows.removed.exact(),
        "undoable": commit.undoable,
    })
}

fn commit_row(commit: &Commit) -> [String; 9] {
    let rows = |count: RowCount| {
        count.exact().map_or(format!("{}+?", count.rows), |rows| rows.to_string())
    };
    let undone = commit.undoes.map(|id| format!(" {id}")).unwrap_or_default();
    let inputs = match commit.inputs.as_slice() {
        [first, others @ ..] if others.len() > 1 => format!("{first} and {} more", others.len()),
        few => few.join(" "),
    };
    [
        commit.id.to_string(),
        utc(commit.time),
        commit.table.to_string(),
        format!("{}{undone}", commit.operation),
        rows(commit.rows.added),
        rows(commit.rows.removed),
        if commit.undoable { "yes" } else { "no" }.to_owned(),
        commit.load_id.clone().unwrap_or_default(),
        inputs,
    ]
}

fn pile_json(pile: &Pile) -> Value {
    json!({
        "table": pile.table.to_string(),
        "kind": kind(pile),
        "commit": pile.commit,
        "files": pile.files,
        "bytes": pile.bytes,
        "expires": pile.expires.map(utc),
        "cleared": pile.is_cleared,
        "location": pile.location.to_string(),
    })
}

fn pile_row(pile: &Pile) -> [String; 7] {
    [
        pile.table.to_string(),
        kind(pile).to_owned(),
        pile.commit.map(|id| id.to_string()).unwrap_or_default(),
        pile.files.to_string(),
        ByteSize(pile.bytes).to_string(),
        if pile.is_cleared {
            "cleared".to_owned()
        } else {
            pile.expires.map_or("--all".to_owned(), utc)
        },
        pile.location.to_string(),
    ]
}

fn kind(pile: &Pile) -> &'static str {
    if pile.is_kept { "kept" } else { "trash" }
}

fn utc(seconds: i64) -> String {
    let time = DateTime::from_timestamp(seconds, 0).unwrap_or(DateTime::<chrono::Utc>::MAX_UTC);
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn print_json(objects: impl Iterator<Item = Value>) -> Result<()> {
    terminal::print_lines(&format!("{:#}", objects.collect::<Value>()))
}

fn print_table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Result<()> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    table.add_rows(rows.map(|row| row.map(|cell| one_line(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    terminal::print_lines(&table.trim_fmt())
}
