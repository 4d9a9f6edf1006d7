//! `SELECT` and `EXPLAIN`.

use std::time::Instant;

use skep_dialect::Relation;
use skep_hiveql::{ExplainMode, Name, Query};
use skep_layout::TableName;
use skep_metastore::{Snapshot, Warehouse};
use skep_planner::{Environment, Guard, QueryPlan, Tables};

use crate::constraints::{KEY_CONSTRAINTS, key_constraints};
use crate::files::FileTable;
use crate::{Result, Session, Sink, cluster};

pub(crate) fn select(session: &Session, query: &Query, sink: &mut dyn Sink) -> Result<()> {
    send(&plan(session, query)?, sink)
}

pub(crate) fn explain(
    mode: ExplainMode,
    plan: impl FnOnce() -> Result<QueryPlan>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let started = Instant::now();
    let plan = plan()?;
    sink.text(&match mode {
        ExplainMode::Plain => plan.explain(false),
        ExplainMode::Extended => format!("{}\n{}\n", plan.explain(false), plan.explain_logical()),
        ExplainMode::Analyze => {
            plan.for_each(|_, _| Ok(()))?;
            format!("{}time={:.3}s\n", plan.explain(true), started.elapsed().as_secs_f64())
        }
    })
}

pub(crate) fn plan(session: &Session, query: &Query) -> Result<QueryPlan> {
    // Temporary tables, and the copies of files, are on this machine alone.
    let is_shared = session.temporary_warehouse().is_none()
        && query.tables().all(|name| session.resolve(name).path().is_none());
    match session.resources().cluster().filter(|_| is_shared) {
        Some(_) => cluster::plan(session, query),
        None => Ok(QueryPlan::new(session.environment(), query)?),
    }
}

pub(crate) fn send(plan: &QueryPlan, sink: &mut dyn Sink) -> Result<()> {
    plan.in_order(|rows| {
        // A query that fails at once prints no header.
        let first = rows.next().transpose()?;
        sink.begin(plan.schema())?;
        first.map(Ok).into_iter().chain(rows).try_for_each(|batch| sink.batch(&batch?))
    })??;
    sink.end()
}

impl Session {
    pub(crate) fn environment(&self) -> Environment<'_> {
        Environment {
            database: self.database(),
            settings: self.settings(),
            resources: self.resources(),
            tables: self,
        }
    }
}

impl Tables for Session {
    fn warehouse_of(&self, name: &TableName) -> skep_planner::Result<&Warehouse> {
        Ok(self.home_of(name)?)
    }

    fn files(&self, path: &str) -> skep_planner::Result<(Snapshot, Guard)> {
        let FileTable { snapshot, staging, .. } =
            FileTable::open(path, &Default::default(), None, None, &self.resources_for_files())?;
        Ok((snapshot, Box::new(staging)))
    }

    /// `KEY_CONSTRAINTS`, unless a table has taken that name.
    fn system_table(&self, name: &Name) -> skep_planner::Result<Option<Relation>> {
        if name.table != KEY_CONSTRAINTS
            || self.warehouse().find_table(&self.resolve(name))?.is_some()
        {
            return Ok(None);
        }
        let (columns, batch) = key_constraints(self)?;
        Ok(Some(Relation::Rows { columns, batch }))
    }
}
