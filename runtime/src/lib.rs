//! What all of skep's work shares: threads, a memory budget, cancelling, progress and kinds of error.
//!
//! Heavy work is a list of [`Unit`]s, which [`Resources`] runs on threads or on a [`Cluster`].

#![forbid(unsafe_code)]

mod error;
mod memory;
mod observer;
mod resources;
mod unit;

pub use error::{Classified, Error, ErrorKind, Result};
pub use memory::Reservation;
pub use observer::{Observer, Progress, ProgressSink};
pub use resources::{Cancel, REQUESTS_IN_FLIGHT, Resources};
pub use unit::{Cluster, Unit, serve};
