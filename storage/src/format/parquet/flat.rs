//! A column that is not nested, in the plain or dictionary encoding: nearly all that Hive, Trino
//! and Spark write. The `parquet` crate finds the pages. Decoding them here saves its passes over
//! the levels, and its copies of decimals, timestamps and strings.

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use bytes::{Buf, Bytes};
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;

use super::hybrid::Hybrid;
use super::plain::Plain;
use crate::format::decoded::{self, Lookup};
use crate::format::fault::{Fault, Outcome, foreign};
use crate::format::selection::Cursor;
use crate::format::snappy::decompress;

pub struct FlatCursor {
    pages: Box<dyn PageReader>,
    /// The pages come as they are stored, so that skep's quick forms of Snappy can be told.
    snappy: bool,
    plain: Plain,
    nullable: bool,
    keep_dictionary: bool,
    dictionary: Option<Lookup>,
    page: OpenPage,
}

#[derive(Default)]
struct OpenPage {
    rows_left: usize,
    /// Of the whole page.
    nulls: Option<NullBuffer>,
    plain: Bytes,
    /// In place of `plain`, if the page uses the dictionary.
    ids: Option<Hybrid>,
}

#[expect(deprecated, reason = "files name BIT_PACKED for levels that they do not have")]
pub fn has_simple_encodings(chunk: &ColumnChunkMetaData) -> bool {
    use Encoding::{BIT_PACKED, PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
    let has = |wanted| chunk.encodings().any(|encoding| encoding == wanted);
    chunk
        .encodings()
        .all(|e| matches!(e, PLAIN | PLAIN_DICTIONARY | RLE_DICTIONARY | RLE | BIT_PACKED))
        && (has(PLAIN) || has(PLAIN_DICTIONARY) || has(RLE_DICTIONARY))
        && (has(RLE) || !has(BIT_PACKED))
}

impl FlatCursor {
    pub fn new(
        pages: Box<dyn PageReader>,
        snappy: bool,
        plain: Plain,
        nullable: bool,
        keep_dictionary: bool,
    ) -> Self {
        let (dictionary, page) = Default::default();
        Self { pages, snappy, plain, nullable, keep_dictionary, dictionary, page }
    }

    fn next_page(&mut self) -> Outcome<()> {
        let snappy = self.snappy;
        let unpacked = |bytes: Bytes| if snappy { decompress(bytes) } else { Ok(bytes) };
        let (rows, encoding, levels, mut values) =
            match foreign(|| Ok(self.pages.get_next_page()?))?.ok_or_else(Fault::cut_short)? {
                Page::DictionaryPage { buf, num_values, .. } => {
                    let entries = self.plain.read(&mut unpacked(buf)?, num_values as usize)?;
                    self.dictionary = Some(Lookup::new(entries, self.keep_dictionary));
                    return Ok(());
                }
                Page::DataPage { def_level_encoding, .. }
                    if self.nullable && def_level_encoding != Encoding::RLE =>
                {
                    return Err(unlisted(def_level_encoding));
                }
                Page::DataPage { buf, num_values, encoding, .. } => {
                    let mut body = unpacked(buf)?;
                    let length = if self.nullable { body.try_get_u32_le().ok() } else { Some(0) };
                    let levels = split(&mut body, length.ok_or_else(Fault::cut_short)?)?;
                    (num_values, encoding, levels, body)
                }
                Page::DataPageV2 {
                    mut buf,
                    num_values,
                    encoding,
                    rep_levels_byte_len,
                    def_levels_byte_len,
                    is_compressed,
                    ..
                } => {
                    split(&mut buf, rep_levels_byte_len)?;
                    let levels = split(&mut buf, def_levels_byte_len)?;
                    (num_values, encoding, levels, if is_compressed { unpacked(buf)? } else { buf })
                }
            };
        let ids = match encoding {
            Encoding::PLAIN => None,
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let width = values.try_get_u8().unwrap_or(0);
                Some(Hybrid::new(std::mem::take(&mut values), width)?)
            }
            other => return Err(unlisted(other)),
        };
        let nulls = if self.nullable { Hybrid::nulls(levels, rows as usize)? } else { None };
        self.page = OpenPage { rows_left: rows as usize, nulls, plain: values, ids };
        Ok(())
    }

    /// Moves past as many of `rows` as one page has, and gives their count and NULLs.
    fn advance(&mut self, rows: usize) -> Outcome<(usize, Option<NullBuffer>)> {
        while self.page.rows_left == 0 {
            self.next_page()?;
        }
        let page = &mut self.page.rows_left;
        let rows = rows.min(*page);
        let nulls = self.page.nulls.as_ref().map(|all| all.slice(all.len() - *page, rows));
        *page -= rows;
        Ok((rows, nulls.filter(|nulls| nulls.null_count() > 0)))
    }

    /// Of the next `count` values, all or those at `places`, spread over the valid rows.
    fn values(
        &mut self,
        count: usize,
        places: Option<&[u32]>,
        nulls: Option<NullBuffer>,
    ) -> Outcome<ArrayRef> {
        let values = match (self.page.ids.as_mut().zip(self.dictionary.as_ref()), places) {
            (Some((ids, dictionary)), Some(places)) => {
                return dictionary.look_up_among(ids.read_at(count, places)?, nulls);
            }
            (Some((ids, dictionary)), None) => {
                return dictionary.look_up_among(ids.read(count)?, nulls);
            }
            (None, Some(places)) => self.plain.read_at(&mut self.page.plain, count, places)?,
            (None, None) => self.plain.read(&mut self.page.plain, count)?,
        };
        nulls.map_or(Ok(values.clone()), |nulls| decoded::spread(values, nulls))
    }
}

fn split(bytes: &mut Bytes, length: u32) -> Outcome<Bytes> {
    (length as usize <= bytes.len())
        .then(|| bytes.split_to(length as usize))
        .ok_or_else(Fault::cut_short)
}

fn unlisted(encoding: Encoding) -> Fault {
    Fault::Damaged(format!("a page uses {encoding}, which its footer does not list"))
}

impl Cursor for FlatCursor {
    fn read(&mut self, rows: usize) -> Outcome<ArrayRef> {
        let (rows, nulls) = self.advance(rows)?;
        self.values(rows - nulls.as_ref().map_or(0, NullBuffer::null_count), None, nulls)
    }

    fn read_at(&mut self, rows: usize, places: &[u32]) -> Outcome<(usize, ArrayRef)> {
        let (rows, nulls) = self.advance(rows)?;
        let places = &places[..places.partition_point(|place| (*place as usize) < rows)];
        let Some(nulls) = nulls else { return Ok((rows, self.values(rows, Some(places), None)?)) };
        let (places, own) = decoded::among_valid(places, &nulls);
        Ok((rows, self.values(rows - nulls.null_count(), Some(&places), Some(own))?))
    }

    fn rows_within(&mut self, bytes: usize) -> Outcome<Option<usize>> {
        self.advance(0)?;
        let width = match (&self.page.ids, &self.dictionary) {
            (Some(_), Some(dictionary)) => dictionary.widest,
            _ => self.page.plain.len() / self.page.rows_left,
        };
        Ok(Some((bytes / width.max(1)).clamp(1, self.page.rows_left)))
    }

    fn skip(&mut self, rows: u64) -> Outcome<()> {
        let mut left = rows as usize;
        while left > 0 {
            if self.page.rows_left > left {
                left -= self.read_at(left, &[])?.0;
            } else if self.page.rows_left > 0 {
                left -= std::mem::take(&mut self.page).rows_left;
            } else {
                let next =
                    foreign(|| Ok(self.pages.peek_next_page()?))?.ok_or_else(Fault::cut_short)?;
                match next.num_rows.or(next.num_levels) {
                    Some(rows) if rows <= left && !next.is_dict => {
                        foreign(|| Ok(self.pages.skip_next_page()?))?;
                        left -= rows;
                    }
                    _ => self.next_page()?,
                }
            }
        }
        Ok(())
    }
}
