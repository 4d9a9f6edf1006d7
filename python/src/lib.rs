//! The native half of the Python module. `python/skep` holds the half that users see.

mod capsule;
mod job;
mod parameters;
mod results;

use std::ffi::OsString;

use parking_lot::Mutex;
use pyo3::prelude::*;
use skep_engine::{Resources, Session};

use self::job::Budget;
use self::results::Outcome;

/// An open warehouse, or none for a check of files.
#[pyclass(frozen, module = "skep._skep")]
struct Connection {
    session: Mutex<Option<Session>>,
    budget: Budget,
}

#[pymethods]
impl Connection {
    #[new]
    fn new(
        py: Python<'_>,
        warehouse: Option<String>,
        memory: Option<&str>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let memory = memory.map(skep::embedded::memory_size).transpose();
        let memory = memory.map_err(|cause| {
            job::raised(py, &skep_engine::Error::Invalid(format!("memory: {cause}")))
        })?;
        let budget = Budget {
            memory: memory.unwrap_or(Resources::default().memory()),
            threads: threads.unwrap_or_else(Resources::available_threads),
        };
        let open = |resources| {
            warehouse.map(|directory| Session::open_with(directory, resources)).transpose()
        };
        Ok(Self { session: Mutex::new(budget.job().run(py, open)?), budget })
    }

    fn load(
        &self,
        py: Python<'_>,
        words: Vec<String>,
        stream: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<String> {
        let (session, batches) = (self.session()?, stream.map(capsule::import).transpose()?);
        self.budget.job().run(py, |resources| {
            skep::embedded::load(&session.with_resources(resources)?, &words, batches)
        })
    }

    fn check(&self, py: Python<'_>, words: Vec<String>) -> PyResult<String> {
        let session = self.session.lock().clone();
        self.budget.job().run(py, |resources| {
            let session =
                session.map(|session| session.with_resources(resources.clone())).transpose()?;
            skep::embedded::check(session, resources, &words)
        })
    }

    fn sql(
        &self,
        py: Python<'_>,
        script: &str,
        parameters: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Outcome> {
        let (session, parameters) = (self.session()?, parameters::convert(parameters)?);
        Outcome::of(py, self.budget.job(), |resources, sink| {
            let mut session = session.with_resources(resources)?;
            let pending = session.start(script, parameters, sink);
            // `USE` and `SET` last, even if a later statement fails.
            self.session.lock().iter_mut().for_each(|kept| kept.clone_from(&session));
            pending
        })
    }

    fn close(&self) {
        self.session.lock().take();
    }
}

impl Connection {
    fn session(&self) -> PyResult<Session> {
        self.session
            .lock()
            .clone()
            .ok_or_else(|| pyo3::exceptions::PyValueError::new_err("the warehouse is closed"))
    }
}

/// Runs the `skep` command, and ends the process.
#[pyfunction]
fn main(words: Vec<OsString>) {
    skep::main(words)
}

#[pymodule]
fn _skep(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Connection>()?;
    module.add_class::<Outcome>()?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add("VERSION", env!("CARGO_PKG_VERSION"))
}
