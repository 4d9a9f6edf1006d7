//! `skep hms`.

use crate::{Context, Outcome, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _context: &Context) -> Result<Outcome> {
    todo!()
}

#[derive(clap::Args)]
pub struct ExportArgs {}

pub fn export(_args: ExportArgs, _context: &Context) -> Result<Outcome> {
    todo!()
}
