//! The pool that a query's operators draw memory from, and the budget that a machine allows.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The bytes that nobody has borrowed.
pub(crate) type Pool = Arc<AtomicUsize>;

/// What one kernel may hold: some bytes of its own, and what it has borrowed until it is dropped.
#[derive(Debug, Default)]
pub struct Reservation {
    own: usize,
    borrowed: usize,
    pool: Option<Pool>,
}

impl Reservation {
    /// With a pool, most of each share lies there. The rest keeps a latecomer from spilling every batch.
    pub(crate) fn new(share: usize, pool: Option<Pool>) -> Self {
        Self { own: if pool.is_some() { share / 4 } else { share }, borrowed: 0, pool }
    }

    /// Grows or shrinks to `bytes` in all. False if the pool lacks them, and it is time to spill.
    pub fn resize(&mut self, bytes: usize) -> bool {
        let (wanted, held) = (bytes.saturating_sub(self.own), self.borrowed);
        let lend = |pool: &Pool| {
            pool.fetch_update(Relaxed, Relaxed, |free| (free + held).checked_sub(wanted)).is_ok()
        };
        let is_granted = wanted == held || self.pool.as_ref().is_some_and(lend);
        if is_granted {
            self.borrowed = wanted;
        }
        is_granted
    }

    /// Whether it has borrowed, and the pool has under `bytes` left for others.
    pub fn crowds_out(&self, bytes: usize) -> bool {
        self.borrowed > 0 && self.pool.as_ref().is_some_and(|free| free.load(Relaxed) < bytes)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// A quarter of the machine's memory, or of its container's limit if that is less.
pub(crate) fn default_budget() -> usize {
    let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
    budget_within(read)
}

fn budget_within(read: impl Fn(&str) -> String) -> usize {
    let machine = read("/proc/meminfo")
        .split_whitespace()
        .nth(1)
        .and_then(|kib| kib.parse::<usize>().ok())
        .map_or(8 << 30, |kib| kib << 10);
    let groups = read("/proc/self/cgroup");
    let own = groups.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or("/");
    // A group's limit binds all that lie below it.
    let limits = std::path::Path::new(own)
        .ancestors()
        .map(|group| format!("/sys/fs/cgroup{}/memory.max", group.display()));
    let limits = limits.chain(["/sys/fs/cgroup/memory/memory.limit_in_bytes".to_owned()]);
    (limits.filter_map(|path| read(&path).trim().parse().ok()).fold(machine, usize::min) / 4)
        .max(16 << 20)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_one_returns_another_may_borrow() {
        let pool = Pool::new(100.into());
        let [mut first, mut second] = [(); 2].map(|()| Reservation::new(40, Some(pool.clone())));
        assert!(first.resize(110) && !first.resize(111));
        assert!(second.resize(10) && !second.resize(11));
        drop(first);
        assert!(second.resize(110));
        assert!(Reservation::new(40, None).resize(40) && !Reservation::new(40, None).resize(41));
    }

    #[test]
    fn the_least_limit_counts() {
        let machine = |limit: &'static str| {
            move |path: &str| {
                match path {
                    "/proc/meminfo" => "MemTotal: 16777216 kB",
                    "/proc/self/cgroup" => "0::/pod/job",
                    "/sys/fs/cgroup/pod/memory.max" => limit,
                    _ => "max",
                }
                .to_owned()
            }
        };
        assert_eq!(budget_within(machine("max")), 4 << 30);
        assert_eq!(budget_within(machine("1073741824\n")), 256 << 20);
    }
}
