//! Rows about partitions, files and facts.

use std::collections::BTreeMap;

use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::to_string;
use skep_layout::{Bucketing, TableSpec};
use skep_storage::Stamp;

use super::Rows;
use super::catalog::{json, text};
use crate::fact::READER_VERSION;
use crate::proof::{Basis, Reading};
use crate::{Digest, Fact, FileProof, ListedFile, Partition, Result, Subject, TableId, Written};

/// No partition has this name.
const WHOLE_TABLE: &str = "/";

/// What statements said about a partition.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Declaration {
    /// It exists even with no directory.
    pub added: bool,
    /// It does not exist even with one.
    pub dropped: bool,
    /// Its objects were deleted. Some S3 servers go on listing a directory that holds none.
    pub emptied: bool,
    /// The rows that skep wrote, if the table is managed and skep wrote any file.
    pub written_rows: Option<u64>,
    /// In portable form.
    pub location: Option<String>,
    pub layout: Option<OwnLayout>,
}

/// A layout that no longer follows the table's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct OwnLayout {
    pub bucketing: Option<Bucketing>,
}

impl OwnLayout {
    pub fn unless_usual(bucketing: &Option<Bucketing>, spec: &TableSpec) -> Option<Self> {
        (*bucketing != spec.bucketing).then(|| Self { bucketing: bucketing.clone() })
    }
}

/// What is known of one partition's files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct FileRecords {
    pub basis: Basis,
    /// Boxed, as moving records about the map took a quarter of the time to parse them.
    pub files: BTreeMap<String, Box<FileRecord>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct FileRecord {
    pub stamp: Stamp,
    pub identity: Digest,
    pub written: Option<Written>,
    pub proof: Option<FileProof>,
    /// The [`READER_VERSION`] that saw it, if skep did not write it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reader: Option<u64>,
}

impl FileRecord {
    /// The rows that skep wrote or last saw in it, or 0.
    pub fn rows(&self) -> u64 {
        self.proof
            .as_ref()
            .map(|proof| proof.rows)
            .or(self.written.map(|written| written.rows))
            .unwrap_or(0)
    }

    /// False for what an earlier reader made of a file that skep did not write.
    pub fn is_current(&self) -> bool {
        self.written.is_some_and(|written| written.identity() == self.identity)
            || self.reader == Some(READER_VERSION)
    }

    /// Whether it was made of this very file, under the same claims.
    pub fn describes(&self, file: &ListedFile) -> bool {
        self.stamp == file.stamp
            && self.is_current()
            && (file.lake.is_none() || self.identity == file.stored_identity())
    }

    /// For a file that was copied or touched, and still holds what skep wrote.
    pub fn restamp(&mut self, stamp: Stamp) {
        let identity = self.written.map_or(self.identity, |written| written.identity());
        self.proof = self.proof.take().filter(|_| identity == self.identity);
        (self.stamp, self.identity) = (stamp, identity);
    }
}

impl FileRecords {
    pub fn new(spec: &TableSpec, partition: &Partition) -> Self {
        let basis = Basis::new(Reading::of(spec), partition.bucketing.as_ref());
        Self { basis, files: BTreeMap::new() }
    }

    pub fn of(spec: &TableSpec, partition: &Partition) -> Self {
        let mut records = Self::new(spec, partition);
        partition.files.iter().for_each(|file| records.insert(file));
        records
    }

    pub fn insert(&mut self, file: &ListedFile) {
        let (stamp, written, identity) = (file.stamp, file.written, file.stored_identity());
        let reader = file.known_xxh3().is_none().then_some(READER_VERSION);
        let record = FileRecord { stamp, identity, written, proof: file.proof.clone(), reader };
        self.files.insert(file.name.clone(), Box::new(record));
    }

    /// The files' records, less the proofs that were made under another definition.
    pub fn under(
        mut self,
        spec: &TableSpec,
        bucketing: Option<&Bucketing>,
    ) -> BTreeMap<String, Box<FileRecord>> {
        if !self.basis.applies_to(spec, bucketing) {
            self.files.values_mut().for_each(|record| record.proof = None);
        }
        self.files
    }
}

impl Rows<'_> {
    pub fn declarations(&self, id: TableId) -> Result<BTreeMap<String, Declaration>> {
        self.declarations_where(id, "TRUE")
    }

    /// Of the partitions that were dropped or lie elsewhere.
    pub fn unusual_declarations(&self, id: TableId) -> Result<BTreeMap<String, Declaration>> {
        self.declarations_where(
            id,
            "(declaration ->> 'dropped' OR declaration ->> 'location' NOT NULL)",
        )
    }

    fn declarations_where(
        &self,
        id: TableId,
        condition: &str,
    ) -> Result<BTreeMap<String, Declaration>> {
        let sql =
            format!("SELECT name, declaration FROM partitions WHERE table_id = ? AND {condition}");
        let rows = self.select(&sql, [id.0], |row| Ok((row.get(0)?, json(row, 1)?)))?;
        Ok(rows.into_iter().collect())
    }

    /// The partitions that have records of their files.
    pub fn recorded_partitions(&self, id: TableId) -> Result<Vec<String>> {
        self.select("SELECT partition FROM files WHERE table_id = ?", [id.0], |row| Ok(row.get(0)?))
    }

    pub fn put_declaration(&self, id: TableId, name: &str, declared: &Declaration) -> Result<()> {
        self.note_written(id);
        if *declared == Declaration::default() {
            self.run(
                "DELETE FROM partitions WHERE table_id = ? AND name = ?",
                params![id.0, name],
            )?;
        } else {
            if let Some(location) = &declared.location {
                super::from_portable(self.root, location)?;
            }
            let values = params![id.0, name, to_string(declared)?];
            self.run("REPLACE INTO partitions VALUES (?, ?, ?)", values)?;
        }
        Ok(())
    }

    pub fn files(&self, id: TableId, partition: &str) -> Result<Option<FileRecords>> {
        self.files_json(id, partition)?.map(|text| Ok(serde_json::from_str(&text)?)).transpose()
    }

    /// For a caller that parses many on several threads.
    pub fn files_json(&self, id: TableId, partition: &str) -> Result<Option<String>> {
        let sql = "SELECT records FROM files WHERE table_id = ? AND partition = ?";
        Ok(self.select(sql, params![id.0, partition], |row| Ok(row.get(0)?))?.pop())
    }

    pub fn put_files(&self, id: TableId, partition: &str, records: &FileRecords) -> Result<()> {
        let values = params![id.0, partition, to_string(records)?];
        self.run("REPLACE INTO files VALUES (?, ?, ?)", values).map(drop)
    }

    /// Forgets the partition's files and its own facts.
    pub fn delete_contents(&self, id: TableId, partition: &str) -> Result<()> {
        for rows in ["files", "facts"] {
            let sql = format!("DELETE FROM {rows} WHERE table_id = ? AND partition = ?");
            self.run(&sql, params![id.0, partition])?;
        }
        Ok(())
    }

    pub fn facts(&self, id: TableId, partition: Option<&str>) -> Result<Vec<Fact>> {
        let sql = "SELECT fact, payload FROM facts WHERE table_id = ? AND partition = ?";
        self.select(sql, params![id.0, partition.unwrap_or(WHOLE_TABLE)], |row| {
            Ok(Fact { payload: text(row, 1)?.into(), ..json(row, 0)? })
        })
    }

    pub fn put_fact(&self, id: TableId, fact: &Fact) -> Result<()> {
        let partition = fact.partition.as_deref().unwrap_or(WHOLE_TABLE);
        let values =
            params![id.0, partition, to_string(&fact.subject)?, to_string(fact)?, fact.payload];
        self.run("REPLACE INTO facts VALUES (?, ?, ?, ?, ?)", values).map(drop)
    }

    pub fn delete_fact(&self, id: TableId, fact: &Fact) -> Result<()> {
        let values = params![
            id.0,
            fact.partition.as_deref().unwrap_or(WHOLE_TABLE),
            to_string(&fact.subject)?
        ];
        self.run("DELETE FROM facts WHERE table_id = ? AND partition = ? AND subject = ?", values)
            .map(drop)
    }

    pub fn subjects(&self, id: TableId) -> Result<Vec<Subject>> {
        let sql = "SELECT DISTINCT subject FROM facts WHERE table_id = ?";
        self.select(sql, [id.0], |row| json(row, 0))
    }

    pub fn delete_facts(&self, id: TableId, subject: &Subject) -> Result<()> {
        let values = params![id.0, to_string(subject)?];
        self.run("DELETE FROM facts WHERE table_id = ? AND subject = ?", values).map(drop)
    }
}
