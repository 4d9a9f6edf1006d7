//! `ROW FORMAT` and `STORED AS`.

use skep_layout::{Format, JsonSerde};

use crate::cursor::Cursor;
use crate::error::{Fault, Result};
use crate::{Properties, storage};

/// The clauses of `ROW FORMAT DELIMITED` in Hive's order, with the SerDe property that each sets.
pub(crate) const DELIMITED_CLAUSES: [(&str, &str); 6] = [
    ("FIELDS TERMINATED BY", "field.delim"),
    ("ESCAPED BY", "escape.delim"),
    ("COLLECTION ITEMS TERMINATED BY", "collection.delim"),
    ("MAP KEYS TERMINATED BY", "mapkey.delim"),
    ("LINES TERMINATED BY", "line.delim"),
    ("NULL DEFINED AS", "serialization.null.format"),
];

/// The two clauses, which only together name a format.
#[derive(Default)]
pub(super) struct StorageClauses {
    at: usize,
    row_format: Option<(Option<String>, Properties)>,
    stored_as: Option<StoredAs>,
}

enum StoredAs {
    Named(Format),
    InputClass(String),
}

impl StorageClauses {
    pub fn serde_properties(&self) -> Properties {
        self.row_format.as_ref().map(|(_, properties)| properties.clone()).unwrap_or_default()
    }

    pub fn format(self) -> Result<Option<Format>> {
        let has_row_format = self.row_format.is_some();
        let (serde, properties) = self.row_format.unwrap_or_default();
        let input = match &self.stored_as {
            None if !has_row_format => return Ok(None),
            None => None,
            Some(StoredAs::InputClass(class)) => Some(class.as_str()),
            Some(StoredAs::Named(format @ Format::Json(_))) if serde.is_none() => {
                return Ok(Some(format.clone()));
            }
            Some(StoredAs::Named(format)) => match storage::classes(format) {
                Some(classes) => Some(classes.input),
                None => return Ok(Some(format.clone())),
            },
        };
        let format = storage::format(serde.as_deref(), input, &properties);
        format.map(Some).map_err(|error| Fault::new(self.at, error.to_string()))
    }
}

impl Cursor<'_, '_> {
    /// `[ROW FORMAT …] [STORED AS …]`
    pub(super) fn format(&mut self) -> Result<Option<Format>> {
        let mut clauses = StorageClauses::default();
        if self.eat("ROW") {
            self.row_format(&mut clauses)?;
        }
        if self.eat("STORED") {
            self.stored_as(&mut clauses)?;
        }
        clauses.format()
    }

    /// What follows `ROW`.
    pub(super) fn row_format(&mut self, clauses: &mut StorageClauses) -> Result<()> {
        self.expect("FORMAT")?;
        clauses.at = self.offset();
        if self.one_of(&["DELIMITED", "SERDE"])? == "SERDE" {
            return self.serde(clauses);
        }
        let mut properties = Properties::new();
        let starts =
            |cursor: &Self, words: &str| words.split(' ').next().is_some_and(|w| cursor.at(w));
        while let Some((words, key)) =
            DELIMITED_CLAUSES.iter().find(|(words, _)| starts(self, words))
        {
            self.expect(words)?;
            properties.insert((*key).to_owned(), self.text("a character")?);
        }
        clauses.row_format = Some((None, properties));
        Ok(())
    }

    /// What follows `SERDE`.
    pub(super) fn serde(&mut self, clauses: &mut StorageClauses) -> Result<()> {
        clauses.at = self.offset();
        let serde = self.text("a class name")?;
        let properties = self.after("WITH SERDEPROPERTIES", Cursor::properties)?;
        clauses.row_format = Some((Some(serde), properties.unwrap_or_default()));
        Ok(())
    }

    /// What follows `STORED`.
    pub(super) fn stored_as(&mut self, clauses: &mut StorageClauses) -> Result<()> {
        if self.at("BY") {
            return Err(self.unsupported("storage handlers"));
        }
        self.expect("AS")?;
        if self.at("DIRECTORIES") {
            return Err(self.unsupported("a directory for each skewed value"));
        }
        self.file_format(clauses)
    }

    /// What follows `STORED AS`.
    pub(super) fn file_format(&mut self, clauses: &mut StorageClauses) -> Result<()> {
        const WORDS: [&str; 10] = [
            "PARQUET",
            "JSONFILE",
            "ORC",
            "TEXTFILE",
            "INPUTFORMAT",
            "RCFILE",
            "SEQUENCEFILE",
            "AVRO",
            "PARQUETFILE",
            "ORCFILE",
        ];
        clauses.stored_as = Some(match self.one_of(&WORDS)? {
            "PARQUET" | "PARQUETFILE" => StoredAs::Named(Format::Parquet),
            "ORC" | "ORCFILE" => StoredAs::Named(Format::Orc),
            "AVRO" => StoredAs::Named(Format::Avro),
            "JSONFILE" => StoredAs::Named(Format::Json(JsonSerde::Hive)),
            "TEXTFILE" => StoredAs::Named(Format::Text(Default::default())),
            "INPUTFORMAT" => {
                let input = self.text("a class name")?;
                self.expect("OUTPUTFORMAT")?;
                self.text("a class name")?;
                StoredAs::InputClass(input)
            }
            other => StoredAs::Named(Format::Unsupported(other.to_owned())),
        });
        Ok(())
    }
}
