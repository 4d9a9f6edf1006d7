//! An open warehouse, with a current database and settings.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use skep_dialect::functions;
use skep_hiveql::settings::{self, DEFINITIONS, Setting, Settings};
use skep_hiveql::{
    Located, Name, Parameters, Query, Statement, Variables, parse_script, parse_script_with,
};
use skep_layout::{DEFAULT_DATABASE, TableName};
use skep_metastore::{Change, Commit, Table, TableKind, Transaction, Warehouse};
use skep_runtime::Resources;
use skep_storage::Location;

use crate::error::refuse;
use crate::temporary::Temporary;
use crate::{Error, Result, Rows, Sink, history, index, query, statement};

/// An open warehouse, with a current database and settings. Any number of sessions, in any number of
/// processes, may share a warehouse.
#[derive(Debug, Clone)]
pub struct Session {
    lasting: Warehouse,
    temporary: Arc<OnceLock<Temporary>>,
    /// Statements act on the temporary tables, and not on the lasting ones.
    acts_on_temporary: bool,
    resources: Resources,
    settings: Settings,
    variables: Variables,
    database: String,
    command_flags: String,
}

/// The query that ends a script, from [`Session::start`].
pub struct PendingQuery {
    session: Session,
    query: Query,
}

impl PendingQuery {
    pub fn run(self, sink: &mut dyn Sink) -> Result<()> {
        query::select(&self.session, &self.query, sink)
    }
}

impl Session {
    /// Opens the warehouse in a directory, with all cores and a quarter of the memory. It is made on first use.
    pub fn open(directory: impl AsRef<str>) -> Result<Self> {
        Self::open_with(directory, Resources::default())
    }

    pub fn open_with(directory: impl AsRef<str>, resources: Resources) -> Result<Self> {
        let location = Location::parse(directory.as_ref())?;
        let Some(root) = location.local_path() else {
            refuse!(
                "the warehouse holds a SQLite file, so it must be local; give each table a LOCATION under {location}"
            );
        };
        let resources = resources.with_spill_directory(Warehouse::spill_directory(root));
        let session = Self {
            lasting: open_warehouse(root, &resources)?,
            temporary: Arc::default(),
            acts_on_temporary: false,
            resources,
            settings: Settings::default(),
            variables: Variables::default(),
            database: DEFAULT_DATABASE.to_owned(),
            command_flags: String::new(),
        };
        session.apply_settings();
        Ok(session)
    }

    /// What to put at the end of a command line that skep suggests, such as ` -w lake`, so that it
    /// reaches this warehouse.
    pub fn with_command_flags(self, command_flags: String) -> Self {
        Self { command_flags, ..self }
    }

    /// This session with other threads and another cancel flag, for work that runs beside its own.
    pub fn with_resources(&self, resources: Resources) -> Result<Self> {
        let resources =
            resources.with_spill_directory(Warehouse::spill_directory(self.lasting.root()));
        let session = Self {
            lasting: open_warehouse(self.lasting.root(), &resources)?,
            resources,
            ..self.clone()
        };
        session.apply_settings();
        Ok(session)
    }

    /// Parses a whole script, then runs its statements in order until one fails.
    pub fn execute(&mut self, script: &str, sink: &mut dyn Sink) -> Result<()> {
        let statements = parse_script(script, &self.variables)?;
        self.run(&statements, statements.len(), sink)
    }

    /// Runs a script with values for its `?` or `:name`. A query at its end is given back instead of
    /// being run, so that its rows can be taken on another thread.
    pub fn start(
        &mut self,
        script: &str,
        parameters: Parameters,
        sink: &mut dyn Sink,
    ) -> Result<Option<PendingQuery>> {
        let statements = parse_script_with(script, &self.variables, parameters)?;
        let last = statements.last().and_then(|last| {
            if let Statement::Query(query) = &last.statement { Some(query.clone()) } else { None }
        });
        self.run(&statements, statements.len() - usize::from(last.is_some()), sink)?;
        Ok(last.map(|query| PendingQuery { session: self.clone(), query }))
    }

    /// Runs the first `count` statements of a script.
    fn run(&mut self, statements: &[Located], count: usize, sink: &mut dyn Sink) -> Result<()> {
        let _directory = self.lasting.hold_directory();
        for (position, located) in statements[..count].iter().enumerate() {
            self.resources.check_cancelled()?;
            let _span = tracing::info_span!("statement", line = located.line).entered();
            statement::run(self, &located.statement, sink).map_err(|mut cause| {
                let mut unrun = statements[position + 1..].iter();
                if cause.is_closed_pipe()
                    && let Some(write) = unrun.find(|later| statement::writes(&later.statement))
                {
                    cause = Error::Invalid(format!(
                        "its result was not read to the end, so the statement at line {} did not run",
                        write.line
                    ));
                }
                match statements.len() {
                    1 => cause,
                    _ => Error::InScript { line: located.line, cause: cause.into() },
                }
            })?;
        }
        Ok(())
    }

    /// Runs a script, and gives its last result in memory.
    ///
    /// ```
    /// use skep_engine::arrow::array::AsArray;
    ///
    /// # let home = tempfile::tempdir()?;
    /// let mut session = skep_engine::Session::open(home.path().to_string_lossy())?;
    /// session.set("hivevar:city", "Oslo")?;
    /// let rows = session.query("SELECT upper('${city}')")?;
    /// assert_eq!(rows.batches[0].column(0).as_string::<i32>().value(0), "OSLO");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn query(&mut self, script: &str) -> Result<Rows> {
        let mut rows = Rows::default();
        self.execute(script, &mut rows)?;
        Ok(rows)
    }

    /// `SET name=value`. A name that starts with `hivevar:` is a variable.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        if settings::definition(name).is_some_and(|known| known.setting == Setting::Mounts) {
            skep_storage::set_mounts(value)?;
            self.lasting.forget_places();
        }
        if let Some(notice) = self.settings.set(name, value).map_err(Error::Invalid)? {
            self.resources.notice(notice);
        }
        self.variables.set(name, value);
        self.apply_settings();
        Ok(())
    }

    /// The database in which unqualified names are looked up.
    pub fn database(&self) -> &str {
        &self.database
    }

    /// The names that a statement might use, for completion: databases, tables, columns,
    /// functions and settings.
    pub fn vocabulary(&self) -> Result<Vec<String>> {
        let mut words = functions::names();
        words.extend(DEFINITIONS.iter().flat_map(|known| known.names).map(|name| name.to_string()));
        words.extend(self.lasting.databases()?.into_iter().map(|database| database.name));
        for Table { name, spec, .. } in self.visible_tables()? {
            words.extend(spec.all_columns().map(|column| column.name.clone()));
            words.push(if name.database == self.database { name.table } else { name.to_string() });
        }
        Ok(words)
    }

    /// The one that the statement acts on.
    pub(crate) fn warehouse(&self) -> &Warehouse {
        self.temporary_warehouse().filter(|_| self.acts_on_temporary).unwrap_or(&self.lasting)
    }

    /// The one in which a query finds this table.
    pub(crate) fn home_of(&self, name: &TableName) -> Result<&Warehouse> {
        Ok(match self.temporary_warehouse() {
            Some(temporary) if temporary.find_table(name)?.is_some() => temporary,
            _ => &self.lasting,
        })
    }

    pub(crate) fn temporary_warehouse(&self) -> Option<&Warehouse> {
        self.temporary.get().map(|temporary| &temporary.warehouse)
    }

    pub(crate) fn acts_on_temporary(&self) -> bool {
        self.acts_on_temporary
    }

    pub(crate) fn is_temporary(&self, name: &TableName) -> Result<bool> {
        Ok(!std::ptr::eq(self.home_of(name)?, &self.lasting))
    }

    /// This session, acting on its temporary tables, of which there may now be some in `database`.
    pub(crate) fn among_temporary_tables(&self, database: &str) -> Result<Self> {
        self.lasting.database(database)?;
        if self.temporary.get().is_none() {
            let _first_wins =
                self.temporary.set(Temporary::new(&self.resources.without_cluster())?);
        }
        let session = Self {
            acts_on_temporary: true,
            resources: self.resources.without_cluster(),
            ..self.clone()
        };
        if session.warehouse().database(database).is_err() {
            session.warehouse().create_database(database, None, None, Default::default())?;
        }
        Ok(session)
    }

    /// The tables and views that a query can name, in name order.
    pub(crate) fn visible_tables(&self) -> Result<Vec<Table>> {
        let mut tables = self
            .temporary_warehouse()
            .map_or(Ok(Vec::new()), |temporary| temporary.tables(None))?;
        tables.extend(self.lasting.tables(None)?);
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        tables.dedup_by(|lasting, temporary| lasting.name == temporary.name);
        Ok(tables)
    }

    /// As in Hive, dropping what is not there is no error, unless a setting makes it one.
    pub(crate) fn nothing_to_drop(
        &self,
        missing: impl std::fmt::Display,
        if_exists: bool,
    ) -> Result<()> {
        match self.settings.flag(Setting::IgnoreMissing) {
            _ if if_exists => {}
            true => self.resources.notice(format!("nothing was dropped: {missing}")),
            false => refuse!("{missing}"),
        }
        Ok(())
    }

    pub(crate) fn resources(&self) -> &Resources {
        &self.resources
    }

    /// To read files makes no warehouse, not even for its spill.
    pub(crate) fn resources_for_files(&self) -> Resources {
        match self.lasting.exists() {
            true => self.resources.clone(),
            false => self.resources.clone().with_spill_directory(std::env::temp_dir()),
        }
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn command_flags(&self) -> &str {
        &self.command_flags
    }

    pub(crate) fn variables(&self) -> &Variables {
        &self.variables
    }

    pub(crate) fn use_database(&mut self, name: &str) -> Result<()> {
        self.database = self.lasting.database(name)?.name;
        Ok(())
    }

    pub(crate) fn reset(&mut self) -> Result<()> {
        if std::mem::take(&mut self.settings).is_stated(Setting::Mounts) {
            skep_storage::set_mounts("")?;
        }
        self.variables.reset();
        self.apply_settings();
        Ok(())
    }

    fn apply_settings(&self) {
        let seconds = self.settings.number(Setting::LockTimeout);
        self.lasting.set_lock_timeout(Duration::from_secs(seconds));
    }

    pub(crate) fn resolve(&self, name: &Name) -> TableName {
        name.resolve(&self.database)
    }

    pub(crate) fn table(&self, name: &Name) -> Result<Table> {
        let name = self.resolve(name);
        let home = self.home_of(&name)?;
        Ok(home.up_to_date(home.table(&name)?)?)
    }

    /// A table whose rows and definition statements may change.
    pub(crate) fn writable_table(&self, name: &TableName) -> Result<Table> {
        let table = self.alterable_table(name)?;
        if table.spec.format.is_lakehouse() {
            return Err(read_only(name, &table.spec.format));
        }
        Ok(table)
    }

    /// A table of which statements may change at least what skep itself declares, such as its keys.
    pub(crate) fn alterable_table(&self, name: &TableName) -> Result<Table> {
        let table = self.warehouse().table(name)?;
        match &table.kind {
            TableKind::Managed | TableKind::External => Ok(table),
            TableKind::View { .. } => refuse!("{name} is a view; name the table beneath it"),
            TableKind::Index { of } => refuse!(
                "{name} holds an index of {of} and is read-only; use ALTER INDEX … REBUILD or DROP INDEX"
            ),
        }
    }

    /// Commits a statement's change, and tells what it took away.
    pub(crate) fn commit(&self, transaction: Transaction, change: impl Into<Change>) -> Result<()> {
        let commits = self.land(transaction, change.into())?;
        let lines = commits
            .iter()
            .filter(|_| !self.acts_on_temporary)
            .filter_map(|commit| history::closing_line(self, commit));
        lines.for_each(|line| self.resources.status(line));
        Ok(())
    }

    /// Commits a change together with what it means for the tables' indexes.
    pub(crate) fn land(&self, transaction: Transaction, mut change: Change) -> Result<Vec<Commit>> {
        index::upkeep(self, &transaction, &mut change)?;
        change.trash = self
            .acts_on_temporary
            .then_some(Duration::ZERO)
            .or(self.settings.stated_period(Setting::TrashHours));
        Ok(transaction.commit(change)?)
    }
}

fn open_warehouse(root: &std::path::Path, resources: &Resources) -> Result<Warehouse> {
    Ok(Warehouse::open(root, resources.clone())?.with_catalogs(Arc::new(skep_hms::IcebergCatalogs)))
}

pub(crate) fn read_only(name: &TableName, format: &skep_layout::Format) -> Error {
    Error::Invalid(format!(
        "{name} is stored as {format}, which skep only reads: every change must be a commit to the table's own log\n  help: write it with its own engine, such as Spark or Trino, or copy its rows with CREATE TABLE … AS"
    ))
}
