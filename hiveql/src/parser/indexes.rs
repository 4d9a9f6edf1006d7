//! `CREATE INDEX` and `ALTER INDEX`.

use skep_layout::IndexKind;

use crate::cursor::Cursor;
use crate::error::{Fault, Result};
use crate::{CreateIndex, Statement};

const HANDLER_PACKAGE: &str = "org.apache.hadoop.hive.ql.index.";

impl Cursor<'_, '_> {
    pub(super) fn create_index(&mut self) -> Result<Statement> {
        let name = self.name("an index name")?;
        let table = self.indexed_table()?;
        let columns = self.column_names()?;
        self.expect("AS")?;
        Ok(Statement::CreateIndex(CreateIndex {
            name,
            table,
            columns,
            kind: self.index_kind()?,
            deferred: self.after("WITH", |cursor| cursor.expect("DEFERRED REBUILD"))?.is_some(),
            properties: self.after("IDXPROPERTIES", Cursor::properties)?.unwrap_or_default(),
            index_table: self.after("IN TABLE", Cursor::table_name)?,
            format: self.format()?,
            comment: self.comment()?,
        }))
    }

    pub(super) fn rebuild_index(&mut self) -> Result<Statement> {
        let name = self.name("an index name")?;
        let (table, partition) = (self.indexed_table()?, self.partition()?);
        self.expect("REBUILD")?;
        Ok(Statement::RebuildIndex { name, table, partition })
    }

    /// `ON [TABLE] name`
    pub(super) fn indexed_table(&mut self) -> Result<crate::Name> {
        self.expect("ON")?;
        self.eat("TABLE");
        self.table_name()
    }

    fn index_kind(&mut self) -> Result<IndexKind> {
        let at = self.offset();
        let handler = self.text("COMPACT, AGGREGATE or BITMAP")?.to_lowercase();
        match handler.strip_prefix(HANDLER_PACKAGE).unwrap_or(&handler) {
            "compact" | "compact.compactindexhandler" => Ok(IndexKind::Compact),
            "aggregate" | "aggregateindexhandler" => Ok(IndexKind::Aggregate),
            "bitmap" | "bitmap.bitmapindexhandler" => Ok(IndexKind::Bitmap),
            _ => Err(Fault::new(at, "an index is 'COMPACT', 'AGGREGATE' or 'BITMAP'")),
        }
    }
}
