//! The rows of a data file that later commits deleted. Each delete file is read once, when it is first needed.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, UInt64Type};
use arrow::row::{RowConverter, SortField};
use hashbrown::HashMap;
use parking_lot::Mutex;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};
use skep_layout::transform::Subtype;
use skep_layout::{Format, HiveType, TimestampUnit, Value, float};
use skep_storage::format::{Batches, MappedField, Mapping, Scan};
use skep_storage::{Error, Location, Result, Stamp};

use crate::file::{LakeFile, open_mapped};

/// It starts a deletion vector in both formats.
const VECTOR_MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];
const PATH_FIELD: i32 = 2147483546;
const POSITION_FIELD: i32 = 2147483545;

#[derive(Debug, Serialize, Deserialize)]
pub struct DeleteFile {
    pub path: String,
    pub location: Location,
    pub stamp: Stamp,
    /// How many deletes the log says that it has.
    pub stated_rows: i64,
    pub(crate) sequence: i64,
    pub(crate) content: Content,
    #[serde(skip)]
    positions: Once<HashMap<String, RoaringTreemap>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Content {
    Positions(Format),
    /// At this offset.
    Vector(u64),
    Equality(Format, Arc<[MappedField]>),
}

/// The equality deletes on one list of columns, in one partition or in all.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct EqualityGroup {
    pub fields: Arc<[MappedField]>,
    pub files: Vec<Arc<DeleteFile>>,
    digest: u64,
    /// Each key, with the latest sequence number that deletes it.
    #[serde(skip)]
    keys: Once<HashMap<Box<[u8]>, i64>>,
}

/// All that applies to one data file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Deletes {
    /// The data file's path as the log spells it, and its sequence number.
    pub(crate) listed_as: String,
    pub(crate) sequence: i64,
    pub(crate) by_position: Vec<Arc<DeleteFile>>,
    pub(crate) by_equality: Vec<Arc<EqualityGroup>>,
    /// A vector that Delta's log holds itself.
    pub(crate) inline: Vec<u64>,
    #[serde(skip)]
    pub(crate) resolved: Once<RoaringTreemap>,
}

#[derive(Debug)]
pub(crate) struct Once<T>(Mutex<Option<Arc<T>>>);

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Once<T> {
    fn get(&self, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut made = self.0.lock();
        Ok(match &*made {
            Some(known) => known.clone(),
            None => made.insert(make()?.into()).clone(),
        })
    }
}

impl Deletes {
    pub fn is_empty(&self) -> bool {
        self.by_position.is_empty() && self.by_equality.is_empty() && self.inline.is_empty()
    }

    /// Equal only if the same rows are deleted.
    pub fn digest(&self) -> u64 {
        if self.is_empty() {
            return 0;
        }
        let by_position = self.by_position.iter().map(|file| file.digest());
        let by_equality = self.by_equality.iter().map(|group| group.digest);
        crate::digest(&(
            self.sequence,
            &self.inline,
            by_position.chain(by_equality).collect::<Vec<_>>(),
        ))
    }

    pub(crate) fn rows(&self, file: &LakeFile) -> Result<Option<Arc<RoaringTreemap>>> {
        let resolve = || {
            let mut rows = RoaringTreemap::from_iter(&self.inline);
            for deletes in &self.by_position {
                if let Some(own) = deletes
                    .positions()
                    .map_err(|cause| deletes.blame(cause, file))?
                    .get(deletes.key_of(&self.listed_as))
                {
                    rows |= own;
                }
            }
            self.by_equality.iter().try_for_each(|group| group.mark(file, &mut rows))?;
            Ok(rows)
        };
        (!self.is_empty()).then(|| self.resolved.get(resolve)).transpose()
    }
}

impl DeleteFile {
    pub(crate) fn new(
        path: String,
        location: Location,
        stamp: Stamp,
        stated_rows: i64,
        sequence: i64,
        content: Content,
    ) -> Self {
        Self { path, location, stamp, stated_rows, sequence, content, positions: Once::default() }
    }

    pub fn digest(&self) -> u64 {
        crate::digest(self)
    }

    /// Reads all of it, and counts its deletes.
    pub fn count(&self) -> Result<u64> {
        match &self.content {
            Content::Vector(offset) => Ok(self.vector(*offset)?.len()),
            _ => self.batches()?.map(|batch| Ok(batch?.num_rows() as u64)).sum(),
        }
    }

    /// A vector names no file.
    fn key_of<'a>(&self, data_file: &'a str) -> &'a str {
        if matches!(self.content, Content::Vector(_)) { "" } else { data_file }
    }

    fn blame(&self, cause: Error, data: &LakeFile) -> Error {
        if cause.is_unreadable() {
            Error::damaged(&data.location, format!("its deletes cannot be read: {cause}"))
        } else {
            cause
        }
    }

    fn batches(&self) -> Result<Batches> {
        let field = |name: &str, id, data_type| MappedField {
            name: name.to_owned(),
            data_type,
            subtype: Subtype::Plain,
            id: Some(id),
            aliases: vec![name.to_owned()],
            default: Value::Null,
            children: Vec::new(),
        };
        let (format, fields) = match &self.content {
            Content::Equality(format, fields) => (format, fields.clone()),
            Content::Positions(format) => (
                format,
                [
                    field("file_path", PATH_FIELD, HiveType::String),
                    field("pos", POSITION_FIELD, HiveType::BigInt),
                ]
                .into(),
            ),
            Content::Vector(_) => unreachable!("a vector has no columns"),
        };
        let mapping = Mapping {
            fields: fields.clone(),
            constants: Vec::new(),
            constants_win: false,
            ignores_marks: true,
        };
        let reader = open_mapped(&self.location, &self.stamp, format, mapping)?;
        if let Some(lacking) =
            fields.iter().find(|field| reader.rows() != Some(0) && !reader.stores(&field.column()))
        {
            return Err(Error::damaged(
                &self.location,
                format!("it has no column `{}` of type {}", lacking.name, lacking.data_type),
            ));
        }
        reader.scan(&scan_of(&fields))
    }

    fn positions(&self) -> Result<Arc<HashMap<String, RoaringTreemap>>> {
        self.positions.get(|| {
            if let Content::Vector(offset) = self.content {
                return Ok(HashMap::from([(String::new(), self.vector(offset)?)]));
            }
            let mut by_file = HashMap::<String, RoaringTreemap>::new();
            for batch in self.batches()? {
                let batch = batch?;
                let pairs = batch
                    .column(0)
                    .as_string::<i32>()
                    .iter()
                    .zip(batch.column(1).as_primitive::<Int64Type>());
                for (path, position) in pairs.filter_map(|(path, position)| path.zip(position)) {
                    by_file.entry_ref(path).or_default().insert(position as u64);
                }
            }
            Ok(by_file)
        })
    }

    /// A length, the magic and the bitmap, and their CRC-32.
    fn vector(&self, offset: u64) -> Result<RoaringTreemap> {
        let source = self.location.open(Some(&self.stamp))?;
        let damaged = |cause: &str| {
            Error::damaged(&self.location, format!("the deletion vector at byte {offset} {cause}"))
        };
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 8 | u64::from(*byte));
        let start = offset.saturating_add(4);
        let length = word(&source.read_range(offset..start)?);
        let bytes = source.read_range(start..start + length + 4)?;
        let (content, checksum) = bytes.split_at(length as usize);
        let mut crc = flate2::Crc::new();
        crc.update(content);
        let bitmap =
            content.strip_prefix(&VECTOR_MAGIC).filter(|_| u64::from(crc.sum()) == word(checksum));
        RoaringTreemap::deserialize_from(bitmap.ok_or_else(|| damaged("fails its checksum"))?)
            .map_err(|_| damaged("is no Roaring bitmap"))
    }
}

impl EqualityGroup {
    pub fn new(fields: Arc<[MappedField]>, files: Vec<Arc<DeleteFile>>) -> Self {
        let digest = crate::digest(&files.iter().map(|file| file.digest()).collect::<Vec<_>>());
        Self { fields, files, digest, keys: Once::default() }
    }

    /// As in Iceberg, NULL equals NULL.
    fn each_key(&self, batch: &RecordBatch, mut visit: impl FnMut(usize, &[u8])) -> Result<()> {
        let columns = batch.columns()[..self.fields.len()]
            .iter()
            .map(|column| float::canonical(column, float::Zeros::Apart));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let converter = RowConverter::new(
            columns.iter().map(|column| SortField::new(column.data_type().clone())).collect(),
        )?;
        converter
            .convert_columns(&columns)?
            .iter()
            .enumerate()
            .for_each(|(row, key)| visit(row, key.data()));
        Ok(())
    }

    fn mark(&self, data: &LakeFile, deleted: &mut RoaringTreemap) -> Result<()> {
        let keys = self.keys.get(|| {
            let mut keys = HashMap::<Box<[u8]>, i64>::new();
            for file in &self.files {
                let mut add = |batch: Result<RecordBatch>| {
                    self.each_key(&batch?, |_, key| {
                        let latest = keys.entry(key.into()).or_default();
                        *latest = file.sequence.max(*latest);
                    })
                };
                file.batches()
                    .and_then(|mut batches| batches.try_for_each(&mut add))
                    .map_err(|cause| file.blame(cause, data))?;
            }
            Ok(keys)
        })?;
        let reader = open_mapped(
            &data.location,
            &data.stamp,
            &data.format,
            Mapping { fields: self.fields.clone(), ..data.mapping.clone() },
        )?;
        for batch in reader.scan(&Scan { row_numbers: true, ..scan_of(&self.fields) })? {
            let batch = batch?;
            let numbers = batch.column(self.fields.len()).as_primitive::<UInt64Type>();
            self.each_key(&batch, |row, key| {
                if keys.get(key).is_some_and(|&sequence| sequence > data.deletes.sequence) {
                    deleted.insert(numbers.value(row));
                }
            })?;
        }
        Ok(())
    }
}

fn scan_of(fields: &[MappedField]) -> Scan {
    Scan::new(fields.iter().map(|field| &field.name), TimestampUnit::Exact)
}
