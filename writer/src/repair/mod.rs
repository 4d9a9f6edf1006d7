//! Repair: decides what each finding calls for, and writes partitions again from their own rows.

mod kept;
mod rewrite;
mod triage;

pub use self::kept::KeptRows;
pub use self::rewrite::{Rewriter, Rewritten};
pub use self::triage::{Consent, Triage};
