//! Footers that break the format in ways that Java's and Arrow's readers forgive.

use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};

use crate::format::fault::Outcome;
use crate::format::varint;

pub fn decode(footer: &[u8], file_length: u64) -> Outcome<ParquetMetaData> {
    let metadata = ParquetMetaDataReader::decode_metadata(footer).or_else(|error| {
        let mut mender = Mender { bytes: footer.to_vec(), at: 0, path: Vec::new() };
        mender
            .value(STRUCT)
            .ok_or(error)
            .and_then(|()| ParquetMetaDataReader::decode_metadata(&mender.bytes))
    })?;
    // Before 1.2.9, a chunk's length left out the header of its dictionary (PARQUET-816).
    let has_short_chunks = metadata.file_metadata().created_by() == Some("parquet-mr");
    // Dremio gives 0, where the file's magic is, as the place of a dictionary that is not there.
    let has_false_dictionary =
        |chunk: &ColumnChunkMetaData| chunk.dictionary_page_offset() == Some(0);
    if !has_short_chunks
        && !metadata.row_groups().iter().flat_map(|group| group.columns()).any(has_false_dictionary)
    {
        return Ok(metadata);
    }
    let mut builder = metadata.into_builder();
    let mut groups = builder.take_row_groups();
    let mut next = file_length as i64 - footer.len() as i64 - 8;
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()).rev() {
        let dictionary = chunk.dictionary_page_offset().filter(|offset| *offset != 0);
        let start = dictionary.unwrap_or(chunk.data_page_offset());
        let length = if has_short_chunks {
            chunk.compressed_size().max(next.saturating_sub(start))
        } else {
            chunk.compressed_size()
        };
        *chunk = chunk
            .clone()
            .into_builder()
            .set_dictionary_page_offset(dictionary)
            .set_total_compressed_size(length)
            .build()?;
        next = start;
    }
    Ok(builder.set_row_groups(groups).build())
}

const LIST: u8 = 9;
const STRUCT: u8 = 12;
const DEEPEST: usize = 32;

/// Walks a footer in Thrift's compact protocol, and corrects the types that the crate insists on.
struct Mender {
    bytes: Vec<u8>,
    at: usize,
    /// The numbers of the fields that hold the value at hand.
    path: Vec<u64>,
}

impl Mender {
    fn byte(&mut self) -> Option<u8> {
        self.at = self.at.checked_add(1)?;
        self.bytes.get(self.at - 1).copied()
    }

    fn number(&mut self) -> Option<u64> {
        let (number, length) = varint::get(self.bytes.get(self.at..)?).ok()?;
        self.at += length;
        Some(number)
    }

    fn value(&mut self, kind: u8) -> Option<()> {
        match kind {
            1..=3 => self.byte().map(drop),
            4..=6 => self.number().map(drop),
            7 => (0..8).try_for_each(|_| self.byte().map(drop)),
            8 => (0..self.number()?).try_for_each(|_| self.byte().map(drop)),
            LIST => {
                let header = self.byte()?;
                // fastparquet gives an empty list of row groups no element type.
                if header == 0 && self.path == [4] {
                    self.bytes[self.at - 1] = STRUCT;
                }
                let count = if header >> 4 == 15 { self.number()? } else { u64::from(header >> 4) };
                (0..count).try_for_each(|_| self.field(None, header & 15))
            }
            STRUCT => self.fields(),
            _ => None,
        }
    }

    fn field(&mut self, number: Option<u64>, kind: u8) -> Option<()> {
        let depth = self.path.len();
        self.path.extend(number);
        // A list in a list has no number, and the format has none.
        (depth < DEEPEST && (number.is_some() || kind != LIST)).then(|| self.value(kind))??;
        self.path.truncate(depth);
        Some(())
    }

    fn fields(&mut self) -> Option<()> {
        let mut number: u64 = 0;
        while let header @ 1.. = self.byte()? {
            let kind = header & 15;
            number =
                if header >> 4 == 0 { self.number()? / 2 } else { number + u64::from(header >> 4) };
            // Dremio took the number of a column's `bloom_filter_length` for a list. An unknown one is skipped.
            if self.path == [4, 1, 3] && number == 15 && kind == LIST && header >> 4 != 0 {
                self.bytes[self.at - 1] = 0xF0 | LIST;
            }
            // A field's header holds its boolean.
            if kind > 2 {
                self.field(Some(number), kind)?;
            }
        }
        Some(())
    }
}
