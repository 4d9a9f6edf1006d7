//! `skep cluster`: the nodes that `--cluster` sends work to.

use std::net::IpAddr;
use std::time::Duration;

use skep_engine::cluster::{self, Address, Executor, SCHEDULER_PORT, Scheduler};

use crate::{Context, Outcome, Result};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    node: Node,
    /// The address to listen on
    #[arg(long, global = true, default_value = "127.0.0.1", value_name = "IP")]
    bind: IpAddr,
}

#[derive(clap::Subcommand)]
enum Node {
    /// Start the one node that hands out work
    Scheduler {
        #[arg(long, default_value_t = SCHEDULER_PORT)]
        port: u16,
        /// The seconds of silence after which an executor's work goes to the others
        #[arg(long, default_value_t = 30, value_name = "SECONDS")]
        executor_timeout: u64,
    },
    /// Start a node that does work, within --threads and --memory
    Executor {
        /// The scheduler to join
        #[arg(long, default_value = "df://127.0.0.1:50050", value_name = "URL")]
        scheduler: Address,
        /// The name by which other nodes reach this one [default: the bound address]
        #[arg(long, value_name = "HOST")]
        advertise: Option<String>,
        /// A folder or S3 address under which it may read and write; repeatable
        #[arg(long = "root", default_value = ".", value_name = "PLACE")]
        roots: Vec<String>,
        /// The port that serves results
        #[arg(long, default_value_t = SCHEDULER_PORT + 1)]
        port: u16,
    },
}

pub fn run(Args { node, bind }: Args, context: &Context) -> Result<Outcome> {
    match node {
        Node::Scheduler { port, executor_timeout } => {
            let executor_timeout = Duration::from_secs(executor_timeout);
            cluster::run_scheduler(
                &Scheduler { bind, port, executor_timeout },
                context.resources(),
            )?;
        }
        Node::Executor { scheduler, advertise, port, roots } => {
            let executor = Executor { scheduler, bind, advertise, port, roots };
            cluster::run_executor(&executor, context.resources())?;
        }
    }
    Ok(Outcome::Fine)
}
