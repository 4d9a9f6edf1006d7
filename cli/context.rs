//! The global flags, and what every command makes of them.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use signal_hook::consts::SIGINT;
use skep_engine::Session;
use skep_storage::Resources;

use crate::signals::Signals;
use crate::terminal::{self, Terminal};
use crate::{Error, Outcome, Result};

const LEAST_MEMORY: u64 = 1 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// The directory of the metastore and the managed tables
    #[arg(
        short,
        long,
        global = true,
        env = "SKEP_WAREHOUSE",
        default_value = "./warehouse",
        value_name = "DIR"
    )]
    warehouse: String,
    /// Memory for all threads together, such as 512M; past it, work spills to disk
    #[arg(long, global = true, default_value = "2G", value_parser = memory_size, value_name = "SIZE")]
    memory: usize,
    /// Worker threads [default: one for each core]
    #[arg(long, global = true, value_parser = clap::value_parser!(u16).range(1..=1024), value_name = "N")]
    threads: Option<u16>,
    /// Print results and errors only
    #[arg(short, long, global = true)]
    quiet: bool,
}

pub struct Context {
    warehouse: String,
    resources: Resources,
    terminal: Arc<Terminal>,
    signals: Signals,
}

impl Context {
    pub fn new(options: Options) -> Self {
        let terminal = Arc::new(Terminal::new(options.quiet));
        let threads = options.threads.map_or_else(Resources::available_threads, usize::from);
        let resources = Resources::new(threads, options.memory).with_observer(terminal.clone());
        Self { warehouse: options.warehouse, resources, terminal, signals: Signals::default() }
    }

    /// For a command that needs no warehouse.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// Opens the warehouse, which is made on first use.
    pub fn session(&self) -> Result<Session> {
        Session::open_with(&self.warehouse, self.resources.clone())
    }

    /// A line on stderr, such as a closing summary, unless `-q` was given.
    pub fn status(&self, text: impl AsRef<str>) {
        self.terminal.status(text.as_ref());
    }

    pub fn watch_signals(&self) -> Result<()> {
        let watching = self.signals.watch(self.resources.cancel_flag());
        watching.map_err(|cause| Error::Failed(cause.into()))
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

    pub fn exit_code(&self, outcome: Result<Outcome>) -> ExitCode {
        ExitCode::from(match outcome {
            Ok(Outcome::Fine) => 0,
            Ok(Outcome::BrokenClaim) => 1,
            Ok(Outcome::Incomplete) => 2,
            Err(error) if error.is_closed_pipe() => 0,
            Err(error) => {
                terminal::error(&error);
                if error.is_broken_claim() { 1 } else { 2 }
            }
        })
    }
}

/// `512M`, `2G` and `2GB` count in 1024s, as they do for a JVM.
fn memory_size(text: &str) -> Result<usize, String> {
    let lower = text.to_lowercase();
    let stem = lower.trim_end_matches('b').trim_end_matches('i');
    let binary =
        if stem.ends_with(char::is_alphabetic) { format!("{stem}ib") } else { stem.into() };
    match binary.parse::<bytesize::ByteSize>() {
        Ok(size) if size.as_u64() >= LEAST_MEMORY => Ok(size.as_u64() as usize),
        _ => Err("give a size of 1M or more, such as 512M or 2G".to_owned()),
    }
}
