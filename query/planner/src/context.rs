//! What everyone who shapes one query's plan shares: its tables, their files, and the notes for EXPLAIN.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::AsArray;
use datafusion::common::DFSchema;
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableScan, TableSource};
use datafusion::physical_expr::execution_props::ExecutionProps;
use datafusion::physical_expr::{PhysicalExprRef, create_physical_expr};
use skep_dialect::{Catalog, Relation, equality, refuse};
use skep_executor::kernels::batch::{assemble, evaluate};
use skep_executor::operators::Node;
use skep_executor::operators::reuse::Materialized;
use skep_hiveql::settings::{Setting, Settings};
use skep_hiveql::{Name, Query};
use skep_layout::{TableName, TableSpec, TimestampUnit, Value};
use skep_metastore::{Snapshot, Table, TableKind, Warehouse};
use skep_runtime::Resources;

use super::predicates::implied;
use super::source::TableInput;
use crate::statistics::stored::Cache;
use crate::{Binding, Error, Result};

/// Snapshots by the partition filter that chose them; `None` is the whole table.
type Listings = Vec<(Option<Expr>, Arc<Snapshot>)>;

/// The columns that have turned out to need nanoseconds.
type NanosColumns = BTreeSet<(TableName, String)>;

/// Holds something, such as a lock, until it is dropped.
pub type Guard = Box<dyn Send + Sync>;

/// All that the planner is given.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    /// Where names without a database are looked up.
    pub database: &'a str,
    pub settings: &'a Settings,
    pub resources: &'a Resources,
    pub tables: &'a dyn Tables,
}

/// Where a query's tables are.
pub trait Tables {
    /// The one that has this table, which may be that of a session's temporary tables.
    fn warehouse_of(&self, name: &TableName) -> Result<&Warehouse>;

    /// The files that a path names, with what must live as long as they are read.
    fn files(&self, path: &str) -> Result<(Snapshot, Guard)>;

    /// A table that the catalog makes up, such as `KEY_CONSTRAINTS`.
    fn system_table(&self, name: &Name) -> Result<Option<Relation>>;
}

/// The state of one query's planning. It lists each table once, so that every conclusion is about
/// the same files that the scans will read.
pub(crate) struct Planning<'s> {
    environment: Environment<'s>,
    pub(crate) options: Arc<ConfigOptions>,
    pub(crate) properties: ExecutionProps,
    pub statistics: Cache,
    tables: RefCell<BTreeMap<TableName, Arc<Table>>>,
    listings: RefCell<BTreeMap<TableName, Listings>>,
    notes: RefCell<Vec<String>>,
    guards: RefCell<Vec<Guard>>,
    views: RefCell<Vec<Table>>,
    shared: RefCell<BTreeMap<usize, Arc<Materialized>>>,
    nanos: &'s RefCell<NanosColumns>,
}

impl<'s> Planning<'s> {
    /// Types are settled before the files are known. So an attempt that meets finer timestamps than
    /// it assumed is given up, and made again with those columns in nanoseconds.
    pub fn attempt<T>(
        environment: Environment,
        plan: impl Fn(&Planning) -> Result<T>,
    ) -> Result<T> {
        let nanos = RefCell::new(NanosColumns::new());
        loop {
            let known = nanos.borrow().len();
            match plan(&Planning::new(environment, &nanos)) {
                _ if nanos.borrow().len() > known => {}
                done => return done,
            }
        }
    }

    /// Ends this attempt, unless the columns are in nanoseconds already.
    pub fn require_nanos(
        &self,
        table: &TableName,
        spec: &TableSpec,
        columns: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        let coarse =
            columns.into_iter().filter(|column| spec.unit_of(column) == TimestampUnit::Micros);
        let coarse: Vec<_> = coarse.map(|column| (table.clone(), column)).collect();
        if let Some((_, column)) = coarse.first().cloned() {
            self.nanos.borrow_mut().extend(coarse);
            refuse!(
                "`{column}` of {table} needs nanoseconds; set 'skep.timestamp.unit'='ns' on the table"
            );
        }
        Ok(())
    }

    fn set_units(&self, table: &mut Table) {
        let nanos = self.nanos.borrow();
        table.spec.nanos_columns = nanos
            .iter()
            .filter(|(of, _)| *of == table.name)
            .map(|(_, column)| column.clone())
            .collect();
    }

    fn new(environment: Environment<'s>, nanos: &'s RefCell<NanosColumns>) -> Self {
        let mut options = ConfigOptions::default();
        // A join skips NULL keys faster than a filter would.
        options.optimizer.filter_null_join_keys = false;
        // Those that can be are evaluated before the optimizer runs; the rest become joins.
        options.optimizer.enable_physical_uncorrelated_scalar_subquery = false;
        options.optimizer.enable_leaf_expression_pushdown = false;
        let options = Arc::new(options);
        let mut properties = ExecutionProps::new();
        properties.mark_start_execution(Arc::clone(&options));
        Self {
            environment,
            options,
            properties,
            statistics: Cache::default(),
            tables: RefCell::default(),
            listings: RefCell::default(),
            notes: RefCell::default(),
            guards: RefCell::default(),
            views: RefCell::default(),
            shared: RefCell::default(),
            nanos,
        }
    }

    pub fn warehouse_of(&self, name: &TableName) -> Result<&'s Warehouse> {
        self.environment.tables.warehouse_of(name)
    }

    pub fn settings(&self) -> &'s Settings {
        self.environment.settings
    }

    pub fn resources(&self) -> &'s Resources {
        self.environment.resources
    }

    pub fn flag(&self, setting: Setting) -> bool {
        self.settings().flag(setting)
    }

    /// The fewest columns for which planning takes its ways for wide tables.
    pub fn many_columns(&self) -> usize {
        self.settings().number(Setting::WideColumns).max(1) as usize
    }

    /// Adds a line to EXPLAIN. False if it was there already.
    pub fn note(&self, text: impl Into<String>) -> bool {
        let (text, mut notes) = (text.into(), self.notes.borrow_mut());
        let is_new = !notes.contains(&text);
        notes.extend(is_new.then_some(text));
        is_new
    }

    pub(crate) fn take_notes(&self) -> Vec<String> {
        self.notes.take()
    }

    /// Of a query that has been bound.
    pub(crate) fn binding(&self, query: &Query) -> Binding {
        let (tables, views, database) =
            (self.tables.borrow(), self.views.borrow(), self.database().to_owned());
        let tables = tables
            .values()
            .map(AsRef::as_ref)
            .chain(&*views)
            .map(|table| (table.clone(), table.spec.nanos_columns.clone()));
        Binding { sql: query.qualified_text(&database), database, tables: tables.collect() }
    }

    /// The rows of a shared plan, which is lowered on its first use.
    pub(crate) fn materialized(
        &self,
        number: usize,
        lower: impl FnOnce() -> Result<Node>,
    ) -> Result<Arc<Materialized>> {
        let known = self.shared.borrow().get(&number).cloned();
        let rows = known.map_or_else(|| lower().map(Materialized::new), Ok)?;
        self.shared.borrow_mut().insert(number, Arc::clone(&rows));
        Ok(rows)
    }

    pub(crate) fn take_shared(&self) -> BTreeMap<usize, Arc<Materialized>> {
        self.shared.take()
    }

    /// A table to scan. Its columns are the stored ones, the partition columns and, if asked for,
    /// the virtual ones.
    pub fn table(
        &self,
        name: &TableName,
        with_virtual_columns: bool,
    ) -> Result<Arc<dyn TableSource>> {
        let known = self.tables.borrow().get(name).cloned();
        let table = match known {
            Some(table) => table,
            None => self.remember(self.warehouse_of(name)?.table(name)?),
        };
        Ok(Arc::new(TableInput::new(table, with_virtual_columns, self.flag(Setting::Pushdown))))
    }

    fn remember(&self, mut table: Table) -> Arc<Table> {
        self.set_units(&mut table);
        let mut tables = self.tables.borrow_mut();
        Arc::clone(tables.entry(table.name.clone()).or_insert_with(|| Arc::new(table)))
    }

    /// Keeps commits from all the tables that have been named so far.
    pub(crate) fn lock_tables(&self) -> Result<Vec<Guard>> {
        let mut names = BTreeMap::<_, (&Warehouse, Vec<_>)>::new();
        for name in self.tables.borrow().keys().filter(|name| name.path().is_none()) {
            let warehouse = self.warehouse_of(name)?;
            names.entry(warehouse.root()).or_insert((warehouse, Vec::new())).1.push(name.clone());
        }
        let locks = names
            .values()
            .map(|(warehouse, names)| Ok(Box::new(warehouse.read_lock(names)?) as Guard));
        self.guards.take().into_iter().map(Ok).chain(locks).collect()
    }

    /// The partitions that can hold rows which pass the scan's filters.
    pub fn snapshot(&self, scan: &TableScan) -> Result<Arc<Snapshot>> {
        let Some(input) = TableInput::of(scan) else {
            refuse!("{} is not a table of this warehouse", scan.table_name)
        };
        let spec = &input.table().spec;
        let filters = scan.filters.iter().filter_map(|filter| implied(filter, spec));
        let snapshot = self.listing(&input.table().name, spec, conjunction(filters))?;
        // Also for rules that answer from statistics or an index, and open no file.
        skep_table::admit(&snapshot).map_err(Error::other)?;
        if let Some(gap) = skep_table::gaps(&snapshot).next() {
            let table = &snapshot.table.name;
            if !self.flag(Setting::ReadPartial) {
                refuse!(
                    "cannot read all of {table}: {gap}\n  help: `skep check {table}` tells more; to answer from the rest, SET skep.read.partial=true"
                );
            }
            let notice = format!("in {table}, {gap}");
            if self.note(&notice) {
                self.resources().notice(notice);
            }
        }
        Ok(snapshot)
    }

    pub fn whole_snapshot(&self, name: &TableName) -> Result<Arc<Snapshot>> {
        if let Some(whole) = self.listed(name, &None) {
            return Ok(whole);
        }
        let whole = Arc::new(self.unchanged(self.warehouse_of(name)?.snapshot(name)?)?);
        // What is concluded from this listing must hold for the files that are scanned.
        self.listings.borrow_mut().insert(name.clone(), vec![(None, Arc::clone(&whole))]);
        Ok(whole)
    }

    fn listed(&self, name: &TableName, filter: &Option<Expr>) -> Option<Arc<Snapshot>> {
        let listings = self.listings.borrow();
        let (_, snapshot) = listings.get(name)?.iter().find(|(known, _)| known == filter)?;
        Some(Arc::clone(snapshot))
    }

    fn listing(
        &self,
        name: &TableName,
        spec: &TableSpec,
        filter: Option<Expr>,
    ) -> Result<Arc<Snapshot>> {
        let Some(expr) = &filter else { return self.whole_snapshot(name) };
        if let Some(snapshot) = self.listed(name, &filter) {
            return Ok(snapshot);
        }
        let passes = self.partition_test(expr, spec)?;
        let mut failure = None;
        let passes = |values: &[Value]| {
            let fine =
                spec.partition_columns.iter().zip(values).filter(|(_, value)| value.has_nanos());
            self.require_nanos(name, spec, fine.map(|(column, _)| column.name.clone()))
                .and_then(|()| passes(values))
        };
        let mut wanted =
            |values: &[Value]| passes(values).map_err(|error| failure = Some(error)) == Ok(true);
        let snapshot = match self.listed(name, &None) {
            Some(whole) => {
                let mut part = Snapshot::clone(&whole);
                part.partitions.retain(|partition| wanted(&partition.values));
                part
            }
            None => self.unchanged(self.warehouse_of(name)?.snapshot_where(name, wanted)?)?,
        };
        let snapshot = Arc::new(failure.map_or(Ok(snapshot), Err)?);
        let mut listings = self.listings.borrow_mut();
        listings.entry(name.clone()).or_default().push((filter, Arc::clone(&snapshot)));
        Ok(snapshot)
    }

    fn partition_test<'t>(
        &self,
        filter: &Expr,
        spec: &'t TableSpec,
    ) -> Result<impl Fn(&[Value]) -> Result<bool> + use<'t>> {
        let columns = &spec.partition_columns;
        let schema = spec.schema_of(columns);
        let filter = self.compile(filter, &DFSchema::try_from(Arc::clone(&schema))?)?;
        Ok(move |values: &[Value]| {
            let arrays = (values.iter().zip(columns)).map(|(value, column)| {
                Value::to_array([value], &column.data_type, spec.unit_of(&column.name))
            });
            let row = assemble(&schema, arrays.collect::<Result<_, _>>()?, 1)?;
            let verdict = evaluate(&filter, &row)?;
            Ok(verdict.as_boolean_opt().is_some_and(|verdict| verdict.true_count() == 1))
        })
    }

    /// Names are bound before their locks are held, so another process may have come between.
    fn unchanged(&self, mut snapshot: Snapshot) -> Result<Snapshot> {
        self.set_units(&mut snapshot.table);
        let Table { name, spec, .. } = &snapshot.table;
        let differs = |bound: &Arc<Table>| !bound.spec.all_columns().eq(spec.all_columns());
        if self.tables.borrow().get(name).is_some_and(differs) {
            refuse!("the columns of {name} changed as the query began; run it again");
        }
        Ok(snapshot)
    }

    pub fn compile(&self, expr: &Expr, schema: &DFSchema) -> Result<PhysicalExprRef> {
        let context = PhysicalPlanningContext::default();
        let expr = equality::for_evaluation(expr.clone(), schema)?;
        Ok(create_physical_expr(&expr, schema, &self.properties, &context)?)
    }
}

impl Catalog for Planning<'_> {
    fn database(&self) -> &str {
        self.environment.database
    }

    fn relation(&self, name: &Name) -> Result<Relation> {
        if let Some(rows) = self.environment.tables.system_table(name)? {
            return Ok(rows);
        }
        let name = name.resolve(self.database());
        if let Some(path) = name.path().filter(|_| self.listed(&name, &None).is_none()) {
            let (snapshot, guard) = self.environment.tables.files(path)?;
            self.listings
                .borrow_mut()
                .insert(name.clone(), vec![(None, Arc::new(self.unchanged(snapshot)?))]);
            self.guards.borrow_mut().push(guard);
        }
        let mut table = match name.path() {
            Some(_) => self.whole_snapshot(&name)?.table.clone(),
            None => self.warehouse_of(&name)?.table(&name)?,
        };
        if table.spec.format.is_lakehouse() {
            // Its columns are those of the very version that is read.
            let snapshot = self.whole_snapshot(&name)?;
            skep_table::admit(&snapshot).map_err(Error::other)?;
            if let Some(gap) = skep_table::gaps(&snapshot)
                .next()
                .filter(|_| snapshot.table.spec.columns.is_empty())
            {
                refuse!("cannot read {name}: {gap}");
            }
            table = snapshot.table.clone();
        }
        self.set_units(&mut table);
        let (name, spec) = (table.name.clone(), Arc::new(table.spec.clone()));
        if let TableKind::View { sql, .. } = table.kind.clone() {
            self.views.borrow_mut().push(table);
            return Ok(Relation::View { name, spec, sql });
        }
        self.remember(table);
        Ok(Relation::Table { source: self.table(&name, true)?, name, spec })
    }
}
