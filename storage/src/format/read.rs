//! A table file, opened once and scanned any number of times.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::new_empty_array;
use arrow::datatypes::{DataType, FieldRef, Fields, TimeUnit};
use itertools::Itertools;
use roaring::RoaringTreemap;
use skep_layout::{Column, Format, HiveType, ReadOptions, SortColumn, TimestampUnit, read_options};

use super::arrays::leaf_types;
use super::avro::AvroFile;
use super::columnar::{Columnar, Leaf};
use super::conversion::{Conversion, Conversions};
use super::counting::CountingReader;
use super::fault::{Fault, Outcome};
use super::mapping::{MappedField, Mapping};
use super::marks::{Stored, TimeMarks};
use super::orc::OrcFile;
use super::parquet::ParquetFile;
use super::scan::{Batches, Scan};
use super::text::TextFile;
use super::{conform, sniff};
use crate::{Error, Location, Result, Source, Stamp};

/// The first place of each name, and whether it has another.
type Places = HashMap<String, (usize, bool)>;

fn places_of(names: impl Iterator<Item = String>) -> Places {
    let mut places = Places::with_capacity(names.size_hint().0);
    for (at, name) in names.enumerate() {
        places
            .entry(name)
            .and_modify(|(_, is_repeated)| *is_repeated = true)
            .or_insert((at, false));
    }
    places
}

#[derive(Clone)]
pub struct FileReader {
    source: Source,
    pub(super) columns: Arc<[Column]>,
    /// Where the declared and the stored columns are by name, so that a wide scan need not search for each.
    places: Arc<OnceLock<[Places; 2]>>,
    pub(super) contents: Contents,
    pub(super) options: Arc<ReadOptions>,
    pub(super) mapping: Option<Arc<Mapping>>,
    /// The numbers of the rows that no scan gives.
    pub(super) deleted: Option<Arc<RoaringTreemap>>,
}

#[derive(Clone)]
pub(super) enum Contents {
    /// No bytes at all, which is how Hive writes an empty bucket.
    Nothing,
    Columnar(Arc<dyn Columnar>),
    Avro(Arc<AvroFile>),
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
        Ok(Self {
            source,
            columns: columns.into(),
            places: Arc::default(),
            contents,
            options: Arc::default(),
            mapping: None,
            deleted: None,
        })
    }

    /// The same file, read as its table's properties say.
    pub fn with_options(self, options: &Arc<ReadOptions>) -> Self {
        Self { options: Arc::clone(options), ..self }
    }

    /// The same file under other declared columns, without reading its footer again.
    pub fn with_columns(self, columns: &[Column]) -> Self {
        self.with_shared_columns(columns.into())
    }

    /// [`Self::with_columns`], with no copy of them for each file.
    pub fn with_shared_columns(self, columns: Arc<[Column]>) -> Self {
        Self { columns, places: Arc::default(), ..self }
    }

    /// The same file under the columns of a mapping.
    pub fn with_mapping(self, mapping: Mapping) -> Self {
        Self {
            columns: mapping.fields.iter().map(MappedField::column).collect(),
            mapping: Some(mapping.into()),
            places: Arc::default(),
            ..self
        }
    }

    /// The others keep their numbers, and [`Self::rows`] counts all.
    pub fn without_rows(self, deleted: Arc<RoaringTreemap>) -> Self {
        Self { deleted: Some(deleted).filter(|rows| !rows.is_empty()), ..self }
    }

    /// Whether the column's values come from the file.
    pub fn stores(&self, column: &Column) -> bool {
        matches!(self.place_of(column), Ok(Some(_)))
    }

    pub(super) fn mapped(&self, column: &Column) -> Option<&MappedField> {
        self.mapping.as_ref()?.field(&column.name)
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The footer's count. A text or Avro file has none.
    pub fn rows(&self) -> Option<u64> {
        let counted = !matches!(self.contents, Contents::Text(_) | Contents::Avro(_));
        counted.then(|| self.blocks().last().map_or(0, |block| block.end))
    }

    /// The rows of each row group or stripe. A text file has none.
    pub fn blocks(&self) -> &[Range<u64>] {
        self.columnar().map_or(&[], |file| file.blocks())
    }

    /// The rows of one of so many parts: whole row groups or stripes, where there are enough to go round.
    pub fn rows_of_part(&self, part: usize, parts: usize) -> Range<u64> {
        let (blocks, rows) = (self.blocks(), self.rows().unwrap_or(0));
        let start_of = |part: usize| match blocks.len() < parts {
            true => rows * part as u64 / parts as u64,
            false => blocks.get(blocks.len() * part / parts).map_or(rows, |block| block.start),
        };
        start_of(part)..start_of(part + 1)
    }

    /// The order that the footer claims, which proves nothing.
    pub fn sorting(&self) -> Vec<SortColumn> {
        self.columnar().map(|file| file.sorting()).unwrap_or_default()
    }

    /// The file's own columns, in lower case, each with its Hive type if it has one.
    pub fn stored_columns(&self) -> Vec<(String, Option<HiveType>)> {
        let column = |(place, field): (usize, &FieldRef)| {
            let uuids = self
                .leaves(place)
                .into_iter()
                .map(|leaf| (leaf == Some(Leaf::Uuid)).then_some(Conversion::Uuid));
            let uuids = Some(uuids.collect_vec()).filter(|uuids| uuids.iter().any(Option::is_some));
            let spelled = uuids.and_then(|uuids| {
                Conversions::from_iter(uuids).read(&new_empty_array(field.data_type()), false).ok()
            });
            let data_type = spelled.map_or_else(
                || conform::hive_type(field),
                |text| HiveType::from_arrow(text.data_type()),
            );
            (field.name().to_lowercase(), data_type)
        };
        self.fields().into_iter().flatten().enumerate().map(column).collect()
    }

    /// The declared columns that the file lacks, and that read as NULL; `None` if it has no rows. Text
    /// is read until each column has had a field.
    pub fn absent_columns(&self) -> Result<Option<Vec<String>>> {
        let mut absent = self.columns.iter().map(|column| column.name.clone()).collect_vec();
        if !matches!(self.contents, Contents::Text(_)) {
            let mut is_absent =
                self.columns.iter().map(|column| matches!(self.place_of(column), Ok(None)));
            absent.retain(|_| is_absent.next() == Some(true));
            return Ok(self.fields_of_rows().map(|_| absent));
        }
        let mut batches =
            self.scan(&Scan { batch_rows: 256, ..Scan::new(&absent, TimestampUnit::Exact) })?;
        while !absent.is_empty() && batches.next().transpose()?.is_some() {
            absent.retain(|name| !batches.seen.columns.contains(name));
        }
        Ok((batches.seen.counts.rows_read > 0).then_some(absent))
    }

    /// False if the column's stored type has no digits finer than a microsecond.
    pub fn may_have_nanos(&self, column: &Column) -> bool {
        match (self.fields(), self.place_of(column)) {
            (Some(fields), Ok(Some(place))) => leaf_types(fields[place].data_type())
                .into_iter()
                .any(|leaf| matches!(leaf, DataType::Timestamp(TimeUnit::Nanosecond, _))),
            _ => matches!(self.contents, Contents::Text(_)),
        }
    }

    pub fn marks(&self) -> Option<&TimeMarks> {
        match &self.contents {
            Contents::Avro(file) => Some(&file.marks),
            _ => self.columnar().map(|file| file.marks()),
        }
    }

    /// Whether its writer moved its timestamps to UTC from a zone that neither it nor its table names.
    pub fn lacks_zone(&self) -> bool {
        let has_int96 = |place| self.leaves(place).contains(&Some(Leaf::Time(Stored::Int96)));
        self.marks().is_some_and(TimeMarks::lacks_zone)
            && !self.options.is_on(read_options::ZONE)
            && self.fields_of_rows().is_some_and(|fields| (0..fields.len()).any(has_int96))
    }

    /// Says so if the footer's count of rows is not that of its blocks.
    pub(super) fn miscount(&self) -> Option<String> {
        let (stated, rows) = (self.columnar()?.stated_rows(), self.rows()?);
        (stated != rows).then(|| format!("the footer counts {stated} rows, but there are {rows}"))
    }

    pub(super) fn conversions(&self, place: usize, declared: &Column) -> Outcome<Conversions> {
        let conversion = |leaf| match (leaf, self.marks()) {
            (Some(Leaf::Time(_)), _)
                if self.mapping.as_ref().is_some_and(|mapping| mapping.ignores_marks) =>
            {
                Ok(None)
            }
            (Some(Leaf::Uuid), _) if self.mapping.is_some() => Ok(None),
            (Some(Leaf::Time(stored)), Some(marks)) => marks.conversion(stored, &self.options),
            (Some(Leaf::Uuid), _) if !declared.data_type.leaves().contains(&&HiveType::Binary) => {
                Ok(Some(Conversion::Uuid))
            }
            _ => Ok(None),
        };
        self.leaves(place).into_iter().map(conversion).collect()
    }

    fn leaves(&self, place: usize) -> Vec<Option<Leaf>> {
        match &self.contents {
            Contents::Avro(file) => file.leaves(place),
            _ => self.columnar().map(|file| file.leaves(place)).unwrap_or_default(),
        }
    }

    fn fields(&self) -> Option<&Fields> {
        match &self.contents {
            Contents::Avro(file) => Some(&file.fields),
            _ => self.columnar().map(|file| file.fields()),
        }
    }

    /// Hive gives a file with no rows any schema.
    fn fields_of_rows(&self) -> Option<&Fields> {
        self.fields().filter(|_| self.rows() != Some(0))
    }

    /// The stored columns, and fields of structs, that a rewrite would lose.
    pub fn undeclared_columns(&self) -> Vec<String> {
        if let Some((mapping, stored)) = self.mapping.as_ref().zip(self.fields()) {
            let places =
                mapping.fields.iter().filter_map(|field| field.place_among(stored)).collect_vec();
            return (0..stored.len())
                .filter(|place| !places.contains(place))
                .map(|place| stored[place].name().clone())
                .collect();
        }
        let (mut undeclared, is_positional) = (Vec::new(), self.is_positional());
        for (position, field) in self.fields().into_iter().flatten().enumerate() {
            let name = field.name().to_lowercase();
            let declared = match is_positional {
                true => self.columns.get(position),
                false => self.declared(&name).ok(),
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

    /// For an object: fetches at once what a scan will read, unless that is over `most` bytes or it may skip rows.
    pub fn preload(&self, scan: &Scan, most: u64) -> Result<()> {
        let Some(file) =
            self.columnar().filter(|_| scan.rows.is_none() && scan.predicates.is_empty())
        else {
            return Ok(());
        };
        let places =
            scan.columns.iter().filter_map(|name| self.place_of(self.declared(name).ok()?).ok()?);
        let ranges = places
            .flat_map(|place| {
                (0..file.blocks().len()).flat_map(move |block| file.stored_ranges(block, place))
            })
            .collect_vec();
        let span = ranges
            .iter()
            .map(|range| range.end)
            .max()
            .zip(ranges.iter().map(|range| range.start).min());
        if span.is_some_and(|(end, start)| end - start <= most) {
            self.source.preload(ranges)
        } else {
            Ok(())
        }
    }

    pub(super) fn declared(&self, name: &str) -> Result<&Column> {
        self.places()[0].get(name).map(|(at, _)| &self.columns[*at]).ok_or_else(|| {
            skep_layout::Error::UnknownColumn { name: name.to_owned(), hint: String::new() }.into()
        })
    }

    /// Where a declared column is among the stored ones; `None` if it was added later.
    pub(super) fn place_of(&self, column: &Column) -> Outcome<Option<usize>> {
        let Some(fields) = self.fields_of_rows() else { return Ok(None) };
        let place = match self.is_positional() {
            _ if let Some(mapping) = &self.mapping => mapping.place_of(&column.name, fields),
            true => self.places()[0]
                .get(&column.name)
                .map(|(at, _)| *at)
                .filter(|at| *at < fields.len()),
            false => match self.places()[1].get(&column.name) {
                None => None,
                Some(&(only, false)) => Some(only),
                Some(_) => conform::find(fields, &column.name)?,
            },
        };
        let fits = |stored: &DataType| match self.mapped(column) {
            Some(mapped) => mapped
                .relabel(&new_empty_array(stored))
                .is_ok_and(|shown| conform::fits(shown.data_type(), &column.data_type)),
            None => conform::fits(stored, &column.data_type),
        };
        match place.map(|place| &fields[place]) {
            Some(field) if !fits(field.data_type()) => {
                let stored = conform::hive_type(field)
                    .map_or_else(|| field.data_type().to_string(), |hive| hive.to_string());
                let Column { name, data_type, .. } = column;
                Err(Fault::Mismatch(format!(
                    "column `{name}` is declared as {data_type}, but stored as {stored}"
                )))
            }
            None if self.options.is_on(read_options::AVRO_SCHEMA) => {
                Err(Fault::Unsupported(format!(
                    "it has no column `{}`, and skep does not take defaults or aliases from '{}'; unset that to read NULL",
                    column.name,
                    read_options::AVRO_SCHEMA
                )))
            }
            _ => Ok(place),
        }
    }

    fn places(&self) -> &[Places; 2] {
        self.places.get_or_init(|| {
            let stored =
                self.fields().into_iter().flatten().map(|field| field.name().to_lowercase());
            [places_of(self.columns.iter().map(|column| column.name.clone())), places_of(stored)]
        })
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
        self.options.matches_by_position()
            || self
                .fields()
                .is_some_and(|fields| fields.iter().map(|f| f.name()).enumerate().all(placeholder))
    }

    /// Another table's file would read as rows of NULLs.
    fn check_kinship(&self) -> Outcome<()> {
        let Some(fields) = self.fields_of_rows() else { return Ok(()) };
        if let Some(mapping) = &self.mapping {
            return mapping.check_kinship(fields);
        }
        let stored = |column: &Column| !matches!(conform::find(fields, &column.name), Ok(None));
        if self.columns.is_empty() || self.columns.iter().any(stored) || self.is_positional() {
            return Ok(());
        }
        let names = fields.iter().map(|field| field.name()).take(8).join(", ");
        Err(Fault::Mismatch(format!("it has none of the table's columns; its own are {names}")))
    }
}

impl Contents {
    fn open(source: &Source, format: &Format) -> Result<Self> {
        let counting = CountingReader::new(source);
        counting.decode(|| {
            Ok(match format {
                Format::Unsupported(_) | Format::Iceberg | Format::Delta => {
                    return Err(Fault::Unsupported(format!("skep does not read {format} files")));
                }
                _ if source.is_empty() => Self::Nothing,
                Format::Parquet => Self::Columnar(Arc::new(ParquetFile::open(&counting)?)),
                Format::Orc => Self::Columnar(Arc::new(OrcFile::open(&counting)?)),
                Format::Avro => Self::Avro(Arc::new(AvroFile::open(&counting)?)),
                Format::Text(_) | Format::Csv(_) | Format::Json(_) => {
                    Self::Text(TextFile::open(source, format)?)
                }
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
