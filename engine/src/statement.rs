//! Sends each statement to the module that runs it.

use skep_hiveql::{ExplainMode, Statement};

use crate::error::refuse;
use crate::insert::modify;
use crate::{Result, Session, Sink, ddl, index, insert, query, show, statistics, temporary, views};

pub(crate) fn run(session: &mut Session, statement: &Statement, sink: &mut dyn Sink) -> Result<()> {
    let mut on_temporary = temporary::session_for(session, statement)?;
    let session = on_temporary.as_mut().unwrap_or(session);
    match statement {
        Statement::Query(select) => query::select(session, select, sink),
        Statement::Explain { mode, statement } => explain(session, *mode, statement, sink),
        Statement::Insert(inserts) => insert::insert(session, inserts),
        Statement::Modify(statement) => {
            modify::modify(session, statement).map(|counts| sink.modified(counts))
        }
        Statement::LoadData(load) => insert::load_data(session, load),
        Statement::CreateDatabase(create) => ddl::create_database(session, create),
        Statement::DropDatabase { name, if_exists, cascade } => {
            ddl::drop_database(session, name, *if_exists, *cascade)
        }
        Statement::Use(database) => session.use_database(database),
        Statement::CreateTable(create) if create.or_replace => {
            insert::create_or_replace(session, create)
        }
        Statement::CreateTable(create) if create.query.is_some() => {
            insert::create_as(session, create)
        }
        Statement::CreateTable(create) => ddl::create_table(session, create),
        Statement::DropTable { name, if_exists, purge } => {
            ddl::drop_table(session, name, *if_exists, *purge)
        }
        Statement::AlterTable { name, change } => ddl::alter_table(session, name, change),
        Statement::Truncate { name, partition } => ddl::truncate(session, name, partition),
        Statement::RepairPartitions(name) => ddl::recover_partitions(session, name),
        Statement::CreateView(create) => views::create(session, create),
        Statement::DropView { name, if_exists } => ddl::drop_view(session, name, *if_exists),
        Statement::CreateIndex(create) => index::create(session, create),
        Statement::RebuildIndex { name, table, partition } => {
            index::rebuild(session, name, table, partition)
        }
        Statement::DropIndex { name, table, if_exists } => {
            index::drop(session, name, table, *if_exists)
        }
        Statement::Analyze(analyze) => statistics::analyze(session, analyze),
        Statement::Show(what) => show::show(session, what, sink),
        Statement::Describe(describe) if describe.column.is_some() => {
            statistics::describe_column(session, describe, sink)
        }
        Statement::Describe(describe) => show::describe(session, describe, sink),
        Statement::DescribeDatabase(name) => show::describe_database(session, name, sink),
        Statement::DescribeFunction(name) => {
            sink.text(&format!("{}\n", skep_dialect::functions::usage(name)?))
        }
        Statement::Set { key, value } => session.set(key, value),
        Statement::ShowSetting(key) => show::settings(session, key.as_deref(), sink),
        Statement::Reset => session.reset(),
    }
}

/// Whether it leaves anything behind once the session ends.
pub(crate) fn writes(statement: &Statement) -> bool {
    use Statement::{
        Describe, DescribeDatabase, DescribeFunction, Explain, Query, Reset, Set, Show,
        ShowSetting, Use,
    };
    !matches!(
        statement,
        Query(_)
            | Explain { .. }
            | Use(_)
            | Show(_)
            | Describe(_)
            | DescribeDatabase(_)
            | DescribeFunction(_)
            | Set { .. }
            | ShowSetting(_)
            | Reset
    )
}

/// Of a statement that writes, only the query is shown, and nothing is written.
fn explain(
    session: &Session,
    mode: ExplainMode,
    statement: &Statement,
    sink: &mut dyn Sink,
) -> Result<()> {
    let queries = match statement {
        Statement::Query(select) => vec![select],
        Statement::Insert(inserts) => inserts.iter().map(|insert| &insert.query).collect(),
        Statement::CreateTable(create) => create.query.iter().collect(),
        Statement::Modify(statement) => {
            return query::explain(mode, || modify::plan(session, statement), sink);
        }
        _ => Vec::new(),
    };
    if queries.is_empty() {
        refuse!("EXPLAIN takes a query, or a statement that writes rows");
    }
    queries
        .into_iter()
        .try_for_each(|select| query::explain(mode, || query::plan(session, select), sink))
}
