//! Sends the units of a bucket join to a cluster, with the filters and aggregation above it.
//!
//! Compiled expressions cannot travel, so an executor plans the query again from its text, and
//! runs its unit only if it arrives at the same plan over the same files.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_executor::kernels::batch::{BATCH_ROWS, Need, assemble, pick, plain, unused};
use skep_executor::kernels::stream::{Stream, coalesced, lazily};
use skep_executor::operators::units::{Share, Units, rows_of};
use skep_executor::operators::{Demand, Execution, Node, Operator, Reach, Split, Started};
use skep_hiveql::settings::DEFINITIONS;
use skep_hiveql::{Query, Statement, Variables, parse_script};
use skep_planner::QueryPlan;
use skep_runtime::{Resources, Unit};
use skep_storage::Error as StorageError;
use tempfile::{NamedTempFile, TempDir};

use crate::{Error, Result, Session};

/// All that decides a plan, beside the warehouse's contents.
#[derive(Serialize, Deserialize)]
struct Recipe {
    warehouse: PathBuf,
    sql: String,
    settings: Vec<(String, String)>,
    threads: usize,
    memory: usize,
    /// That of the coordinator's plan.
    fingerprint: u64,
}

impl Recipe {
    pub fn new(session: &Session, query: &Query, fingerprint: u64) -> Self {
        let value = |known| session.settings().value_of(known).to_owned();
        Self {
            warehouse: session.warehouse().root().to_owned(),
            sql: query.qualified_text(session.database()),
            settings: DEFINITIONS
                .iter()
                .map(|known| (known.names[0].to_owned(), value(known)))
                .collect(),
            threads: session.resources().threads(),
            memory: session.resources().memory(),
            fingerprint,
        }
    }

    /// `None` if the plan comes out differently, as one that reads the clock does.
    fn follow(&self) -> Result<Option<QueryPlan>> {
        let resources = Resources::new(self.threads, self.memory);
        let mut session = Session::open_with(self.warehouse.to_string_lossy(), resources)?;
        self.settings.iter().try_for_each(|(name, value)| session.set(name, value))?;
        let statements = parse_script(&self.sql, &Variables::default())?;
        let Some(Statement::Query(query)) = statements.first().map(|first| &first.statement) else {
            return Ok(None);
        };
        let (prepared, fingerprint) = QueryPlan::with_fingerprint(session.environment(), query)?;
        Ok((fingerprint == self.fingerprint).then_some(prepared))
    }
}

/// The buckets of one unit, joined.
#[derive(Serialize, Deserialize)]
pub struct JoinUnit {
    recipe: Arc<Recipe>,
    /// The input to follow at each step from the root to the operator to run.
    path: Vec<usize>,
    demand: Demand,
    unit: usize,
    /// Where each attempt writes a file of its own.
    directory: PathBuf,
}

impl Unit for JoinUnit {
    const KIND: &'static str = "join";
    /// An Arrow stream and its count of rows; `None` if the executor's plan differs.
    type Output = Option<(PathBuf, u64)>;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Self::Output> {
        // First, so that an executor which does not share the warehouse says so and makes none.
        let kept = NamedTempFile::new_in(&self.directory).and_then(|file| Ok(file.keep()?));
        let (file, path) = kept.map_err(StorageError::io("write to", self.directory.display()))?;
        let Some(prepared) = self.recipe.follow()? else { return Ok(None) };
        let node = self.path.iter().fold(&prepared.root, |node, input| &node.inputs[*input]);
        let one_thread = Resources::new(1, resources.memory_per_thread())
            .with_spill_directory(resources.spill_directory()?.clone());
        let sent = sent_columns(&self.demand);
        let units = node.start(self.demand, Execution::new(node, &one_thread))?;

        let schema = Arc::new(node.schema.project(&sent)?);
        let (mut writer, mut rows) = (StreamWriter::try_new(BufWriter::new(file), &schema)?, 0);
        for batch in coalesced(rows_of(&*units, self.unit), BATCH_ROWS) {
            resources.check_cancelled()?;
            let batch = plain(batch?)?;
            if batch.num_rows() > 0 {
                writer.write(&assemble(&schema, pick(&batch, &sent), batch.num_rows())?)?;
                rows += batch.num_rows() as u64;
            }
        }
        writer.finish()?;
        Ok(Some((path, rows)))
    }
}

fn sent_columns(demand: &Demand) -> Vec<usize> {
    demand.needs.iter().positions(|need| *need != Need::Nothing).collect()
}

/// The plan of a query, with its bucket joins on the cluster.
pub(crate) fn plan(session: &Session, query: &Query) -> Result<QueryPlan> {
    let (plan, fingerprint) = QueryPlan::with_fingerprint(session.environment(), query)?;
    let recipe = Arc::new(Recipe::new(session, query, fingerprint));
    Ok(plan.map_root(|root| distributed(root, &recipe, Vec::new())))
}

/// Puts a [`Distribute`] above each largest part of the plan that joins buckets and moves no rows.
fn distributed(mut node: Node, recipe: &Arc<Recipe>, path: Vec<usize>) -> Node {
    if let Reach::BucketJoin(count) = node.reach() {
        let (schema, layout) = (Arc::clone(&node.schema), node.layout.clone());
        let operator =
            Distribute { recipe: Arc::clone(recipe), path, count, ran_here: false.into() };
        return Node::new(operator, "On the cluster".to_owned(), schema, layout, vec![node]);
    }
    let below = |(at, input)| distributed(input, recipe, [path.as_slice(), &[at]].concat());
    node.inputs = std::mem::take(&mut node.inputs).into_iter().enumerate().map(below).collect();
    node
}

struct Distribute {
    recipe: Arc<Recipe>,
    path: Vec<usize>,
    count: u32,
    ran_here: AtomicBool,
}

impl Operator for Distribute {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> skep_planner::Result<Started<'a>> {
        let spill = execution.resources.spill_directory()?;
        let directory =
            TempDir::new_in(spill).map_err(StorageError::io("write to", spill.display()))?;
        let count = if let Split::Modulo(fewer) = demand.split { fewer } else { self.count };
        let unit = |unit| JoinUnit {
            recipe: Arc::clone(&self.recipe),
            path: self.path.clone(),
            demand: demand.clone(),
            unit,
            directory: directory.path().to_owned(),
        };
        let outputs = execution.resources.distribute((0..count as usize).map(unit).collect())?;
        let Some(files) = outputs.into_iter().collect() else {
            execution.resources.notice(
                "the join runs here: the cluster planned it differently, as it does if the query \
                 reads the clock or the executors see other files",
            );
            self.ran_here.store(true, Relaxed);
            return node.input().start(demand, execution);
        };
        let sent = sent_columns(&demand);
        Ok(Box::new(Returned { files, sent, schema: &node.schema, _directory: directory }))
    }

    fn counted_inputs(&self) -> bool {
        self.ran_here.load(Relaxed)
    }
}

struct Returned<'a> {
    files: Vec<(PathBuf, u64)>,
    sent: Vec<usize>,
    schema: &'a SchemaRef,
    _directory: TempDir,
}

impl Returned<'_> {
    fn widened(&self, batch: &RecordBatch) -> skep_planner::Result<RecordBatch> {
        let mut columns = vec![unused(batch.num_rows()); self.schema.fields().len()];
        self.sent
            .iter()
            .zip(batch.columns())
            .for_each(|(at, column)| columns[*at] = Arc::clone(column));
        assemble(self.schema, columns, batch.num_rows())
    }
}

impl Units for Returned<'_> {
    fn weights(&self) -> Vec<u64> {
        self.files.iter().map(|(_, rows)| *rows).collect()
    }

    fn open(&self, unit: usize, _: Share) -> Vec<Stream<'_>> {
        let (path, _) = &self.files[unit];
        vec![lazily(move || {
            let file = File::open(path).map_err(StorageError::io("read", path.display()))?;
            let batches = StreamReader::try_new_buffered(file, None)?;
            Ok(Box::new(batches.map(|batch| self.widened(&batch?))))
        })]
    }
}
