//! `skep inspect`.

use crate::{Context, Outcome, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _context: &Context) -> Result<Outcome> {
    todo!()
}
