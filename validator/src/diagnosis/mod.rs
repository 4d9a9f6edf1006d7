//! What files really follow, whatever is declared.
//!
//! Layouts are tried on a sample. One that fits it is then held against every row, so that "the
//! files fit" is a fact and no estimate.

mod files;
mod order;
mod placement;
mod search;
mod survey;

pub(crate) use self::order::order;
pub(crate) use self::placement::placement;
pub use self::survey::survey;
