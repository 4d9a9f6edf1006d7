//! The global flags, and what every command makes of them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use signal_hook::consts::SIGINT;
use skep_engine::{Session, cluster};
use skep_runtime::{Observer, Resources};

use crate::project::Project;
use crate::signals::Signals;
use crate::terminal::Terminal;
use crate::{Error, Result, allocator, verbose};

const LEAST_MEMORY: u64 = 1 << 20;
const USUAL_WAREHOUSE: &str = "./warehouse";

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// The directory of the metastore and the managed tables [default: that of skep.toml, or ./warehouse]
    #[arg(short, long, global = true, env = "SKEP_WAREHOUSE", value_name = "DIR")]
    warehouse: Option<String>,
    /// Memory for all threads together, such as 512M; past it, work spills to disk [default: a
    /// quarter of the machine's or the container's]
    #[arg(long, global = true, value_parser = memory_size, value_name = "SIZE")]
    memory: Option<usize>,
    /// Worker threads [default: one for each core]
    #[arg(long, global = true, value_parser = clap::value_parser!(u16).range(1..=1024), value_name = "N")]
    threads: Option<u16>,
    /// Send the work of loads, checks, index builds and queries to this scheduler
    #[arg(long, global = true, value_name = "URL")]
    cluster: Option<cluster::Address>,
    /// A folder or S3 address that all nodes of the cluster reach [default: in the warehouse]
    #[arg(long, global = true, env = "SKEP_STAGING", value_name = "PLACE")]
    staging: Option<String>,
    /// Print results and errors only
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Tell of each phase, file and request, with the time that it took
    #[arg(short, long, global = true, conflicts_with = "quiet")]
    verbose: bool,
}

pub struct Context {
    warehouse: Option<String>,
    /// The session of a program that holds skep.
    open: Option<Session>,
    project: Project,
    resources: Resources,
    terminal: Arc<Terminal>,
    signals: Signals,
}

impl Context {
    pub fn new(options: Options) -> Result<Self> {
        let memory = options.memory.unwrap_or_else(|| Resources::default().memory());
        allocator::fit_to(memory);
        let terminal = Arc::new(Terminal::new(options.quiet));
        if options.verbose {
            verbose::start(terminal.clone());
        }
        let threads = options.threads.map_or_else(Resources::available_threads, usize::from);
        let mut resources = Resources::new(threads, memory).with_observer(terminal.clone());
        if let Some(scheduler) = &options.cluster {
            resources = resources.with_cluster(cluster::connect(scheduler)?);
        }
        if let Some(staging) = &options.staging {
            resources = resources.with_staging(staging);
        }
        let signals = Signals::default();
        signals.watch(resources.cancel_flag()).map_err(|cause| Error::Failed(cause.into()))?;
        Ok(Self {
            warehouse: options.warehouse,
            open: None,
            project: Project::find()?,
            resources,
            terminal,
            signals,
        })
    }

    /// For a program that holds skep. It has no project file, and no warehouse but the session's.
    pub fn embedded(open: Option<Session>, resources: Resources) -> Self {
        Self {
            warehouse: None,
            open,
            project: Project::default(),
            resources,
            terminal: Arc::new(Terminal::new(true)),
            signals: Signals::default(),
        }
    }

    /// For a command that needs no warehouse.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Whether a flag, the environment or the project says where the warehouse is.
    pub fn names_a_warehouse(&self) -> bool {
        self.open.is_some() || self.warehouse.is_some() || self.project.warehouse.is_some()
    }

    /// Opens the warehouse, which is made on first use.
    pub fn session(&self) -> Result<Session> {
        if let Some(session) = &self.open {
            return Ok(session.clone());
        }
        let implied = std::env::var("SKEP_WAREHOUSE")
            .ok()
            .or(self.project.warehouse.clone())
            .unwrap_or(USUAL_WAREHOUSE.to_owned());
        let warehouse = self.warehouse.as_ref().unwrap_or(&implied);
        let named = shlex::try_quote(warehouse).ok().filter(|_| *warehouse != implied);
        let flags = named.map(|directory| format!(" -w {directory}")).unwrap_or_default();
        Ok(Session::open_with(warehouse, self.resources.clone())?.with_command_flags(flags))
    }

    /// A line on stderr, such as a closing summary, unless `-q` was given.
    pub fn status(&self, text: impl AsRef<str>) {
        self.terminal.status(text.as_ref());
    }

    /// Lets a shell go on after Ctrl-C. False when another signal has asked it to end.
    pub fn resume(&self) -> bool {
        if self.signals.received().is_some_and(|signal| signal != SIGINT) {
            return false;
        }
        self.signals.forget();
        self.resources.cancel_flag().store(false, Ordering::Relaxed);
        true
    }
}

/// `512M`, `2G` and `2GB` count in 1024s, as they do for a JVM.
pub fn memory_size(text: &str) -> Result<usize, String> {
    let lower = text.to_lowercase();
    let stem = lower.trim_end_matches('b').trim_end_matches('i');
    let binary =
        if stem.ends_with(char::is_alphabetic) { format!("{stem}ib") } else { stem.into() };
    match binary.parse::<bytesize::ByteSize>() {
        Ok(size) if size.as_u64() >= LEAST_MEMORY => Ok(size.as_u64() as usize),
        _ => Err("give a size of 1M or more, such as 512M or 2G".to_owned()),
    }
}
