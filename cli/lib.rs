//! The `skep` command: arguments, progress and rendering. The only code that prints.

mod advise;
mod allocator;
mod check;
mod cluster;
mod context;
pub mod embedded;
mod findings;
mod history;
mod hms;
mod inspect;
mod lint;
mod load;
mod manual;
mod outcome;
mod output;
mod project;
mod repair;
mod report;
mod scripts;
mod signals;
mod sql;
mod terminal;
mod verbose;

use clap::{Parser, Subcommand};

use context::{Context, Options};
use outcome::Outcome;
use skep_engine::{Error, Result};

/// Write, audit, index and join bucketed Hive tables, with no JVM.
#[derive(Parser)]
#[command(
    name = "skep",
    version,
    after_help = "Exit status: 0 fine, 1 the data breaks a claim of its table, 2 skep could not do the job."
)]
struct Cli {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run HiveQL from an argument, -e, -f or standard input, or start a shell
    Sql(sql::Args),
    /// Load files into a table, bucketed and sorted, wholly or not at all
    Load(Box<load::Args>),
    /// Prove or refute what tables declare: files, placement, order, keys and indexes
    Check(Box<check::Args>),
    /// Audit DDL with no data, and find the changes that make stored files wrong
    Lint(lint::Args),
    /// Rewrite the partitions that break their table's layout
    Repair(repair::Args),
    /// List commits, newest first
    History(history::Args),
    /// Put back the partitions and the definition that a commit changed, or a dropped table
    Undo(history::UndoArgs),
    /// Show the trash and kept/, and clear what has expired, or all
    Gc(history::GcArgs),
    /// Print the CREATE EXTERNAL TABLE that the files really follow, for one table or a whole lake
    Inspect(inspect::Args),
    /// Advise on bucket counts, partition sizes, skew, joins, keys and indexes
    Advise(advise::Args),
    /// Write one HTML page on tables, their proofs, findings and advice
    Report(report::Args),
    /// Pull tables from a Hive Metastore or Glue, or push them to one
    Hms(hms::Args),
    /// Print the statements that register a table in another engine
    Export(hms::ExportArgs),
    /// Start a scheduler or an executor for --cluster
    Cluster(cluster::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

/// Runs a command line, whose first word is the program, and ends the process.
pub fn main(words: impl IntoIterator<Item = std::ffi::OsString>) -> ! {
    let Cli { options, command } = Cli::parse_from(words);
    match Context::new(options) {
        Ok(context) => outcome::exit(run(command, &context)),
        Err(error) => outcome::exit(Err(error)),
    }
}

fn run(command: Command, context: &Context) -> Result<Outcome> {
    match command {
        Command::Sql(args) => sql::run(args, context),
        Command::Load(args) => load::run(*args, context),
        Command::Check(args) => check::run(*args, context),
        Command::Lint(args) => lint::run(args, context),
        Command::Repair(args) => repair::run(args, context),
        Command::History(args) => history::run(args, context),
        Command::Undo(args) => history::undo(args, context),
        Command::Gc(args) => history::gc(args, context),
        Command::Inspect(args) => inspect::run(args, context),
        Command::Advise(args) => advise::run(args, context),
        Command::Report(args) => report::run(args, context),
        Command::Hms(args) => hms::run(args, context),
        Command::Export(args) => hms::export(args, context),
        Command::Cluster(args) => cluster::run(args, context),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::man_page(),
    }
}
