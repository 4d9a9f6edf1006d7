//! `skep check`.

use std::path::PathBuf;

use itertools::Itertools;
use skep_engine::check::dbt::{Places, Tests};
use skep_engine::check::{
    CheckOptions, Claim, ClaimForm, Definitions, Group, check_ddl, check_files, is_path,
};
use skep_engine::{Error, Result};

use crate::context::Context;
use crate::findings::{self, Audit};
use crate::load::Reading;
use crate::outcome::Outcome;
use crate::scripts;
use crate::sql::assignment;

#[derive(clap::Args)]
pub struct Args {
    /// Tables, such as orders or 'ods.*' [default: all]. With a slash: a folder, file, glob or S3 address. With --ddl or --dbt, also the directory of the files
    #[arg(id = "subjects", value_name = "TABLE-OR-PATH")]
    tables: Vec<String>,
    /// Check the tables that these files create, with no warehouse; - is standard input
    #[arg(long, value_name = "FILE-OR-GLOB")]
    ddl: Vec<String>,
    /// A value for ${NAME} in the DDL
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    hivevar: Vec<(String, String)>,
    /// Check only the partitions that meet a condition, such as "dt >= '2024-01-01'"
    #[arg(long = "where", value_name = "FILTER")]
    filter: Option<String>,
    /// Read every file again, whatever is proven
    #[arg(long)]
    full: bool,
    /// Check only some of: files, placement, order, keys, indexes
    #[arg(long, value_delimiter = ',', value_name = "GROUPS")]
    only: Vec<Group>,
    /// Write every row behind the findings to this directory, as Parquet
    #[arg(long, value_name = "DIR")]
    rows_to: Option<String>,
    /// Keep the proofs of paths and of --ddl tables here, so that the next check reads only new files
    #[arg(long, value_name = "DIR-OR-S3")]
    state: Option<String>,
    /// Of an Iceberg table, check this snapshot, branch or tag; of a Delta table, this version
    #[arg(long, value_name = "ID", allow_negative_numbers = true)]
    snapshot: Option<String>,
    #[command(flatten)]
    reporting: findings::Args,
    #[command(flatten)]
    claims: Claims,
    #[command(flatten)]
    reading: Reading,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Claims to prove besides the declared ones; each may be repeated")]
struct Claims {
    /// No two rows have the same values in these columns; rows with a NULL are not compared
    #[arg(long, value_name = "COLUMNS")]
    unique: Vec<String>,
    /// Unique, and never NULL
    #[arg(long, value_name = "COLUMNS")]
    primary_key: Vec<String>,
    /// Never NULL
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    not_null: Vec<String>,
    /// Every row has a match in a table or path, such as 'user_id=./users.csv(id)'
    #[arg(long, value_name = "COLUMNS=PARENT(COLUMNS)", value_parser = Claim::references)]
    references: Vec<Claim>,
    /// The tests of dbt's schema.yml or manifest.json
    #[arg(long, value_name = "FILE")]
    dbt: Vec<PathBuf>,
}

impl Claims {
    fn stated(&self) -> impl Iterator<Item = Claim> {
        let lists = [
            (ClaimForm::PrimaryKey, &self.primary_key),
            (ClaimForm::Unique, &self.unique),
            (ClaimForm::NotNull, &self.not_null),
        ];
        let claims = lists.into_iter().flat_map(|(form, lists)| {
            lists.iter().map(move |columns| Claim::new(form.clone(), columns.split(',')))
        });
        claims.chain(self.references.iter().cloned())
    }
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    args.reporting.report(context, || audit(&args, context))
}

pub fn as_json(args: &Args, context: &Context) -> Result<String> {
    args.reporting.as_json(context, || audit(args, context))
}

fn audit(args: &Args, context: &Context) -> Result<Audit> {
    let (project, resources) = (context.project(), context.resources());
    let mut options = CheckOptions {
        only: args.only.clone(),
        full: args.full,
        filter: args.filter.clone(),
        claims: project.claims().iter().cloned().chain(args.claims.stated()).collect(),
        rows_to: args.rows_to.clone(),
        state: args.state.clone().or(project.state.clone()),
        snapshot: args.snapshot.clone(),
        input: args.reading.options(),
    };
    let only_paths = !args.tables.is_empty() && args.tables.iter().all(|table| is_path(table));
    let ddl = if !args.ddl.is_empty() || context.names_a_warehouse() || only_paths {
        &args.ddl
    } else {
        &project.ddl
    };
    let definitions = (!ddl.is_empty())
        .then(|| {
            Ok::<_, Error>(Definitions::read(
                &scripts::read(&scripts::find(ddl)?),
                &args.hivevar,
                resources,
            ))
        })
        .transpose()?;
    if definitions.is_none() && !args.hivevar.is_empty() {
        return Err(Error::Invalid("--hivevar fills in DDL, so it needs --ddl".to_owned()));
    }

    let (mut subjects, mut audit) = (args.tables.clone(), Audit::default());
    if !args.claims.dbt.is_empty() {
        let (directories, chosen): (Vec<_>, Vec<_>) =
            args.tables.iter().cloned().partition(|table| is_path(table));
        let known = match &definitions {
            Some(definitions) => definitions.names(),
            None if only_paths => Vec::new(),
            None => context.session()?.checkable_tables()?,
        };
        let places = Places {
            tables: &known,
            directory: directories.first().filter(|_| definitions.is_none()).map(String::as_str),
        };
        let mut tested = Vec::new();
        for file in &args.claims.dbt {
            let (claims, skipped) = Tests::read(file)?.claims(&places);
            tested.extend(claims.iter().filter_map(|claim| claim.table.clone()));
            options.claims.extend(claims);
            audit.skipped.extend(skipped);
        }
        if tested.is_empty() {
            let reasons = audit
                .skipped
                .iter()
                .map(|skipped| format!("\n  {}: {}", skipped.test, skipped.reason))
                .join("");
            return Err(Error::Invalid(format!("none of dbt's tests can run{reasons}")));
        }
        subjects = if chosen.is_empty() { tested.into_iter().unique().collect() } else { chosen };
        subjects.extend(directories.into_iter().filter(|_| definitions.is_some()));
    }

    let listed = if subjects.is_empty() { project.paths() } else { Vec::new() };
    let needs_names = options.claims.iter().any(Claim::names_a_table);
    let check = |subjects: &[String]| match !subjects.is_empty()
        && subjects.iter().all(|subject| is_path(subject))
    {
        true if !needs_names => check_files(subjects, &options, resources),
        false if args.state.is_some() => Err(Error::Invalid(
            "a warehouse keeps its own proofs; --state is for paths and --ddl".to_owned(),
        )),
        _ => context.session()?.check(subjects, &options),
    };
    audit.tables = match &definitions {
        Some(definitions) => check_ddl(definitions, &subjects, &options, resources)?,
        None if !listed.is_empty() && !context.names_a_warehouse() => Vec::new(),
        None => check(&subjects)?,
    };
    if !listed.is_empty() {
        audit.tables.extend(check(&listed)?);
    }
    Ok(audit)
}
