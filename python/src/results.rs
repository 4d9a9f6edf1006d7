//! What `sql` gives back, and its rows as an Arrow stream.

mod queue;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, ThreadId};

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use skep_engine::{Error, Modified, PendingQuery, Resources, Rows, Sink};

use self::queue::{Queue, Step};
use crate::capsule;
use crate::job::{self, Job};

#[pyclass(frozen, module = "skep._skep")]
pub struct Outcome {
    source: Arc<Source>,
    schema: SchemaRef,
    /// The rows inserted, updated and deleted.
    #[pyo3(get)]
    counts: (u64, u64, u64),
}

/// The query stops once nobody can read its rows.
struct Source {
    queue: Arc<Queue>,
    job: Job,
    /// The thread that ran `sql`. Others may be the workers of a library whose caller holds the GIL.
    caller: ThreadId,
}

impl Drop for Source {
    fn drop(&mut self) {
        self.job.cancel();
    }
}

/// Keeps the last result of a script's statements, and adds up their counts.
#[derive(Default)]
struct Earlier {
    rows: Rows,
    counts: (u64, u64, u64),
}

impl Sink for Earlier {
    fn begin(&mut self, schema: &SchemaRef) -> skep_engine::Result<()> {
        self.rows.begin(schema)
    }

    fn batch(&mut self, batch: &RecordBatch) -> skep_engine::Result<()> {
        self.rows.batch(batch)
    }

    fn modified(&mut self, Modified { inserted, updated, deleted }: Modified) {
        self.counts = (self.counts.0 + inserted, self.counts.1 + updated, self.counts.2 + deleted);
    }
}

impl Outcome {
    /// Returns once every statement has run, but for a last query, of which the first rows are enough.
    pub fn of(
        py: Python<'_>,
        job: Job,
        start: impl FnOnce(Resources, &mut dyn Sink) -> skep_engine::Result<Option<PendingQuery>> + Send,
    ) -> PyResult<Self> {
        let mut earlier = Earlier::default();
        let pending = job.run(py, |resources| start(resources, &mut earlier))?;
        let (Earlier { rows, counts }, queue) =
            (earlier, Arc::new(Queue::new(job.resources().clone())));
        let source = Arc::new(Source { queue: queue.clone(), job, caller: thread::current().id() });
        job::builder().spawn(move || {
            let mut sink = &*queue;
            let fill = || match pending {
                Some(query) => query.run(&mut sink),
                None => sink
                    .begin(&rows.schema)
                    .and_then(|()| rows.batches.iter().try_for_each(|batch| sink.batch(batch))),
            };
            queue.close(
                catch_unwind(AssertUnwindSafe(fill)).unwrap_or_else(|_| Err(job::panicked())),
            );
        })?;
        let schema =
            source.wait(py, || source.queue.schema())?.map_err(|error| job::raised(py, &error))?;
        Ok(Self { source, schema, counts })
    }
}

impl Source {
    fn wait<T: Send>(
        &self,
        py: Python<'_>,
        poll: impl Fn() -> Step<T> + Sync,
    ) -> PyResult<Result<T, Arc<Error>>> {
        loop {
            let step = py.detach(&poll);
            self.job.listen(py)?;
            if let Some(found) = step {
                return Ok(found);
            }
        }
    }
}

#[pymethods]
impl Outcome {
    #[getter]
    fn columns(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    fn export_schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsule::export_schema(py, &self.schema)
    }

    fn export_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsule::export_stream(
            py,
            Box::new(Reader {
                source: self.source.clone(),
                schema: self.schema.clone(),
                position: 0,
            }),
        )
    }
}

struct Reader {
    source: Arc<Source>,
    schema: SchemaRef,
    position: usize,
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let poll = || self.source.queue.batch_at(self.position);
        let found = match thread::current().id() == self.source.caller {
            true => Python::attach(|py| self.source.wait(py, poll)).map_err(|_| {
                // The C interface carries no exception, so the signal is raised again for the caller.
                // SAFETY: it only sets a flag, and needs no GIL.
                unsafe { pyo3::ffi::PyErr_SetInterrupt() };
                "interrupted".to_owned()
            }),
            false => Ok(std::iter::repeat_with(poll).flatten().next()?),
        };
        self.position += 1;
        let batch = found.and_then(|found| found.map_err(|error| error.to_string()));
        batch
            .map_err(|cause| ArrowError::ExternalError(cause.replace('\0', "\\0").into()))
            .transpose()
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
