//! Runs work on a thread of its own, while Python's thread lets go of the GIL and listens for Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use pyo3::prelude::*;
use skep_engine::{Error, ErrorKind, Observer, Resources};

/// How soon Ctrl-C is heard.
pub const TICK: Duration = Duration::from_millis(50);
/// Expressions are bound by recursion, so this is the stack of a main thread.
const STACK_BYTES: usize = 8 << 20;
/// The levels of Python's `logging`.
const INFO: u8 = 20;
const WARNING: u8 = 30;

#[derive(Clone, Copy)]
pub struct Budget {
    pub threads: usize,
    pub memory: usize,
}

impl Budget {
    /// Each call has threads of its own, since a load may wait on them for the rows of a query.
    pub fn job(self) -> Job {
        let messages = Arc::new(Messages::default());
        Job {
            resources: Resources::new(self.threads, self.memory).with_observer(messages.clone()),
            messages,
        }
    }
}

#[derive(Clone)]
pub struct Job {
    resources: Resources,
    messages: Arc<Messages>,
}

/// They wait for Python's thread, so that no worker ever needs the GIL.
#[derive(Default)]
struct Messages(Mutex<Vec<(u8, String)>>);

impl Observer for Messages {
    fn notice(&self, text: &str) {
        self.0.lock().push((WARNING, text.to_owned()));
    }

    fn status(&self, text: &str) {
        self.0.lock().push((INFO, text.to_owned()));
    }
}

impl Job {
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Resources) -> skep_engine::Result<T> + Send,
    ) -> PyResult<T> {
        let (caller, resources, done) =
            (thread::current(), self.resources.clone(), Mutex::new(None));
        thread::scope(|scope| {
            let worker = builder().spawn_scoped(scope, || {
                let outcome = work(resources);
                *done.lock() = Some(outcome);
                caller.unpark();
            })?;
            let mut heard = Ok(());
            while done.lock().is_none() && !worker.is_finished() {
                py.detach(|| thread::park_timeout(TICK));
                heard = heard.and_then(|()| self.listen(py));
            }
            let _panic_is_told_below = py.detach(|| worker.join());
            heard.and_then(|()| self.listen(py))
        })?;
        done.into_inner().unwrap_or_else(|| Err(panicked())).map_err(|error| raised(py, &error))
    }

    /// Passes messages on to `logging`, and stops the work if a signal's handler raises.
    pub fn listen(&self, py: Python<'_>) -> PyResult<()> {
        let messages = std::mem::take(&mut *self.messages.0.lock());
        let log = |(level, text)| {
            py.import("logging")?
                .call_method1("getLogger", ("skep",))?
                .call_method1("log", (level, "%s", text))
                .map(drop)
        };
        messages
            .into_iter()
            .try_for_each(log)
            .and_then(|()| py.check_signals())
            .inspect_err(|_| self.cancel())
    }

    pub fn cancel(&self) {
        self.resources.cancel_flag().store(true, Ordering::Relaxed);
    }

    pub fn resources(&self) -> &Resources {
        &self.resources
    }
}

pub fn builder() -> thread::Builder {
    thread::Builder::new().name("skep".to_owned()).stack_size(STACK_BYTES)
}

pub fn panicked() -> Error {
    Error::Bug("skep failed within itself; standard error has the details".into())
}

/// The exception of `skep.errors` for this kind of error.
pub fn raised(py: Python<'_>, error: &Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::BadRequest => "BadRequest",
        ErrorKind::BrokenClaim => "BrokenClaim",
        ErrorKind::Transient => "Transient",
        _ => "Bug",
    };
    let exception = py
        .import("skep.errors")
        .and_then(|errors| errors.call_method1(class, (error.to_string(),)));
    exception.map_or_else(|failure| failure, PyErr::from_value)
}
