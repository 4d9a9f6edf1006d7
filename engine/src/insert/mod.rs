//! Statements that write rows: `INSERT`, `CREATE TABLE AS`, `LOAD DATA`, `DELETE`, `UPDATE` and `MERGE`.

mod feed;
mod load_data;
pub(crate) mod modify;
mod replace;

use std::collections::HashSet;
use std::slice;

use itertools::Itertools;
use skep_hiveql::{CreateTable, Insert, InsertTarget, Query, TableTarget};
use skep_layout::{Column, TimestampUnit, property};
use skep_metastore::{Change, Operation, Table, TableChange, Transaction};
use skep_planner::QueryPlan;
use skep_writer::{Mode, Request};

use self::feed::Feed;
pub(crate) use self::load_data::load_data;
pub(crate) use self::replace::create_or_replace;
use crate::error::refuse;
use crate::load::{retry, write};
use crate::{Result, Session, ddl, query, views};

/// One `INSERT` into a table, planned.
struct Branch {
    table: Table,
    request: Request,
    if_not_exists: bool,
    feed: Feed,
}

/// All branches read the tables as they were, and their rows land in one commit.
pub(crate) fn insert(session: &Session, inserts: &[Insert]) -> Result<()> {
    let (mut targets, mut directories) = (Vec::new(), Vec::new());
    for Insert { target, query } in inserts {
        match target {
            InsertTarget::Table(target) => targets.push((target, query)),
            InsertTarget::Directory { path, format } => directories.push((path, format, query)),
        }
    }
    let write_directories = || {
        (directories.iter()).try_for_each(|(path, format, query)| {
            views::write_directory(session, path, format, query)
        })
    };
    if targets.is_empty() {
        return write_directories();
    }
    let name = |(target, _): &(&TableTarget, _)| {
        session.writable_table(&session.resolve(&target.name)).map(|table| table.name)
    };
    let names: Vec<_> = targets.iter().map(name).try_collect()?;
    let transaction = session.warehouse().begin(&names)?;
    let texts = || {
        targets.iter().map(|(target, query)| {
            (
                target.name.to_string(),
                target.overwrite,
                target.partition.iter().map(|given| (&given.column, &given.value)).collect_vec(),
                &target.columns,
                query.text(),
            )
        })
    };
    let load = retry::of_statement(session, || Ok(retry::hash_of(&texts().collect_vec())))?;
    let mut branches = Vec::new();
    for ((target, query), name) in targets.iter().zip(&names) {
        if let Some(landed) =
            retry::landed_partitions(session, &session.writable_table(name)?, load.as_ref())?
        {
            let mut branch = Branch::new(session, target, query)?;
            branch.request.landed = landed;
            branches.push(branch);
        }
    }
    let mut change = Change { load, ..Change::default() };
    for name in branches.iter().map(|branch| &branch.table.name).unique() {
        let branches = branches.iter().filter(|branch| branch.table.name == *name).collect_vec();
        change.tables.push(stage(session, &transaction, &branches)?);
    }
    // The queries' read locks would keep the commit waiting.
    drop(branches);
    change.tables.iter_mut().try_for_each(|table| write::admit(session, table, false))?;
    // A directory cannot be put back, so it waits until the keys have had their say.
    if !directories.is_empty() {
        transaction.rehearse(&change)?;
    }
    write_directories()?;
    session.commit(transaction, change)
}

impl Branch {
    fn new(session: &Session, target: &TableTarget, query: &Query) -> Result<Self> {
        let table = session.writable_table(&session.resolve(&target.name))?;
        let mode = if target.overwrite { Mode::Overwrite } else { Mode::Append };
        let request = Request {
            duplicates: write::stated_duplicates(session),
            ..write::request(session, &table, &target.partition, mode)?
        };
        let filled = feed::filled_columns(&table, &request, target)?;
        let feed = Feed::new(query::plan(session, query)?, &filled, &table, session)?;
        Ok(Self { table, request, if_not_exists: target.if_not_exists, feed })
    }
}

/// Stages the branches that write to one table, of which there is at least one.
fn stage(
    session: &Session,
    transaction: &Transaction,
    branches: &[&Branch],
) -> Result<TableChange> {
    let table = &branches[0].table;
    let requests = branches.iter().map(|branch| branch.request.clone()).collect_vec();
    let mut change = TableChange::of(write::snapshot(session, table, &requests)?);
    let mut written = HashSet::new();
    for Branch { request, if_not_exists, feed, .. } in branches {
        let named = request.partition.iter().flatten().cloned().collect_vec();
        if *if_not_exists && change.before.partition(&named).is_some() {
            continue;
        }
        let plan = feed.run(&change.before, request.clone(), session)?;
        for partition in plan.partitions() {
            if !written.insert(partition.name.clone()) {
                refuse!(
                    "two INSERTs of this statement write to {}; make them one with UNION ALL",
                    skep_writer::place(&table.name, &partition.name)
                );
            }
        }
        write::stage(plan, request.mode, transaction)?.add_to(&mut change);
    }
    Ok(change)
}

pub(crate) fn create_as(session: &Session, create: &CreateTable) -> Result<()> {
    let Some(query) = &create.query else { refuse!("CREATE TABLE AS needs a query") };
    let (warehouse, name) = (session.warehouse(), session.resolve(&create.name));
    name.validate()?;
    let transaction = warehouse.begin(slice::from_ref(&name))?;
    let load = retry::of_statement(session, || Ok(retry::hash_of(&query.text())))?;
    if let Some(table) = warehouse.find_table(&name)?
        && (create.if_not_exists
            || retry::landed_partitions(session, &table, load.as_ref())?.is_none())
    {
        return Ok(());
    }
    let query = query::plan(session, query)?;
    let mut table = ddl::define_table(session, create, Some(result_columns(&query)?))?;
    let (feed, request) = feed_new_table(session, query, &mut table)?;
    let mut change = write::creation(session, table)?;
    let plan = feed.run(&change.before, request, session)?;
    write::stage(plan, Mode::Fill, &transaction)?.add_to(&mut change);
    change.operation = Some(Operation::Create);
    drop(feed);
    write::admit(session, &mut change, false)?;
    session.commit(transaction, Change { load, ..change.into() })
}

fn result_columns(query: &QueryPlan) -> Result<Vec<Column>> {
    match query.columns().iter().map(|column| &column.name).duplicates().next() {
        Some(twice) => {
            refuse!("the query has two columns named `{twice}`; give one another name with AS")
        }
        None => Ok(query.columns().to_vec()),
    }
}

/// Also gives the table the unit that the query's timestamps need.
fn feed_new_table(
    session: &Session,
    query: QueryPlan,
    table: &mut Table,
) -> Result<(Feed, Request)> {
    let names = query.columns().iter().map(|column| column.name.clone()).collect_vec();
    if let Some(lacking) = table.spec.all_columns().find(|column| !names.contains(&column.name)) {
        refuse!("the query has no column `{}` to partition by; add one with AS", lacking.name);
    }
    if feed::timestamp_units(&query)
        .all_equal_value()
        .is_ok_and(|unit| unit == TimestampUnit::Nanos)
    {
        table.spec.properties.entry(property::TIMESTAMP_UNIT.into()).or_insert("ns".into());
    }
    Ok((
        Feed::new(query, &names, table, session)?,
        write::request(session, table, &Vec::new(), Mode::Fill)?,
    ))
}
