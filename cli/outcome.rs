//! How a command ends.

use std::process::ExitCode;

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

/// Prints the error, if there is one.
pub fn exit_code(outcome: Result<Outcome>) -> ExitCode {
    ExitCode::from(match outcome {
        Ok(Outcome::Fine) => 0,
        Ok(Outcome::BrokenClaim) => 1,
        Ok(Outcome::Incomplete) => 2,
        Err(error) if error.is_closed_pipe() => 0,
        Err(error) => {
            terminal::error(&error);
            if error.is_broken_claim() { 1 } else { 2 }
        }
    })
}
