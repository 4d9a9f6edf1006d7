//! The one thread budget, memory budget and cancel flag that all work shares.

use std::fs::{self, File};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::memory::{self, Reservation};
use crate::observer::Silent;
use crate::{Cluster, Error, Observer, Progress, Result};

/// How many requests to a server wait for their answers together.
pub const REQUESTS_IN_FLIGHT: usize = 32;

/// Set it, from a signal handler or another thread, to stop work at its next batch.
pub type Cancel = Arc<AtomicBool>;

/// The threads, the memory and the observer of one command. Clones share the threads and the cancel
/// flag. Memory is a budget and not an allocator: work divides it among its parts, and each part
/// spills before it passes its share.
#[derive(Clone)]
pub struct Resources {
    threads: usize,
    memory: usize,
    spare: Option<memory::Pool>,
    spill_directory: PathBuf,
    cancel: Cancel,
    observer: Arc<dyn Observer>,
    cluster: Option<Arc<dyn Cluster>>,
    staging: Option<Arc<str>>,
    /// Started on first use, so that a short command starts no threads.
    pool: Arc<OnceLock<io::Result<ThreadPool>>>,
}

#[derive(PartialEq)]
enum Caller {
    Waits,
    Works,
}

impl Default for Resources {
    /// All cores, and a quarter of the memory of the machine or its container.
    fn default() -> Self {
        Self::new(Self::available_threads(), memory::default_budget())
    }
}

impl Resources {
    pub fn available_threads() -> usize {
        std::thread::available_parallelism().map_or(1, NonZero::get)
    }

    pub fn new(threads: usize, memory: usize) -> Self {
        Self {
            threads: threads.max(1),
            memory,
            spare: None,
            spill_directory: std::env::temp_dir(),
            cancel: Cancel::default(),
            observer: Arc::new(Silent),
            cluster: None,
            staging: None,
            pool: Arc::default(),
        }
    }

    pub fn with_observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer, ..self }
    }

    /// For work whose notices would repeat those of other work.
    pub fn silent(&self) -> Self {
        self.clone().with_observer(Arc::new(Silent))
    }

    pub fn with_cluster(self, cluster: Arc<dyn Cluster>) -> Self {
        Self { cluster: Some(cluster), ..self }
    }

    pub fn cluster(&self) -> Option<&dyn Cluster> {
        self.cluster.as_deref()
    }

    /// For work on files that only this machine has.
    pub fn without_cluster(&self) -> Self {
        Self { cluster: None, ..self.clone() }
    }

    /// A folder or an S3 address that all the nodes of the cluster reach, in place of the spill directory.
    pub fn with_staging(self, staging: &str) -> Self {
        Self { staging: Some(staging.into()), ..self }
    }

    pub fn staging(&self) -> Option<&str> {
        self.staging.as_deref().filter(|_| self.cluster.is_some())
    }

    /// One thread, with its share of the memory.
    pub(crate) fn for_one_unit(&self) -> Self {
        Self { threads: 1, memory: self.memory_per_thread(), pool: Arc::default(), ..self.clone() }
    }

    pub fn with_spill_directory(self, spill_directory: PathBuf) -> Self {
        Self { spill_directory, ..self }
    }

    /// The same threads with a share of the memory, for work that runs beside other work.
    pub fn with_memory(self, memory: usize) -> Self {
        Self { memory, spare: None, ..self }
    }

    /// With no more threads than can each have this much memory.
    pub fn with_room_for(&self, bytes_each: usize) -> Self {
        let threads = (self.memory / bytes_each.max(1)).clamp(1, self.threads);
        let pool = if threads == self.threads { Arc::clone(&self.pool) } else { Arc::default() };
        Self { threads, pool, ..self.clone() }
    }

    /// For one query, whose operators then borrow from half of the budget as they need it.
    pub fn pooled(&self) -> Self {
        Self { spare: Some(Arc::new((self.memory / 2).into())), ..self.clone() }
    }

    /// For a kernel that would get `share` bytes if all were busy at once.
    pub fn reserve(&self, share: usize) -> Reservation {
        Reservation::new(share, self.spare.clone())
    }

    pub fn is_pooled(&self) -> bool {
        self.spare.is_some()
    }

    /// For units that only wait on a server, and so need no core each.
    pub fn for_requests(&self) -> Self {
        Self { threads: REQUESTS_IN_FLIGHT.max(self.threads), pool: Arc::default(), ..self.clone() }
    }

    /// For work that is better finished than stopped halfway.
    pub fn uninterrupted(&self) -> Self {
        Self { cancel: Cancel::default(), ..self.clone() }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The budget in bytes, for all threads together.
    pub fn memory(&self) -> usize {
        self.memory
    }

    pub fn memory_per_thread(&self) -> usize {
        self.memory / self.threads
    }

    pub fn cancel_flag(&self) -> &Cancel {
        &self.cancel
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancel.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn notice(&self, text: impl AsRef<str>) {
        self.observer.notice(text.as_ref());
    }

    pub fn status(&self, text: impl AsRef<str>) {
        self.observer.status(text.as_ref());
    }

    pub fn progress(&self, label: &str, total_bytes: Option<u64>) -> Progress {
        let _span = tracing::info_span!("phase", label, bytes = total_bytes);
        Progress { sink: self.observer.progress(label, total_bytes), _span }
    }

    /// The directory for spill, made if need be.
    pub fn spill_directory(&self) -> Result<&PathBuf> {
        let directory = &self.spill_directory;
        fs::create_dir_all(directory).map_err(Error::io("create", directory.display()))?;
        Ok(directory)
    }

    /// A file with no name, so that not even `kill -9` leaves it behind.
    pub fn spill_file(&self) -> Result<File> {
        let directory = self.spill_directory()?;
        tempfile::tempfile_in(directory).map_err(Error::io("spill to", directory.display()))
    }

    pub fn pool(&self) -> Result<&ThreadPool> {
        let start = || {
            // Expressions are evaluated by recursion, so a worker gets the main thread's stack.
            let builder = ThreadPoolBuilder::new().num_threads(self.threads).stack_size(8 << 20);
            builder.build().map_err(io::Error::other)
        };
        self.pool.get_or_init(start).as_ref().map_err(|cause| {
            Error::io("start", "the worker threads")(io::Error::other(cause.to_string()))
        })
    }

    /// Runs `work` on every unit and returns the results in the units' order.
    ///
    /// Units are drawn one at a time, in order, so a lazy iterator is never read ahead, and at
    /// most [`Self::threads`] are under way. After a failure no more are drawn, and the error of
    /// the earliest unit is returned: the same one whatever the number of threads.
    pub fn run_units<U, R, E>(
        &self,
        units: impl IntoIterator<Item = U, IntoIter: Send>,
        work: impl Fn(U) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E>
    where
        R: Send,
        E: From<Error> + Send,
    {
        self.run(units, Caller::Waits, work)
    }

    /// [`Self::run_units`] for work that may take only milliseconds, and runs no units of its own.
    /// The calling thread starts on it at once, in place of a thread that would first have to wake.
    pub fn run_brief_units<U, R: Send, E: From<Error> + Send>(
        &self,
        units: impl IntoIterator<Item = U, IntoIter: Send>,
        work: impl Fn(U) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        self.run(units, Caller::Works, work)
    }

    fn run<U, R: Send, E: From<Error> + Send>(
        &self,
        units: impl IntoIterator<Item = U, IntoIter: Send>,
        caller: Caller,
        work: impl Fn(U) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        let units = units.into_iter();
        let workers = units.size_hint().1.unwrap_or(usize::MAX).min(self.threads);
        let units = Mutex::new(units.fuse().enumerate());
        let draw = || units.lock().next();
        let failed = AtomicBool::new(false);
        let worker = |done: &mut Vec<_>| {
            while !failed.load(Ordering::Relaxed) {
                let Some((position, unit)) = draw() else { break };
                let result = self.check_cancelled().map_err(E::from).and_then(|()| work(unit));
                failed.fetch_or(result.is_err(), Ordering::Relaxed);
                done.push((position, result));
            }
        };
        let mut done: Vec<Vec<_>> = (0..workers).map(|_| Vec::new()).collect();
        match done.as_mut_slice() {
            [] => {}
            [only] => worker(only),
            [own, others @ ..] if caller == Caller::Works => self.pool()?.in_place_scope(|scope| {
                for done in others {
                    scope.spawn(|_| worker(done));
                }
                worker(own);
            }),
            several => self.pool()?.scope(|scope| {
                for done in several {
                    scope.spawn(|_| worker(done));
                }
            }),
        }
        let mut done: Vec<_> = done.into_iter().flatten().collect();
        done.sort_unstable_by_key(|(position, _)| *position);
        done.into_iter().map(|(_, result)| result).collect()
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Resources").field("threads", &self.threads))
            .field("memory", &self.memory)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_their_units() {
        let squares = Resources::new(4, 0).run_units(0..100, |n| Ok::<_, Error>(n * n)).unwrap();
        assert_eq!(squares, (0..100).map(|n| n * n).collect::<Vec<_>>());
        let brief = Resources::new(4, 0).run_brief_units(0..100, |n| Ok::<_, Error>(n * n));
        assert_eq!(brief.unwrap(), squares);
    }

    #[test]
    fn threads_are_cut_to_those_that_memory_has_room_for() {
        let threads = |bytes_each| Resources::new(8, 100).with_room_for(bytes_each).threads();
        assert_eq!([0, 10, 30, 1000].map(threads), [8, 8, 3, 1]);
    }

    #[test]
    fn the_earliest_failure_is_reported_and_stops_an_endless_supply() {
        let fail_from_7 = |n: u64| match n {
            0..7 => Ok(()),
            _ => Err(Error::io("take", n)(io::ErrorKind::Other.into())),
        };
        let error = Resources::new(4, 0).run_units(0.., fail_from_7).unwrap_err();
        assert!(matches!(error, Error::Io { place, .. } if place == "7"));
    }
}
