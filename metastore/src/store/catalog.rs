//! Rows about databases, tables and the journal.

use rusqlite::{Params, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::to_string;
use skep_layout::TableName;

use super::{Rows, from_portable, portable, room_for};
use crate::{Database, Error, Result, Table, TableId};

const TABLE_COLUMNS: &str = "id, database, name, kind, location, spec, created";

impl Rows<'_> {
    pub fn databases(&self) -> Result<Vec<Database>> {
        self.databases_where("TRUE", [])
    }

    pub fn database(&self, name: &str) -> Result<Option<Database>> {
        Ok(self.databases_where("name = ?", [name])?.pop())
    }

    fn databases_where(&self, condition: &str, values: impl Params) -> Result<Vec<Database>> {
        let sql =
            format!("SELECT name, location, comment, properties FROM databases WHERE {condition}");
        self.select(&sql, values, |row| {
            Ok(Database {
                name: row.get(0)?,
                location: from_portable(self.root, text(row, 1)?)?,
                comment: row.get(2)?,
                properties: json(row, 3)?,
            })
        })
    }

    /// False if the name is taken.
    pub fn insert_database(&self, database: &Database) -> Result<bool> {
        let Database { name, location, comment, properties } = database;
        let values = params![name, portable(self.root, location), comment, to_string(properties)?];
        let is_new = self.run("INSERT OR IGNORE INTO databases VALUES (?, ?, ?, ?)", values)? == 1;
        reads_back(
            name,
            self.database(name).map(|stored| !is_new || stored.as_ref() == Some(database)),
        )?;
        Ok(is_new)
    }

    pub fn delete_database(&self, name: &str) -> Result<()> {
        self.run("DELETE FROM databases WHERE name = ?", [name]).map(drop)
    }

    pub fn tables(&self, database: Option<&str>) -> Result<Vec<Table>> {
        match database {
            Some(database) => self.tables_where("database = ? ORDER BY name", [database]),
            None => self.tables_where("TRUE ORDER BY database, name", []),
        }
    }

    pub fn table(&self, name: &TableName) -> Result<Option<Table>> {
        Ok(self.tables_where("database = ? AND name = ?", [&name.database, &name.table])?.pop())
    }

    pub fn table_by_id(&self, id: TableId) -> Result<Option<Table>> {
        Ok(self.tables_where("id = ?", [id.0])?.pop())
    }

    /// The directories of one table or of all, with those of partitions that lie elsewhere.
    pub(super) fn locations(&self, only: Option<TableId>) -> Result<Vec<(TableId, String)>> {
        let sql = "SELECT id, location FROM tables WHERE id BETWEEN ?1 AND ?2
                   UNION ALL SELECT table_id, declaration ->> 'location' FROM partitions
                   WHERE table_id BETWEEN ?1 AND ?2 AND declaration ->> 'location' NOT NULL";
        let ids = only.map_or([i64::MIN, i64::MAX], |id| [id.0; 2]);
        self.select(sql, ids, |row| Ok((TableId(row.get(0)?), row.get(1)?)))
    }

    fn tables_where(&self, condition: &str, values: impl Params) -> Result<Vec<Table>> {
        self.select(
            &format!("SELECT {TABLE_COLUMNS} FROM tables WHERE {condition}"),
            values,
            |row| {
                Ok(Table {
                    id: TableId(row.get(0)?),
                    name: TableName { database: row.get(1)?, table: row.get(2)? },
                    kind: json(row, 3)?,
                    location: from_portable(self.root, text(row, 4)?)?,
                    spec: json(row, 5)?,
                    created: row.get(6)?,
                })
            },
        )
    }

    pub fn put_table(&self, table: &Table) -> Result<()> {
        let Table { id, name, spec, kind, location, created } = table;
        let (kind, location, spec) =
            (to_string(kind)?, portable(self.root, location), to_string(spec)?);
        let values = params![id.0, name.database, name.table, kind, location, spec, created];
        let sql = format!("REPLACE INTO tables ({TABLE_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)");
        self.note_written(*id);
        self.run(&sql, values)?;
        reads_back(name, self.table(name).map(|stored| stored.as_ref() == Some(table)))
    }

    pub fn delete_table(&self, id: TableId) -> Result<()> {
        self.note_written(id);
        for rows in ["partitions", "files", "facts", "loads"] {
            self.run(&format!("DELETE FROM {rows} WHERE table_id = ?"), [id.0])?;
        }
        self.run("DELETE FROM tables WHERE id = ?", [id.0]).map(drop)
    }

    /// The id of each unfinished commit, and the tables that it locked.
    pub fn unfinished_commits(&self) -> Result<Vec<(String, Vec<TableName>)>> {
        self.select("SELECT id, tables FROM journal", [], |row| Ok((row.get(0)?, json(row, 1)?)))
    }

    pub fn journal<Step: DeserializeOwned>(&self, id: &str) -> Result<Option<Vec<Step>>> {
        Ok(self.select("SELECT steps FROM journal WHERE id = ?", [id], |row| json(row, 0))?.pop())
    }

    /// The id and tables of each commit that is in place, but has not put its old files away.
    pub fn cleanups(&self) -> Result<Vec<(String, Vec<TableName>)>> {
        if !self.has_history()? {
            return Ok(Vec::new());
        }
        self.select("SELECT id, tables FROM cleanups", [], |row| Ok((row.get(0)?, json(row, 1)?)))
    }

    pub fn cleanup<Step: DeserializeOwned>(&self, id: &str) -> Result<Option<Vec<Step>>> {
        Ok(self.select("SELECT steps FROM cleanups WHERE id = ?", [id], |row| json(row, 0))?.pop())
    }

    pub fn defer_cleanup(&self, id: &str) -> Result<()> {
        self.run("INSERT INTO cleanups SELECT * FROM journal WHERE id = ?", [id]).map(drop)
    }

    pub fn delete_cleanup(&self, id: &str) -> Result<()> {
        self.run("DELETE FROM cleanups WHERE id = ?", [id]).map(drop)
    }

    pub fn insert_journal(
        &self,
        id: &str,
        tables: &[TableName],
        steps: &[impl Serialize],
    ) -> Result<()> {
        let values = params![id, to_string(tables)?, room_for(&steps)?];
        self.run("INSERT INTO journal VALUES (?, ?, ?)", values)?;
        self.fill_room("journal", "steps", &steps)
    }

    pub fn delete_journal(&self, id: &str) -> Result<()> {
        self.run("DELETE FROM journal WHERE id = ?", [id]).map(drop)
    }

    pub(crate) fn select<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.sql.prepare_cached(sql)?.query_and_then(values, read)?.collect()
    }

    pub(crate) fn run(&self, sql: &str, values: impl Params) -> Result<usize> {
        Ok(self.sql.prepare_cached(sql)?.execute(values)?)
    }
}

pub(crate) fn text<'a>(row: &'a Row, column: usize) -> Result<&'a str> {
    let bytes = row.get_ref(column)?.as_bytes().map_err(rusqlite::Error::from)?;
    Ok(str::from_utf8(bytes).map_err(rusqlite::Error::from)?)
}

pub(crate) fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    parse(text(row, column)?)
}

/// A nested type takes three levels of JSON for each of its own, which soon passes the usual limit.
pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.disable_recursion_limit();
    Ok(T::deserialize(&mut parser)?)
}

/// One definition that could not be read would stop every command that lists them.
fn reads_back(name: impl ToString, is_same: Result<bool>) -> Result<()> {
    let cause = match is_same {
        Ok(true) => return Ok(()),
        Ok(false) => "it would have another location; name one that is valid UTF-8".to_owned(),
        Err(cause) => cause.to_string(),
    };
    Err(Error::Unstorable { name: name.to_string(), cause })
}
