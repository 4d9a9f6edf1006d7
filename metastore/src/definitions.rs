//! Looks up databases and tables, and vets new ones.

use std::collections::BTreeMap;

use skep_layout::file_name::is_hidden;
use skep_layout::{DEFAULT_DATABASE, TableName, TableSpec, suggest};
use skep_storage::{EntryKind, Location};

use crate::loads::LEDGER_OBJECT;
use crate::remote::LOCK_OBJECT;
use crate::trash::{KEPT_IN_S3, TRASH_IN_S3};
use crate::{Database, DirectoryGuard, Error, Result, Table, TableKind, Warehouse, disk};

impl Warehouse {
    /// In name order, with the default one, whose tables lie directly in the warehouse.
    pub fn databases(&self) -> Result<Vec<Database>> {
        let mut databases = self.store.read(|rows| rows.databases())?;
        databases.push(self.default_database());
        databases.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(databases)
    }

    pub fn database(&self, name: &str) -> Result<Database> {
        if name == DEFAULT_DATABASE {
            return Ok(self.default_database());
        }
        if let Some(database) = self.store.read(|rows| rows.database(name))? {
            return Ok(database);
        }
        let hint = suggest::hint(name, self.databases()?.iter().map(|database| &database.name));
        Err(Error::NoSuchDatabase { name: name.to_owned(), hint })
    }

    fn default_database(&self) -> Database {
        Database {
            name: DEFAULT_DATABASE.to_owned(),
            location: self.location(),
            comment: None,
            properties: BTreeMap::new(),
        }
    }

    pub fn create_database(
        &self,
        name: &str,
        location: Option<Location>,
        comment: Option<String>,
        properties: BTreeMap<String, String>,
    ) -> Result<()> {
        TableName::validate_part("database", name)?;
        let location = location.unwrap_or_else(|| self.location().join(&format!("{name}.db")));
        let database = Database { name: name.to_owned(), location, comment, properties };
        if name == DEFAULT_DATABASE || !self.store.write(|rows| rows.insert_database(&database))? {
            return Err(Error::DatabaseExists(database.name));
        }
        Ok(())
    }

    /// Tables, views and index tables in name order, of one database or of all.
    pub fn tables(&self, database: Option<&str>) -> Result<Vec<Table>> {
        if let Some(name) = database {
            self.database(name)?;
        }
        self.store.read(|rows| rows.tables(database))
    }

    /// The tables with a foreign key to one of these, and their index tables, in name order.
    pub fn dependents(&self, parents: &[TableName]) -> Result<Vec<Table>> {
        self.store.read(|rows| rows.dependents(parents))
    }

    /// For a script, whose statements would otherwise each look at every table.
    pub fn hold_directory(&self) -> DirectoryGuard {
        DirectoryGuard::new(&self.store)
    }

    /// For when the same locations have come to mean other places.
    pub fn forget_places(&self) {
        self.store.forget_places();
    }

    pub fn find_table(&self, name: &TableName) -> Result<Option<Table>> {
        self.store.read(|rows| rows.table(name))
    }

    /// The error suggests a near name.
    pub fn table(&self, name: &TableName) -> Result<Table> {
        if let Some(table) = self.find_table(name)? {
            return Ok(table);
        }
        let known = self.tables(Some(&name.database))?;
        let hint = suggest::hint(&name.table, known.iter().map(|table| &table.name.table));
        Err(Error::NoSuchTable { name: name.clone(), hint })
    }

    pub fn default_location(&self, name: &TableName) -> Result<Location> {
        name.validate()?;
        Ok(self.database(&name.database)?.location.join(&name.table))
    }

    /// Whether any file lies below the location, hidden ones included, but for skep's own in S3.
    pub fn holds_files(location: &Location) -> Result<bool> {
        let entries = crate::listing::entries(location)?.unwrap_or_default();
        let own = [LOCK_OBJECT, LEDGER_OBJECT, TRASH_IN_S3, KEPT_IN_S3];
        for entry in entries.iter().filter(|entry| !own.contains(&entry.name.as_str())) {
            let is_directory = entry.kind == EntryKind::Directory && !is_hidden(&entry.name);
            if !is_directory || Self::holds_files(&location.join(&entry.name))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Vets a new table, and stores nothing. A managed one that is laid over existing files
    /// becomes external, with a notice.
    pub fn define_table(
        &self,
        name: TableName,
        spec: TableSpec,
        kind: TableKind,
        location: Option<Location>,
    ) -> Result<Table> {
        let usual = self.default_location(&name)?;
        if self.find_table(&name)?.is_some() {
            return Err(Error::TableExists(name));
        }
        let mut table = Table::new(name, spec, kind, location.unwrap_or(usual));
        if table.is_view() {
            return Ok(table);
        }
        if table.owns_files() && Self::holds_files(&table.location)? {
            if table.is_index() {
                return Err(Error::LocationNotEmpty(table.location.to_string()));
            }
            table.kind = TableKind::External;
            self.resources.notice(format!(
                "{} already holds files, so {} is an external table: DROP TABLE will leave them",
                table.location, table.name
            ));
        }
        Ok(table)
    }

    /// Refuses a new table that would share its directory. So does its commit, but only after the work.
    pub fn vet_location(&self, table: &Table) -> Result<()> {
        self.store.read(|rows| self.check_overlap(table, rows, |_| true))
    }

    /// The definition that renames a table, as `TableChange::table` of a change that writes no
    /// files. A managed table at its usual place moves, where one rename can move it.
    pub fn renamed(&self, table: &Table, name: TableName) -> Result<Table> {
        let usual = self.default_location(&name)?;
        if self.find_table(&name)?.is_some() {
            return Err(Error::TableExists(name));
        }
        let mut renamed = Table { name, ..table.clone() };
        if let (Some(from), Some(to)) = (table.location.local_path(), usual.local_path())
            && table.owns_files()
            && table.location == self.default_location(&table.name)?
            && disk::can_rename(from, to)?
        {
            if Self::holds_files(&usual)? {
                return Err(Error::LocationNotEmpty(usual.to_string()));
            }
            renamed.location = usual;
        }
        Ok(renamed)
    }
}
