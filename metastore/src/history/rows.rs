//! Rows about commits and loads.

use rusqlite::{Params, params};
use serde_json::to_string;
use skep_layout::TableName;

use super::{Entry, Image};
use crate::loads::{ANYWHERE, Landed, Ledger};
use crate::store::catalog::{json, parse};
use crate::store::{Rows, room_for};
use crate::{Result, TableId};

impl Rows<'_> {
    /// Newest first. A name stands for the table that has it, and for those dropped under it.
    pub fn entries(&self, name: Option<&TableName>) -> Result<Vec<Entry>> {
        let Some(name) = name else { return self.entries_where("TRUE", []) };
        let condition = "table_id IN (
            SELECT id FROM tables WHERE database = ?1 AND name = ?2
            UNION SELECT table_id FROM history
            WHERE database = ?1 AND name = ?2 AND details ->> 'drops'
              AND table_id NOT IN (SELECT id FROM tables))";
        self.entries_where(condition, [&name.database, &name.table])
    }

    pub fn entries_of(&self, transaction: &str) -> Result<Vec<Entry>> {
        self.entries_where("transaction_id = ?", [transaction])
    }

    /// The table's entries whose trash has not gone.
    pub fn uncleared(&self, table: TableId) -> Result<Vec<Entry>> {
        self.entries_where("table_id = ? AND expires IS NOT NULL", [table.0])
    }

    pub fn expired(&self, now: i64) -> Result<Vec<Entry>> {
        // The subquery keeps SQLite on the index, where the order would have it scan every commit.
        self.entries_where("id IN (SELECT id FROM history WHERE expires <= ?)", [now])
    }

    fn entries_where(&self, condition: &str, values: impl Params) -> Result<Vec<Entry>> {
        if !self.has_history()? {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT id, transaction_id, table_id, database, name, details, expires,
                    EXISTS (SELECT 1 FROM images WHERE images.id = history.id)
             FROM history WHERE {condition} ORDER BY id DESC"
        );
        self.select(&sql, values, |row| {
            Ok(Entry {
                id: row.get::<_, i64>(0)? as u64,
                transaction: row.get(1)?,
                table: TableId(row.get(2)?),
                name: TableName { database: row.get(3)?, table: row.get(4)? },
                details: json(row, 5)?,
                expires: row.get(6)?,
                has_image: row.get(7)?,
            })
        })
    }

    /// False for a metastore of the first version, which this user may read but not migrate.
    pub fn has_history(&self) -> Result<bool> {
        Ok(self.sql.table_exists(None, "history")?)
    }

    /// Gives the entry's id, and ends the table's brief entries.
    pub fn insert_entry(
        &self,
        entry: &Entry,
        is_brief: bool,
        image: Option<&Image>,
    ) -> Result<u64> {
        let Entry { transaction, table, name, details, expires, .. } = entry;
        // Each commit ends the brief entry before it, so only the table's last can be one.
        let sql = "SELECT id FROM history WHERE expires > 0 AND is_brief
                   AND id = (SELECT max(id) FROM history WHERE table_id = ?)";
        for id in self.select(sql, [table.0], |row| Ok(row.get::<_, i64>(0)?))? {
            self.expire(id as u64, 0)?;
        }
        let values = params![
            transaction,
            table.0,
            name.database,
            name.table,
            to_string(details)?,
            expires,
            is_brief
        ];
        self.run("INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values)?;
        let id = self.sql.last_insert_rowid();
        if let Some(image) = image {
            self.run("INSERT INTO images VALUES (?, ?)", params![id, room_for(image)?])?;
            self.fill_room("images", "image", image)?;
        }
        Ok(id as u64)
    }

    pub fn image(&self, id: u64) -> Result<Option<Image>> {
        Ok(self
            .select("SELECT image FROM images WHERE id = ?", [id as i64], |row| json(row, 0))?
            .pop())
    }

    /// Ends the time in which a commit can be undone, and says when its trash is to be cleared.
    /// False if that time had ended before.
    pub fn expire(&self, id: u64, clear_at: i64) -> Result<bool> {
        let sql = "UPDATE history SET expires = ? WHERE id = ? AND expires IS NOT NULL";
        self.run(sql, [clear_at, id as i64])?;
        self.forget_image(id)
    }

    pub fn forget_image(&self, id: u64) -> Result<bool> {
        Ok(self.run("DELETE FROM images WHERE id = ?", [id as i64])? == 1)
    }

    pub fn mark_cleared(&self, id: u64) -> Result<()> {
        self.run("UPDATE history SET expires = NULL WHERE id = ?", [id as i64])?;
        self.forget_image(id).map(drop)
    }

    pub fn loads(&self, table: TableId) -> Result<Ledger> {
        let sql = "SELECT load_id, landed FROM loads WHERE table_id = ?";
        let loads = self.select(sql, [table.0], |row| {
            let older =
                Landed { content: None, partitions: [ANYWHERE.to_owned()].into(), spread: 1 };
            let landed: Option<String> = row.get(1)?;
            Ok((row.get(0)?, landed.as_deref().map_or(Ok(older), parse)?))
        })?;
        Ok(Ledger(loads.into_iter().collect()))
    }

    /// Writes only the loads that differ from the stored ones.
    pub fn put_loads(&self, table: TableId, ledger: &Ledger) -> Result<()> {
        let stored = self.loads(table)?;
        for id in stored.0.keys().filter(|id| !ledger.0.contains_key(*id)) {
            self.run("DELETE FROM loads WHERE table_id = ? AND load_id = ?", params![table.0, id])?;
        }
        for (id, load) in ledger.0.iter().filter(|(id, load)| stored.0.get(*id) != Some(load)) {
            let values = params![table.0, id, crate::now(), to_string(load)?];
            self.run("REPLACE INTO loads VALUES (?, ?, ?, ?)", values)?;
        }
        Ok(())
    }
}
