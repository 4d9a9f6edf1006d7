//! `skep hms` and `skep export`.

use std::time::Duration;

use skep_engine::hms::{Action, Pulled, Push, Target, Transfer};

use crate::terminal::{self, counted};
use crate::{Context, Outcome, Result};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    direction: Direction,
}

#[derive(clap::Subcommand)]
enum Direction {
    /// Register a metastore's tables here, as external tables
    Pull(TransferArgs),
    /// Create or update tables in a metastore, as external tables
    Push {
        #[command(flatten)]
        shared: TransferArgs,
        /// The only engine that uses the metastore; hive3 and trino are given version 2 buckets
        #[arg(long = "for", value_name = "ENGINE")]
        engine: Option<Engine>,
    },
}

#[derive(clap::Args)]
struct TransferArgs {
    /// thrift://HOST:PORT, glue://REGION, or for a pull the https:// address of an Iceberg REST catalog
    #[arg(value_name = "ADDRESS")]
    uri: String,
    /// Tables, in which * stands for any text: sales.orders, 'sales.*'
    #[arg(required = true, value_name = "DB.TABLE")]
    tables: Vec<String>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// How long to wait for each answer
    #[arg(long, default_value_t = 20, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    table: String,
    /// Who will read the table
    #[arg(long = "for", value_name = "ENGINE")]
    engine: Engine,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Engine {
    Hive,
    Hive3,
    Trino,
    Spark,
    Glue,
    Athena,
}

impl From<Engine> for Target {
    fn from(engine: Engine) -> Self {
        match engine {
            Engine::Hive => Self::Hive,
            Engine::Hive3 => Self::Hive3,
            Engine::Trino => Self::Trino,
            Engine::Spark => Self::Spark,
            Engine::Glue => Self::Glue,
            Engine::Athena => Self::Athena,
        }
    }
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let (shared, engine) = match &args.direction {
        Direction::Pull(shared) => (shared, None),
        Direction::Push { shared, engine } => (shared, *engine),
    };
    let transfer = Transfer {
        uri: shared.uri.clone(),
        tables: shared.tables.clone(),
        timeout: Duration::from_secs(shared.timeout),
        dry_run: shared.dry_run,
        reader: engine.map(Target::from),
    };
    let session = context.session()?;
    let lines: Vec<String> = match args.direction {
        Direction::Pull(_) => session.pull(&transfer)?.iter().map(describe_pull).collect(),
        Direction::Push { .. } => session.push(&transfer)?.iter().map(describe_push).collect(),
    };
    terminal::print_lines(&lines.join("\n"))?;
    match args.direction {
        _ if transfer.dry_run => context.status("dry run: nothing was changed"),
        Direction::Pull(_) => {
            context.status("buckets and keys are only claims until skep check proves them")
        }
        Direction::Push { .. } => {}
    }
    Ok(Outcome::Fine)
}

pub fn export(args: ExportArgs, context: &Context) -> Result<Outcome> {
    terminal::print_lines(context.session()?.export(&args.table, args.engine.into())?.trim_end())?;
    Ok(Outcome::Fine)
}

fn describe_pull(Pulled { name, action, partitions }: &Pulled) -> String {
    let partitions =
        (*partitions > 0).then(|| format!(", {}", counted(*partitions as u64, "partition")));
    format!("{name}: {}{}", verb(*action), partitions.unwrap_or_default())
}

fn describe_push(push: &Push) -> String {
    let partitions = [
        (push.added_partitions(), "added"),
        (push.updated_partitions(), "updated"),
        (push.other_partitions, "only in the metastore, and left there"),
    ];
    let mut parts = vec![format!("{}: {}", push.name, verb(push.action))];
    for (count, what) in partitions.into_iter().filter(|&(count, _)| count > 0) {
        parts.push(format!("{} {what}", counted(count as u64, "partition")));
    }
    for key in &push.keys.new {
        parts.push(format!("key {} set {}", key.name, if key.rely { "RELY" } else { "NORELY" }));
    }
    parts.extend(push.keys.dropped().map(|key| format!("key {} dropped", key.name)));
    for key in &push.keys.left_out {
        parts.push(format!(
            "key {} left out, as the metastore lacks its parent's primary key",
            key.name
        ));
    }
    parts.join(", ")
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Create => "created",
        Action::Update => "updated",
        Action::Keep => "unchanged",
    }
}
