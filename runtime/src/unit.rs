//! Work that runs on this process's threads or on a cluster, as the user chooses.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Classified, Error, ErrorKind, Observer, Resources, Result};

/// Work that another process can do from its description alone, and do twice with no harm: an
/// attempt writes only to paths of its own, and names them in its output.
pub trait Unit: Serialize + DeserializeOwned + Send {
    /// Tells an executor which type to read.
    const KIND: &'static str;
    type Output: Serialize + DeserializeOwned + Send;
    type Error: From<Error> + Classified;

    /// Runs on one thread, within [`Resources::memory_per_thread`].
    fn run(self, resources: &Resources) -> Result<Self::Output, Self::Error>;
}

/// Other processes that see the same files or objects.
pub trait Cluster: Send + Sync {
    /// Has each unit, given as JSON, passed to [`serve`], and returns the outputs in order.
    fn run(
        &self,
        kind: &'static str,
        units: Vec<String>,
        resources: &Resources,
    ) -> Result<Vec<String>>;
}

impl Resources {
    /// Runs the units on the cluster if there is one, and on the threads otherwise.
    pub fn distribute<U: Unit>(&self, units: Vec<U>) -> Result<Vec<U::Output>, U::Error> {
        self.distribute_with(units, |_| ())
    }

    /// Also shows each output to `finished` as it arrives, for progress.
    pub fn distribute_with<U: Unit>(
        &self,
        units: Vec<U>,
        finished: impl Fn(&U::Output) + Sync,
    ) -> Result<Vec<U::Output>, U::Error> {
        let Some(cluster) = self.cluster().filter(|_| !units.is_empty()) else {
            return self.run_units(units, |unit| unit.run(self).inspect(&finished));
        };
        let described = units.iter().map(serde_json::to_string).collect::<Result<_, _>>();
        let outputs = cluster.run(U::KIND, described.map_err(garbled)?, self)?;
        let (mut results, mut told) = (Vec::new(), HashSet::new());
        for answer in &outputs {
            let Answer::<U::Output> { notices, result } =
                serde_json::from_str(answer).map_err(garbled)?;
            notices
                .into_iter()
                .filter(|notice| told.insert(notice.clone()))
                .for_each(|notice| self.notice(notice));
            results.push(
                result
                    .inspect(&finished)
                    .map_err(|(kind, message)| Error::Remote { kind, message })?,
            );
        }
        Ok(results)
    }
}

/// An executor's side of [`Resources::distribute`].
pub fn serve<U: Unit>(unit: &str, resources: &Resources) -> String {
    let notices = Arc::new(Notices::default());
    let result = serde_json::from_str::<U>(unit).map_err(|cause| garbled(cause).into());
    let result =
        result.and_then(|unit| unit.run(&resources.for_one_unit().with_observer(notices.clone())));
    let result = result.map_err(|error| (error.kind(), error.to_string()));
    serde_json::to_string(&Answer { notices: notices.0.lock().clone(), result })
        .unwrap_or_else(|cause| cause.to_string())
}

/// A failure is an answer too, as a second attempt would only repeat it.
#[derive(Serialize, Deserialize)]
struct Answer<T> {
    notices: Vec<String>,
    result: Result<T, (ErrorKind, String)>,
}

#[derive(Default)]
struct Notices(Mutex<Vec<String>>);

impl Observer for Notices {
    fn notice(&self, text: &str) {
        self.0.lock().push(text.to_owned());
    }
}

fn garbled(cause: serde_json::Error) -> Error {
    Error::io("pass work to", "the cluster")(io::Error::other(cause))
}
