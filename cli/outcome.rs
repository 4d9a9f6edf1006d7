//! How a command ends.

use std::io::{self, Write};

use crate::{Result, terminal};

/// A command that ran to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Fine,
    /// The data breaks a claim, and the findings have been printed.
    BrokenClaim,
    /// Part of the job could not be done, and the reasons have been printed.
    Incomplete,
}

/// Prints the error, if there is one, and ends the process at once. Stopping the threads and handing
/// memory back piece by piece would add a twentieth to a short query.
pub fn exit(outcome: Result<Outcome>) -> ! {
    let status = match outcome {
        Ok(Outcome::Fine) => 0,
        Ok(Outcome::BrokenClaim) => 1,
        Ok(Outcome::Incomplete) => 2,
        Err(error) if error.is_closed_pipe() => 0,
        Err(error) => {
            terminal::error(&error);
            if error.is_broken_claim() { 1 } else { 2 }
        }
    };
    io::stdout().flush().ok();
    signal_hook::low_level::exit(status)
}
