//! `skep advise`.

use skep_engine::advise::Advice;

use crate::terminal::{self, counted};
use crate::{Context, Outcome, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The tables to advise on, such as orders or 'ods.*' [default: all]
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,
    /// How to print the advice
    #[arg(long, value_enum, default_value = "human")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Human,
    Json,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let advice = context.session()?.advise(&args.tables)?;
    match args.format {
        Format::Json => {
            terminal::print_lines(&format!("{:#}", serde_json::json!({ "advice": advice })))?
        }
        Format::Human => terminal::print(&advice.iter().map(paragraph).collect::<String>())?,
    }
    context.status(match advice.len() {
        0 => "nothing to advise".to_owned(),
        count => format!("{} of advice", counted(count as u64, "piece")),
    });
    Ok(Outcome::Fine)
}

fn paragraph(Advice { kind, table, message, statements, commands, .. }: &Advice) -> String {
    let steps =
        statements.iter().map(|statement| format!("{statement};")).chain(commands.iter().cloned());
    let steps: String = steps.map(|step| format!("  {}\n", step.replace('\n', "\n  "))).collect();
    format!("advice[{kind}] {table}: {}\n{steps}\n", message.replace('\n', "\\n"))
}
