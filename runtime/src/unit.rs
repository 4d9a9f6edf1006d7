//! Work that runs on this process's threads or on a cluster, as the user chooses.

use std::fmt::Display;
use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Resources, Result};

/// Work that another process can do from its description alone, and do twice with no harm: an
/// attempt writes only to paths of its own, and names them in its output.
pub trait Unit: Serialize + DeserializeOwned + Send {
    /// Tells an executor which type to read.
    const KIND: &'static str;
    type Output: Serialize + DeserializeOwned + Send;
    type Error: From<Error> + Display + Send;

    /// Runs on one thread, within [`Resources::memory_per_thread`].
    fn run(self, resources: &Resources) -> Result<Self::Output, Self::Error>;
}

/// Other processes that see the same files.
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
        let outputs = outputs.iter().map(|output| serde_json::from_str(output).inspect(&finished));
        Ok(outputs.collect::<Result<_, _>>().map_err(garbled)?)
    }
}

/// An executor's side of [`Resources::distribute`].
pub fn serve<U: Unit>(unit: &str, resources: &Resources) -> Result<String, String> {
    let unit: U = serde_json::from_str(unit).map_err(|cause| garbled(cause).to_string())?;
    let output = unit.run(resources).map_err(|error| error.to_string())?;
    serde_json::to_string(&output).map_err(|cause| garbled(cause).to_string())
}

fn garbled(cause: serde_json::Error) -> Error {
    Error::io("pass work to", "the cluster")(io::Error::other(cause))
}
