//! A table file, opened once and scanned any number of times.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use skep_layout::{Column, Format, HiveType, SortColumn};

use super::columnar::Columnar;
use super::counting::CountingReader;
use super::fault::{Fault, Outcome};
use super::orc::OrcFile;
use super::parquet::ParquetFile;
use super::scan::{Batches, Scan};
use super::text::TextFile;
use super::{conform, sniff};
use crate::{Error, Location, Result, Source, Stamp};

#[derive(Clone)]
pub struct FileReader {
    source: Source,
    pub(super) columns: Arc<[Column]>,
    pub(super) contents: Contents,
}

#[derive(Clone)]
pub(super) enum Contents {
    /// No bytes at all, which is how Hive writes an empty bucket.
    Nothing,
    Columnar(Arc<dyn Columnar>),
    Text(TextFile),
}

impl FileReader {
    /// Reads the footer. `columns` are all the stored columns that the table declares.
    pub fn open(
        location: &Location,
        expected: Option<&Stamp>,
        format: &Format,
        columns: &[Column],
    ) -> Result<Self> {
        let source = location.open(expected)?;
        let contents = match Contents::open(&source, format) {
            Ok(Contents::Text(_)) if !matches!(sniff(&source)?, Format::Text(_)) => {
                return Err(in_other_format(
                    &source,
                    format,
                    Error::damaged(location, "it is not text"),
                ));
            }
            Err(damage @ Error::Damaged { .. }) => {
                return Err(in_other_format(&source, format, damage));
            }
            opened => opened?,
        };
        Ok(Self { source, columns: columns.into(), contents })
    }

    /// The same file under other declared columns, without reading its footer again.
    pub fn with_columns(self, columns: &[Column]) -> Self {
        Self { columns: columns.into(), ..self }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The footer's count. A text file has none.
    pub fn rows(&self) -> Option<u64> {
        let counted = !matches!(self.contents, Contents::Text(_));
        counted.then(|| self.blocks().last().map_or(0, |block| block.end))
    }

    /// The rows of each row group or stripe. A text file has none.
    pub fn blocks(&self) -> &[Range<u64>] {
        self.columnar().map_or(&[], |file| file.blocks())
    }

    /// The order that the footer claims, which proves nothing.
    pub fn sorting(&self) -> Vec<SortColumn> {
        self.columnar().map(|file| file.sorting()).unwrap_or_default()
    }

    /// The file's own columns, in lower case, each with its Hive type if it has one.
    pub fn stored_columns(&self) -> Vec<(String, Option<HiveType>)> {
        let fields = self.columnar().into_iter().flat_map(|file| file.fields());
        fields.map(|field| (field.name().to_lowercase(), conform::hive_type(field))).collect()
    }

    /// The stored columns, and fields of structs, that a rewrite would lose.
    pub fn undeclared_columns(&self) -> Vec<String> {
        let mut undeclared = Vec::new();
        let Some(file) = self.columnar() else { return undeclared };
        for (position, field) in file.fields().iter().enumerate() {
            let name = field.name().to_lowercase();
            let declared = match self.is_positional() {
                true => self.columns.get(position),
                false => self.columns.iter().find(|column| column.name == name),
            };
            match declared {
                Some(Column { name, data_type, .. }) => {
                    conform::undeclared_fields(name, field.data_type(), data_type, &mut undeclared);
                }
                None => undeclared.push(name),
            }
        }
        undeclared
    }

    /// Fails with [`Error::SchemaMismatch`] unless every declared column can be read.
    pub fn check_schema(&self) -> Result<()> {
        let check = || {
            self.check_kinship()?;
            self.columns.iter().try_for_each(|column| self.place_of(column).map(drop))
        };
        check().map_err(|fault| fault.reading(self.source.location()))
    }

    pub fn scan(&self, scan: &Scan) -> Result<Batches> {
        self.check_kinship().map_err(|fault| fault.reading(self.source.location()))?;
        Batches::new(self, scan)
    }

    pub(super) fn declared(&self, name: &str) -> Result<&Column> {
        self.columns.iter().find(|column| column.name == name).ok_or_else(|| {
            skep_layout::Error::UnknownColumn { name: name.to_owned(), hint: String::new() }.into()
        })
    }

    /// Where a declared column is among the stored ones; `None` if it was added later.
    pub(super) fn place_of(&self, column: &Column) -> Outcome<Option<usize>> {
        let Some(file) = self.columnar().filter(|_| self.rows() != Some(0)) else {
            return Ok(None);
        };
        let fields = file.fields();
        let place = match self.is_positional() {
            true => self.columns.iter().take(fields.len()).position(|c| c.name == column.name),
            false => conform::find(fields, &column.name)?,
        };
        match place.map(|place| &fields[place]) {
            Some(field) if !conform::fits(field.data_type(), &column.data_type) => {
                let stored = conform::hive_type(field)
                    .map_or_else(|| field.data_type().to_string(), |hive| hive.to_string());
                let Column { name, data_type, .. } = column;
                Err(Fault::Mismatch(format!(
                    "column `{name}` is declared as {data_type}, but stored as {stored}"
                )))
            }
            _ => Ok(place),
        }
    }

    fn columnar(&self) -> Option<&dyn Columnar> {
        match &self.contents {
            Contents::Columnar(file) => Some(file.as_ref()),
            _ => None,
        }
    }

    /// Old versions of Hive did not store the names of columns.
    fn is_positional(&self) -> bool {
        let placeholder = |(at, name): (usize, &String)| *name == format!("_col{at}");
        self.columnar()
            .is_some_and(|file| file.fields().iter().map(|f| f.name()).enumerate().all(placeholder))
    }

    /// Another table's file would read as rows of NULLs.
    fn check_kinship(&self) -> Outcome<()> {
        let Some(file) = self.columnar().filter(|_| self.rows() != Some(0)) else { return Ok(()) };
        let stored =
            |column: &Column| !matches!(conform::find(file.fields(), &column.name), Ok(None));
        if self.columns.is_empty() || self.columns.iter().any(stored) || self.is_positional() {
            return Ok(());
        }
        let names = file.fields().iter().map(|field| field.name()).take(8).join(", ");
        Err(Fault::Mismatch(format!("it has none of the table's columns; its own are {names}")))
    }
}

impl Contents {
    fn open(source: &Source, format: &Format) -> Result<Self> {
        let counting = CountingReader::new(source);
        counting.decode(|| {
            Ok(match format {
                Format::Unsupported(name) => {
                    return Err(Fault::Unsupported(format!("skep does not read {name} files")));
                }
                _ if source.is_empty() => Self::Nothing,
                Format::Parquet => Self::Columnar(Arc::new(ParquetFile::open(&counting)?)),
                Format::Orc => Self::Columnar(Arc::new(OrcFile::open(&counting)?)),
                Format::Text(options) => Self::Text(TextFile::open(source, options)?),
            })
        })
    }
}

/// Names the file's real format, if that is why it did not open.
fn in_other_format(source: &Source, declared: &Format, damage: Error) -> Error {
    match (sniff(source), declared) {
        (_, Format::Unsupported(_)) | (Ok(Format::Text(_)), _) => damage,
        (Ok(found), _) if found == *declared => damage,
        (Ok(found), _) => Error::Unsupported {
            location: source.location().clone(),
            cause: format!("its format is {found}, but the table is stored as {declared}"),
        },
        (Err(error), _) => error,
    }
}

impl std::fmt::Debug for FileReader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("FileReader").field(self.source.location()).finish()
    }
}
