//! Makes the n-th change to the disk or the metastore fail, on this thread.

use std::cell::Cell;
use std::io;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Failure {
    /// One step finds the disk full, and the process goes on.
    Once,
    /// The process dies: that step and all later ones never happen.
    Death,
}

thread_local! {
    static PLANNED: Cell<Option<(usize, Failure)>> = const { Cell::new(None) };
    static STRUCK: Cell<bool> = const { Cell::new(false) };
    pub static HAS_RENAME_FLAGS: Cell<bool> = const { Cell::new(true) };
}

pub fn step() -> io::Result<()> {
    match PLANNED.get() {
        None => Ok(()),
        Some((0, failure)) => {
            STRUCK.set(true);
            PLANNED.set((failure == Failure::Death).then_some((0, failure)));
            Err(io::ErrorKind::StorageFull.into())
        }
        Some((left, failure)) => {
            PLANNED.set(Some((left - 1, failure)));
            Ok(())
        }
    }
}

pub fn has_rename_flags() -> bool {
    HAS_RENAME_FLAGS.get()
}

/// What `work` gave, or `None` if it ended before it came to that step.
pub fn failing_at<T>(step: usize, failure: Failure, work: impl FnOnce() -> T) -> Option<T> {
    PLANNED.set(Some((step, failure)));
    let result = work();
    PLANNED.set(None);
    STRUCK.take().then_some(result)
}
