//! A small external table, held as rows so that a test can change any of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, fs};

use arrow::array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use skep_layout::{Column, HiveType, TableSpec};
use skep_storage::Location;
use skep_storage::format::{FileReader, FileWriter, WriteOptions};

use crate::support::Sandbox;

pub const DAYS: u32 = 3;
pub const BUCKETS: u32 = 4;
pub const FILE_ROWS: usize = 120;
const ROW_GROUP_ROWS: usize = 40;

pub fn path(day: u32, bucket: u32) -> String {
    format!("day={day}/{bucket:06}_0")
}

#[derive(Clone)]
pub struct Row {
    pub id: Option<i64>,
    /// The bucket and sort key. Version 1 puts an INT in the bucket of its remainder.
    pub k: i32,
    pub owner: Option<i32>,
    /// Declared as an INT, and stored as one unless a row spells something else.
    pub size: String,
}

#[derive(Clone)]
enum Content {
    Rows(Vec<Row>),
    Bytes(Vec<u8>),
}

#[derive(Clone)]
pub struct Table {
    pub format: Format,
    files: BTreeMap<String, Content>,
}

impl Table {
    pub fn clean(format: Format) -> Self {
        let mut table = Self { format, files: BTreeMap::new() };
        for (day, bucket) in itertools::iproduct!(0..DAYS, 0..BUCKETS) {
            let row = |number: i32| Row {
                id: Some(i64::from(day * BUCKETS + bucket) * 1000 + i64::from(number)),
                k: number * BUCKETS as i32 + bucket as i32,
                owner: (number % 9 != 0).then_some(number % 3),
                size: number.to_string(),
            };
            table.put(&path(day, bucket), (0..FILE_ROWS as i32).map(row).collect());
        }
        table
    }

    pub fn rows(&mut self, file: &str) -> &mut Vec<Row> {
        match self.files.get_mut(file) {
            Some(Content::Rows(rows)) => rows,
            _ => panic!("{file} has no rows"),
        }
    }

    /// The first row of a row group or stripe that is not the file's first.
    pub fn any_edge(&mut self, file: &str, rng: &mut fastrand::Rng) -> usize {
        let starts = match self.format {
            Format::Orc => orc(&batch(self.rows(file))).1,
            _ => (0..FILE_ROWS).step_by(ROW_GROUP_ROWS).collect(),
        };
        starts[rng.usize(1..starts.len())]
    }

    pub fn take(&mut self, file: &str) -> Vec<Row> {
        let rows = self.rows(file).clone();
        self.files.remove(file);
        rows
    }

    pub fn put(&mut self, file: &str, rows: Vec<Row>) {
        self.files.insert(file.to_owned(), Content::Rows(rows));
    }

    pub fn put_bytes(&mut self, file: &str, bytes: &[u8]) {
        self.files.insert(file.to_owned(), Content::Bytes(bytes.to_vec()));
    }

    /// Makes the directory `t` hold these files, and leaves alone those that it already has.
    pub fn write(&self, sandbox: &Sandbox) {
        for old in sandbox.files("t").iter().filter(|old| !self.files.contains_key(*old)) {
            let old = sandbox.path("t").join(old);
            fs::remove_file(&old).unwrap();
            // This succeeds only if the directory is now empty.
            fs::remove_dir(old.parent().unwrap()).ok();
        }
        let encoded = self.files.iter().map(|(file, content)| match content {
            Content::Rows(rows) => (format!("t/{file}"), self.format.encode(rows)),
            Content::Bytes(bytes) => (format!("t/{file}"), bytes.clone()),
        });
        for (file, bytes) in encoded.chain([("owners/all".to_owned(), b"0\n1\n2\n".to_vec())]) {
            if fs::read(sandbox.path(&file)).ok().as_ref() != Some(&bytes) {
                sandbox.write(&file, bytes);
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Parquet,
    Orc,
    Text,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["PARQUET", "ORC", "TEXTFILE"][*self as usize])
    }
}

impl Format {
    pub fn ddl(self) -> String {
        format!(
            "CREATE EXTERNAL TABLE owners (id BIGINT, PRIMARY KEY (id) DISABLE NOVALIDATE) LOCATION 'owners';
             CREATE EXTERNAL TABLE t (
               id BIGINT, k INT, owner INT, size INT, note STRING,
               PRIMARY KEY (id) DISABLE NOVALIDATE,
               FOREIGN KEY (owner) REFERENCES owners (id) DISABLE NOVALIDATE)
             PARTITIONED BY (day INT) CLUSTERED BY (k) SORTED BY (k) INTO {BUCKETS} BUCKETS
             STORED AS {self} LOCATION 't' TBLPROPERTIES ('bucketing_version'='1');"
        )
    }

    pub fn encode(self, rows: &[Row]) -> Vec<u8> {
        match self {
            Self::Parquet => parquet(&batch(rows)),
            Self::Orc => orc(&batch(rows)).0,
            Self::Text => rows.iter().flat_map(|row| line(row).into_bytes()).collect(),
        }
    }
}

fn line(Row { id, k, owner, size }: &Row) -> String {
    let [id, owner] = [*id, owner.map(i64::from)]
        .map(|number| number.map_or("\\N".to_owned(), |number| number.to_string()));
    format!("{id}\x01{k}\x01{owner}\x01{size}\x01note\n")
}

fn batch(rows: &[Row]) -> RecordBatch {
    let sizes: Result<Vec<i32>, _> = rows.iter().map(|row| row.size.parse()).collect();
    let sizes: ArrayRef = match sizes {
        Ok(sizes) => Arc::new(Int32Array::from(sizes)),
        Err(_) => Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row.size))),
    };
    let notes = (0..rows.len()).map(|number| format!("note {number:040}"));
    let columns: [(_, ArrayRef); 5] = [
        ("id", Arc::new(Int64Array::from_iter(rows.iter().map(|row| row.id)))),
        ("k", Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| row.k)))),
        ("owner", Arc::new(Int32Array::from_iter(rows.iter().map(|row| row.owner)))),
        ("size", sizes),
        ("note", Arc::new(StringArray::from_iter_values(notes))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn parquet(batch: &RecordBatch) -> Vec<u8> {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(ROW_GROUP_ROWS));
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// The file, and the first row of each stripe.
#[expect(clippy::disallowed_methods, reason = "the test looks at one file by itself")]
fn orc(batch: &RecordBatch) -> (Vec<u8>, Vec<usize>) {
    use HiveType::{BigInt, Int, String};
    let size = if batch.column(3).data_type().is_integer() { Int } else { String };
    let columns = [("id", BigInt), ("k", Int), ("owner", Int), ("size", size), ("note", String)];
    let columns = columns.map(|(name, data_type)| Column::new(name, data_type)).to_vec();
    let mut spec = TableSpec::new(columns, skep_layout::Format::Orc);
    spec.properties.insert("orc.stripe.size".into(), "3000".into());

    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer =
        FileWriter::create(file.path(), &WriteOptions::for_table(&spec).unwrap()).unwrap();
    writer.write(batch).unwrap();
    writer.finish().unwrap();
    let written =
        FileReader::open(&Location::local(file.path()), None, &spec.format, &spec.columns);
    let starts = written.unwrap().blocks().iter().map(|stripe| stripe.start as usize).collect();
    (fs::read(file).unwrap(), starts)
}
