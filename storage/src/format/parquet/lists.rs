//! A column of lists of plain values, decoded a page at a time. Where the lists are long, as an
//! index's bitmaps are, their levels are a few runs, which the `parquet` crate spells out for
//! every item.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, NullBufferBuilder, new_empty_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, FieldRef};
use bytes::{Buf, Bytes};
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageReader};

use super::hybrid::Hybrid;
use super::plain::Plain;
use crate::format::codec::unsnap;
use crate::format::decoded::{check_size, spread};
use crate::format::fault::{Fault, Outcome};
use crate::format::selection::Cursor;

/// The definition levels of an optional list of optional items.
const NULL_LIST: u32 = 0;
const NULL_ITEM: u32 = 2;
pub const VALUE: u32 = 3;

/// Only for pages of the first version that an offset index lists, as those hold whole rows.
pub struct ListCursor {
    pages: Box<dyn PageReader>,
    snappy: bool,
    plain: Plain,
    item: FieldRef,
    /// What is left of the current page.
    rest: ArrayRef,
}

impl ListCursor {
    pub fn new(pages: Box<dyn PageReader>, snappy: bool, plain: Plain, item: FieldRef) -> Self {
        Self { pages, snappy, plain, item, rest: new_empty_array(&DataType::Null) }
    }

    fn next_page(&mut self) -> Outcome<()> {
        let page = self.pages.get_next_page()?.ok_or_else(Fault::cut_short)?;
        let Page::DataPage { buf, num_values, encoding: Encoding::PLAIN, .. } = page else {
            return Err(Fault::damaged("a page is not of the kind that its footer lists"));
        };
        let mut body = if self.snappy { unsnap(buf)? } else { buf };
        check_size(num_values.into())?;
        let slots = num_values as usize;
        let repetition = levels(&mut body, 1)?.runs(slots)?;
        let definition = levels(&mut body, 2)?.runs(slots)?;
        let Shape { offsets, lists, items } = Shape::of(&repetition, &definition)?;
        let stored = definition.iter().filter(|(level, _)| *level == VALUE).map(|(_, run)| run);
        let mut values = self.plain.read(&mut body, stored.sum())?;
        if let Some(nulls) = items {
            values = spread(values, nulls)?;
        }
        let offsets = OffsetBuffer::new(offsets.into());
        self.rest = Arc::new(ListArray::try_new(Arc::clone(&self.item), offsets, values, lists)?);
        Ok(())
    }

    fn split_off(&mut self, rows: usize) -> ArrayRef {
        let rows = rows.min(self.rest.len());
        let first = self.rest.slice(0, rows);
        self.rest = self.rest.slice(rows, self.rest.len() - rows);
        first
    }
}

fn levels(body: &mut Bytes, width: u8) -> Outcome<Hybrid> {
    let length = body.try_get_u32_le().map_err(|_| Fault::cut_short())? as usize;
    if length > body.len() {
        return Err(Fault::cut_short());
    }
    Hybrid::new(body.split_to(length), width)
}

/// Where each list starts among the items, and which lists and items are NULL.
struct Shape {
    offsets: Vec<i32>,
    lists: Option<NullBuffer>,
    items: Option<NullBuffer>,
}

impl Shape {
    /// From runs of levels that cover the same slots.
    fn of(repetition: &[(u32, usize)], definition: &[(u32, usize)]) -> Outcome<Self> {
        let (mut lists, mut items) = (NullBufferBuilder::new(0), NullBufferBuilder::new(0));
        let (mut offsets, mut defined, mut level, mut left) = (Vec::new(), definition.iter(), 0, 0);
        for &(repeats, mut slots) in repetition {
            while slots > 0 {
                if left == 0 {
                    (level, left) = *defined.next().ok_or_else(Fault::cut_short)?;
                }
                let step = if repeats == 0 { 1 } else { slots.min(left) };
                if repeats == 0 {
                    offsets.push(items.len() as i32);
                    lists.append(level > NULL_LIST);
                }
                match level {
                    VALUE if !offsets.is_empty() => items.append_n_non_nulls(step),
                    NULL_ITEM if !offsets.is_empty() => items.append_n_nulls(step),
                    ..NULL_ITEM if repeats == 0 => {}
                    _ => return Err(Fault::damaged("its levels describe no list")),
                }
                (slots, left) = (slots - step, left - step);
            }
        }
        offsets.push(items.len() as i32);
        Ok(Self { offsets, lists: lists.finish(), items: items.finish() })
    }
}

impl Cursor for ListCursor {
    fn read(&mut self, rows: usize) -> Outcome<ArrayRef> {
        while self.rest.is_empty() {
            self.next_page()?;
        }
        Ok(self.split_off(rows))
    }

    fn skip(&mut self, rows: u64) -> Outcome<()> {
        let mut left = rows as usize - self.split_off(rows as usize).len();
        while left > 0 {
            match self.pages.peek_next_page()?.ok_or_else(Fault::cut_short)?.num_rows {
                Some(rows) if rows <= left => {
                    self.pages.skip_next_page()?;
                    left -= rows;
                }
                _ => left -= self.read(left)?.len(),
            }
        }
        Ok(())
    }
}
