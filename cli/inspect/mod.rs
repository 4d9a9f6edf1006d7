//! `skep inspect`.

use skep_engine::inspect::{Inspection, inspect};

use crate::terminal::{self, one_line};
use crate::{Context, Outcome, Result};

#[derive(clap::Args)]
#[command(after_help = "It needs no warehouse. To declare the table: skep inspect DIR | skep sql")]
pub struct Args {
    /// The table's directory, with its files or its partitions' directories
    #[arg(value_name = "DIR")]
    directory: String,
    /// The name to give the table [default: the directory's]
    #[arg(long, value_name = "TABLE")]
    name: Option<String>,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let Inspection { ddl, notes } =
        inspect(&args.directory, args.name.as_deref(), context.resources())?;
    let comments: String = notes.iter().map(|note| comment(note)).collect();
    terminal::print(&format!("{comments}{ddl};\n"))?;
    Ok(Outcome::Fine)
}

/// A note names files and columns, and nothing in those names may end the comment or be substituted.
fn comment(note: &str) -> String {
    format!("-- {}\n", one_line(note).replace("${", "$\\{"))
}
