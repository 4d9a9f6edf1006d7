//! `skep lint`.

use skep_engine::check::{Definitions, lint};
use skep_engine::{Error, Result};

use crate::context::Context;
use crate::findings::{self, Audit};
use crate::outcome::Outcome;
use crate::scripts;
use crate::sql::assignment;

#[derive(clap::Args)]
pub struct Args {
    /// SQL files, globs or directories; - is standard input [default: the ddl of skep.toml]
    #[arg(id = "subjects", value_name = "FILE")]
    files: Vec<String>,
    /// Also find the changes since this git revision that make stored files wrong
    #[arg(long, value_name = "GIT-REV")]
    against: Option<String>,
    /// A value for ${NAME} in the DDL
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    hivevar: Vec<(String, String)>,
    #[command(flatten)]
    reporting: findings::Args,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    args.reporting.report(context, || {
        let patterns = if args.files.is_empty() { &context.project().ddl } else { &args.files };
        if patterns.is_empty() {
            return Err(Error::Invalid(
                "give the SQL files to lint, or list them as `ddl` in skep.toml".to_owned(),
            ));
        }
        let paths = scripts::find(patterns)?;
        let earlier =
            args.against.as_ref().map(|revision| scripts::read_at(revision, &paths)).transpose()?;
        let earlier = earlier.map(|scripts| {
            Definitions::read(&scripts, &args.hivevar, &context.resources().silent())
        });
        let definitions =
            Definitions::read(&scripts::read(&paths), &args.hivevar, context.resources());
        Ok(Audit {
            tables: lint(&definitions, earlier.as_ref()),
            is_lint: true,
            ..Audit::default()
        })
    })
}
