//! The work on rows. A kernel runs on one thread, within one budget, and knows nothing of plans.

pub(super) mod batch;
pub(super) mod grouping;
mod groups;
pub(super) mod joining;
pub(super) mod key_set;
mod key_table;
pub(super) mod matching;
mod slots;
pub(super) mod stream;
#[cfg(test)]
mod tests;
pub(super) mod windows;
