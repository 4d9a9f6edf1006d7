//! Ctrl-C and SIGTERM.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use skep_runtime::Cancel;

/// Remembers which signal, if any, asked skep to stop.
#[derive(Default)]
pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    /// The first signal sets `cancel`, so that work stops and cleans up. A second ends the
    /// process at once, which is as safe as any crash.
    pub fn watch(&self, cancel: &Cancel) -> std::io::Result<()> {
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, cancel.clone())?;
            flag::register_usize(signal, self.0.clone(), signal as usize)?;
            flag::register(signal, cancel.clone())?;
        }
        // A write past `ulimit -f` then fails like one to a full disk, and does not kill.
        flag::register(SIGXFSZ, Cancel::default()).map(drop)
    }

    pub fn received(&self) -> Option<i32> {
        Some(self.0.load(Ordering::Relaxed) as i32).filter(|signal| *signal != 0)
    }

    pub fn forget(&self) {
        self.0.store(0, Ordering::Relaxed);
    }
}
