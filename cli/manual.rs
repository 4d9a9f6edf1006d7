//! Completions and the man page, both made from the argument definitions.

use clap::CommandFactory;
use clap_mangen::Man;

use crate::terminal::print_raw;
use crate::{Cli, Error, Outcome, Result};

pub fn completions(shell: clap_complete::Shell) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "skep", &mut script);
    print_raw(&script)?;
    Ok(Outcome::Fine)
}

/// One page, with a section for each command.
pub fn man_page() -> Result<Outcome> {
    let skep = Cli::command();
    let mut page = Vec::new();
    Man::new(skep.clone()).render(&mut page).map_err(Error::Output)?;
    for command in skep.get_subcommands().filter(|command| command.get_arguments().next().is_some())
    {
        let mut options = Vec::new();
        Man::new(command.clone()).render_options_section(&mut options).map_err(Error::Output)?;
        let heading = format!(".SH \"SKEP {}\"", command.get_name().to_uppercase());
        page.extend(String::from_utf8_lossy(&options).replace(".SH OPTIONS", &heading).bytes());
    }
    print_raw(&page)?;
    Ok(Outcome::Fine)
}
