//! The work on rows. A kernel runs on one thread, within one budget, and knows nothing of plans.

mod ascending;
pub mod batch;
pub mod grouping;
pub(crate) mod groups;
pub mod joining;
pub mod key_ranges;
pub mod key_set;
mod key_table;
pub mod matching;
pub mod ranking;
mod repeats;
mod rows_by_key;
pub mod sliding;
mod slots;
pub mod stream;
#[cfg(test)]
mod tests;
mod words;
