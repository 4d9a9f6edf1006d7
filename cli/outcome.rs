//! How a command ends.

/// A command that ran to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Fine,
    /// The data breaks a claim, and the findings have been printed.
    BrokenClaim,
    /// Part of the job could not be done, and the reasons have been printed.
    Incomplete,
}
