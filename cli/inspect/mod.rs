//! `skep inspect`.

use skep_engine::inspect::{Inspection, inspect_all};

use crate::terminal::{self, one_line};
use crate::{Context, Outcome, Result};

#[derive(clap::Args)]
#[command(after_help = "It needs no warehouse. To declare the table: skep inspect DIR | skep sql")]
pub struct Args {
    /// A table's directory, or one that has tables below it
    #[arg(value_name = "DIR")]
    directory: String,
    /// The name to give the table [default: the directory's]
    #[arg(long, value_name = "TABLE")]
    name: Option<String>,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let part = |Inspection { ddl, notes }: Inspection| {
        let comments: String = notes.iter().map(|note| comment(note)).collect();
        if ddl.is_empty() { comments } else { format!("{comments}{ddl};\n") }
    };
    let script = inspect_all(&args.directory, args.name.as_deref(), context.resources())?;
    terminal::print(&script.into_iter().map(part).collect::<Vec<_>>().join("\n"))?;
    Ok(Outcome::Fine)
}

/// A note names files and columns, and nothing in those names may end the comment or be substituted.
fn comment(note: &str) -> String {
    format!("-- {}\n", one_line(note).replace("${", "$\\{"))
}
