//! Runs units of work on other machines, through Ballista. It needs the Cargo feature `cluster`.

// Always compiled, so that one run of clippy with the feature sees all the code.
#[cfg_attr(feature = "cluster", allow(dead_code))]
mod absent;
#[cfg(feature = "cluster")]
mod ballista;
#[cfg(feature = "cluster")]
mod query;

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

#[cfg(not(feature = "cluster"))]
pub(crate) use absent::plan;
#[cfg(not(feature = "cluster"))]
pub use absent::{connect, run_executor, run_scheduler};
#[cfg(feature = "cluster")]
pub use ballista::serve_unit;
#[cfg(feature = "cluster")]
pub use ballista::{connect, run_executor, run_scheduler};
#[cfg(feature = "cluster")]
pub(crate) use query::plan;

pub const SCHEDULER_PORT: u16 = 50050;

/// Where a scheduler listens: `HOST:PORT`, with or without `df://` or `http://` before it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rest = text.strip_prefix("df://").or(text.strip_prefix("http://")).unwrap_or(text);
        let url = url::Url::parse(&format!("df://{rest}")).ok();
        let bare = url.filter(|url| ["", "/"].contains(&url.path()) && url.username().is_empty());
        let address = bare.and_then(|url| {
            Some(Self {
                host: url.host_str()?.to_owned(),
                port: url.port().unwrap_or(SCHEDULER_PORT),
            })
        });
        address.ok_or_else(|| "write the scheduler's address as df://HOST:PORT".to_owned())
    }
}

impl Address {
    pub fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "df://{}", self.authority())
    }
}

#[derive(Debug, Clone)]
pub struct Scheduler {
    pub bind: IpAddr,
    pub port: u16,
    /// The silence after which an executor counts as lost, and its units go to the others.
    pub executor_timeout: Duration,
}

#[derive(Debug, Clone)]
pub struct Executor {
    pub scheduler: Address,
    pub bind: IpAddr,
    /// The name by which other nodes reach this one, if that is not the bound address.
    pub advertise: Option<String>,
    /// Serves results.
    pub port: u16,
    /// The folders and S3 addresses at and below which it may read and write.
    pub roots: Vec<String>,
}
