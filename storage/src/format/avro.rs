//! Avro's container files, which `arrow-avro` decodes.

use std::io::BufReader;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::{cast, filter};
use arrow::datatypes::{DataType, FieldRef, Fields};
use arrow_avro::reader::{Reader, ReaderBuilder};
use itertools::Itertools;
use skep_layout::Column;

use super::arrays::{leaf_fields, map_leaves};
use super::columnar::Leaf;
use super::counting::{CountingReader, Window, WindowReader};
use super::fault::{Fault, Outcome, foreign};
use super::marks::{Stored, TimeMarks, Writer};
use super::read::FileReader;
use super::row_set::RowSet;
use super::scan::{Piece, Pieces, Scan, ScanColumn, Seen};

type Records = Reader<BufReader<WindowReader>>;

/// A file whose header has been read.
pub(super) struct AvroFile {
    pub fields: Fields,
    pub marks: TimeMarks,
}

impl AvroFile {
    pub fn open(counting: &CountingReader) -> Outcome<Self> {
        let reader = records(counting, ReaderBuilder::new())?;
        let header = reader.avro_header();
        let codec = header.get("avro.codec").unwrap_or(b"null");
        if ![&b"null"[..], b"deflate", b"snappy", b"zstandard", b"bzip2"].contains(&codec) {
            return Err(Fault::Unsupported(format!(
                "skep does not read Avro's {} codec",
                codec.escape_ascii()
            )));
        }
        // The crate takes the end of the bytes for the end of the file, wherever it comes.
        if counting.read(counting.len().saturating_sub(16)..counting.len())? != header.sync()[..] {
            return Err(Fault::damaged("it is cut short within a block"));
        }
        let pairs = header
            .metadata()
            .filter_map(|(key, value)| str::from_utf8(key).ok().zip(str::from_utf8(value).ok()));
        Ok(Self {
            fields: reader.schema().fields.clone(),
            marks: TimeMarks::new(Writer::Other, pairs),
        })
    }

    pub fn leaves(&self, column: usize) -> Vec<Option<Leaf>> {
        let leaf = |field: &FieldRef| match field.data_type() {
            DataType::Date32 => Some(Leaf::Time(Stored::Date)),
            DataType::Timestamp(_, Some(_)) => Some(Leaf::Time(Stored::Instant)),
            // Any other sixteen bytes are of a type with a name.
            DataType::FixedSizeBinary(16) if !field.metadata().contains_key("avro.name") => {
                Some(Leaf::Uuid)
            }
            _ => None,
        };
        let field = &self.fields[column];
        leaf_fields(field.data_type()).unwrap_or(vec![field]).into_iter().map(leaf).collect()
    }

    pub fn scan(
        &self,
        file: &FileReader,
        wanted: &[&Column],
        scan: &Scan,
        counting: &CountingReader,
    ) -> Outcome<Box<dyn Pieces>> {
        let columns: Vec<_> =
            wanted.iter().map(|column| ScanColumn::new(file, column, scan)).try_collect()?;
        // Counting rows takes a column too.
        let places = columns
            .iter()
            .filter_map(|column| column.place)
            .sorted()
            .dedup()
            .pad_using(1, |_| 0)
            .collect_vec();
        let builder = ReaderBuilder::new()
            .with_batch_size(scan.batch_rows.max(1))
            .with_projection(places.clone());
        Ok(Box::new(AvroScan {
            records: records(counting, builder)?,
            columns,
            places,
            selection: scan.rows.clone().unwrap_or_else(RowSet::all),
            row_numbers: scan.row_numbers,
            next_row: 0,
        }))
    }
}

fn records(counting: &CountingReader, builder: ReaderBuilder) -> Outcome<Records> {
    let bytes = Window::whole(counting);
    foreign(|| Ok(builder.build(BufReader::with_capacity(64 << 10, bytes))?))
}

struct AvroScan {
    records: Records,
    columns: Vec<ScanColumn>,
    /// The stored columns that are decoded.
    places: Vec<usize>,
    selection: RowSet,
    row_numbers: bool,
    next_row: u64,
}

impl Pieces for AvroScan {
    fn next(&mut self, seen: &mut Seen) -> Outcome<Option<Piece>> {
        while let Some(batch) = foreign(|| Ok(self.records.next().transpose()?))? {
            let first = self.next_row;
            self.next_row += batch.num_rows() as u64;
            let mut kept = vec![false; batch.num_rows()];
            for rows in self.selection.within(first..self.next_row).ranges() {
                kept[rows.start as usize..rows.end as usize].fill(true);
            }
            let numbers =
                kept.iter().positions(|kept| *kept).map(|row| first + row as u64).collect_vec();
            let (rows, kept) = (numbers.len(), BooleanArray::from(kept));
            seen.counts.rows_skipped += (kept.len() - rows) as u64;
            let array = |column: &ScanColumn| match column
                .place
                .and_then(|place| self.places.binary_search(&place).ok())
            {
                Some(at) => column
                    .finish(&map_leaves(&filter(batch.column(at), &kept)?, &mut without_enums)?),
                None => column.absent(rows),
            };
            if rows > 0 {
                let arrays = self.columns.iter().map(array).try_collect()?;
                return Ok(Some(Piece {
                    rows,
                    arrays,
                    numbers: self.row_numbers.then_some(numbers),
                }));
            }
        }
        Ok(None)
    }
}

fn without_enums(leaf: &ArrayRef) -> Outcome<ArrayRef> {
    Ok(if matches!(leaf.data_type(), DataType::Dictionary(..)) {
        cast(leaf, &DataType::Utf8)?
    } else {
        leaf.clone()
    })
}
