//! Numbers keys densely, in the order of their first rows. Joins and groupings both start here.
//!
//! Each column has a table typed on its values. A key of several columns is the pair of the number
//! of its first columns and the number of its next. The last table of a very long key takes all the
//! columns that are left, as one text.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Int32Type};
use arrow::row::{RowConverter, Rows, SortField};
use skep_layout::order::comparable;

use super::batch::decode;
use super::repeats::Repeats;
use super::slots::{Bytes, Slots, Words, each_row};
use super::words::{WordTable, is_one_word, words};
use crate::Result;

/// The number of a key that is not in the table.
pub const ABSENT: u32 = u32::MAX;

/// A table costs some kilobytes however few its keys, and several times the size of their values.
const MOST_TABLES: usize = if cfg!(test) { 3 } else { 16 };

pub struct KeyTable {
    columns: Vec<ColumnTable>,
    pairs: Vec<Pairs>,
}

impl KeyTable {
    /// For keys of at least one column, with room for `keys` of them.
    pub fn new<'a>(types: impl IntoIterator<Item = &'a DataType>, keys: usize) -> Result<Self> {
        Self::with_room(types, keys, 0)
    }

    /// For a table that many rows will probe: a direct array may have `room` entries however few the keys.
    pub fn with_room<'a>(
        types: impl IntoIterator<Item = &'a DataType>,
        keys: usize,
        room: usize,
    ) -> Result<Self> {
        let types: Vec<_> = types.into_iter().cloned().collect();
        let columns = by_table(&types).map(|types| ColumnTable::new(types, keys, room));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        Ok(Self { pairs: columns.iter().skip(1).map(|_| Pairs::new(0)).collect(), columns })
    }

    /// An empty table with room for keys like these, whose columns have these `types`.
    pub fn successor(&self, types: &[DataType]) -> Result<Self> {
        // The more keys an integer column expects, the wider a direct array may be.
        let column = |(column, types): (&ColumnTable, &[_])| {
            let keys = if is_one_word(&types[0]) { self.len() } else { column.len() };
            ColumnTable::new(types, keys, 0)
        };
        Ok(Self {
            columns: self.columns.iter().zip(by_table(types)).map(column).collect::<Result<_>>()?,
            pairs: self.pairs.iter().map(|pairs| Pairs::new(pairs.others.len())).collect(),
        })
    }

    pub fn len(&self) -> usize {
        self.pairs.last().map_or_else(|| self.columns[0].len(), |pairs| pairs.count as usize)
    }

    pub fn bytes(&self) -> usize {
        let columns = self.columns.iter().map(ColumnTable::bytes);
        columns.chain(self.pairs.iter().map(Pairs::bytes)).sum()
    }

    /// The number of each row's key, which is added if it is new. NULL is a value like any other.
    pub fn intern(&mut self, key: &[ArrayRef]) -> Result<Vec<u32>> {
        let mut parts =
            self.columns.iter_mut().zip(by_table(key)).map(|(table, part)| table.intern(part));
        let mut numbers = parts.next().transpose()?.unwrap_or_default();
        for (pairs, next) in self.pairs.iter_mut().zip(parts) {
            pairs.intern(&mut numbers, &next?);
        }
        Ok(numbers)
    }

    /// The number of each row's key, or [`ABSENT`].
    pub fn find(&self, key: &[ArrayRef]) -> Result<Vec<u32>> {
        let mut parts =
            self.columns.iter().zip(by_table(key)).map(|(table, part)| table.find(part));
        let mut numbers = parts.next().transpose()?.unwrap_or_default();
        for (pairs, next) in self.pairs.iter().zip(parts) {
            numbers.iter_mut().zip(next?).for_each(|(a, b)| *a = pairs.find(*a, b));
        }
        Ok(numbers)
    }
}

/// The columns that each table takes.
fn by_table<T>(key: &[T]) -> impl Iterator<Item = &[T]> {
    let (single, rest) = key.split_at(key.len().min(MOST_TABLES - 1));
    single.chunks(1).chain((!rest.is_empty()).then_some(rest))
}

/// The first row of each key that is numbered `known` or higher.
pub fn first_rows(numbers: &[u32], known: usize) -> Vec<u32> {
    let (mut rows, mut count) = (vec![0; numbers.len() + 1], 0);
    for (row, number) in numbers.iter().enumerate() {
        rows[count] = row as u32;
        count += usize::from(*number as usize == known + count);
    }
    rows.truncate(count);
    rows
}

/// Numbers pairs of numbers, most of them with no hashing.
struct Pairs {
    /// For pairs of two small numbers.
    grid: Vec<u32>,
    /// For each first number, its earliest second, and their number. One column often settles the rest.
    earliest: Vec<(u32, u32)>,
    others: Slots<Words>,
    numbers_of_others: Vec<u32>,
    count: u32,
}

impl Pairs {
    const SIDE: u32 = if cfg!(test) { 2 } else { 32 };

    fn new(others: usize) -> Self {
        let grid = vec![ABSENT; Self::SIDE.pow(2) as usize];
        Self {
            grid,
            earliest: Vec::new(),
            others: Slots::new(others),
            numbers_of_others: Vec::new(),
            count: 0,
        }
    }

    fn bytes(&self) -> usize {
        8 * self.earliest.capacity() + self.others.bytes() + 4 * self.numbers_of_others.capacity()
    }

    fn intern(&mut self, firsts: &mut [u32], seconds: &[u32]) {
        let known =
            firsts.iter().max().map_or(0, |most| *most as usize + 1).max(self.earliest.len());
        self.earliest.resize(known, (ABSENT, ABSENT));
        // The others are looked up together, so that their slots can be fetched ahead.
        let mut others = Vec::new();
        for (first, second) in firsts.iter().zip(seconds).filter(|(a, b)| *a | *b >= Self::SIDE) {
            let (earliest, _) = &mut self.earliest[*first as usize];
            if *earliest == ABSENT {
                *earliest = *second;
            } else if earliest != second {
                others.push(pair(*first, *second));
            }
        }
        let mut others = self.others.intern_words(&others).into_iter();
        self.numbers_of_others.resize(self.others.len(), ABSENT);
        let mut count = self.count;
        for (first, second) in firsts.iter_mut().zip(seconds) {
            let number = match &mut self.earliest[*first as usize] {
                _ if *first | second < Self::SIDE => {
                    &mut self.grid[(*first * Self::SIDE + second) as usize]
                }
                (earliest, number) if earliest == second => number,
                _ => &mut self.numbers_of_others[others.next().unwrap_or(ABSENT) as usize],
            };
            // A number that has been given is less than the count, and `ABSENT` is greater.
            *first = count.min(*number);
            count += u32::from(std::mem::replace(number, *first) == ABSENT);
        }
        self.count = count;
    }

    #[inline]
    fn find(&self, first: u32, second: u32) -> u32 {
        match self.earliest.get(first as usize) {
            _ if first | second < Self::SIDE => self.grid[(first * Self::SIDE + second) as usize],
            Some((earliest, number)) if *earliest == second => *number,
            Some(_) if second != ABSENT => self
                .numbers_of_others
                .get(self.others.find(&pair(first, second)) as usize)
                .map_or(ABSENT, |number| *number),
            _ => ABSENT,
        }
    }
}

fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) << 32 | u64::from(second)
}

struct ColumnTable {
    values: Values,
    /// The last dictionary seen, and the number of each of its entries that has been used.
    dictionary: Option<(ArrayRef, Vec<u32>)>,
}

enum Values {
    Words(WordTable),
    Text(Slots<Bytes>),
    /// Any other type, or several columns, in Arrow's row format.
    Encoded(Slots<Bytes>, RowConverter),
}

impl ColumnTable {
    fn new(types: &[DataType], keys: usize, room: usize) -> Result<Self> {
        let values = match types {
            [DataType::Utf8] => Values::Text(Slots::new(keys)),
            [data_type] if is_one_word(data_type) => Values::Words(WordTable::new(keys, room)),
            _ => {
                let converter =
                    RowConverter::new(types.iter().cloned().map(SortField::new).collect())?;
                Values::Encoded(Slots::new(keys), converter)
            }
        };
        Ok(Self { values, dictionary: None })
    }

    fn len(&self) -> usize {
        match &self.values {
            Values::Words(slots) => slots.len(),
            Values::Text(slots) | Values::Encoded(slots, _) => slots.len(),
        }
    }

    fn bytes(&self) -> usize {
        match &self.values {
            Values::Words(slots) => slots.bytes(),
            Values::Text(slots) | Values::Encoded(slots, _) => slots.bytes(),
        }
    }

    fn intern(&mut self, columns: &[ArrayRef]) -> Result<Vec<u32>> {
        let column = &columns[0];
        let (rows, nulls) = (column.len(), column.logical_nulls());
        let nulls = nulls.as_ref();
        Ok(match &mut self.values {
            Values::Words(table) => table.intern(&words(column), nulls),
            Values::Text(slots) => match column.as_dictionary_opt::<Int32Type>() {
                Some(coded) => {
                    let entries = coded.values();
                    self.dictionary.take_if(|(known, _)| !Arc::ptr_eq(known, entries));
                    let fresh = || (Arc::clone(entries), vec![ABSENT; entries.len()]);
                    let (_, numbers) = self.dictionary.get_or_insert_with(fresh);
                    intern_codes(slots, coded, nulls, numbers)
                }
                None => {
                    let texts = column.as_string::<i32>();
                    let text = |row: usize| texts.value(row).as_bytes();
                    let Some(repeats) = Repeats::of(texts) else {
                        return Ok(slots.intern_all(rows, nulls, text));
                    };
                    let firsts = &repeats.firsts;
                    let numbers =
                        slots.intern_all(firsts.len(), None, |run| text(firsts[run] as usize));
                    repeats.spread(&numbers)
                }
            },
            Values::Encoded(slots, converter) => numbered(converter, columns, |rows| {
                slots.intern_all(rows.num_rows(), None, |row| rows.row(row).data())
            })?,
        })
    }

    fn find(&self, columns: &[ArrayRef]) -> Result<Vec<u32>> {
        let column = &decode(&columns[0])?;
        let (rows, nulls) = (column.len(), column.logical_nulls());
        let nulls = nulls.as_ref();
        Ok(match &self.values {
            Values::Words(table) => table.find(&words(column), nulls),
            Values::Text(slots) => {
                let texts = column.as_string::<i32>();
                let text = |row: usize| texts.value(row).as_bytes();
                let Some(repeats) = Repeats::of(texts) else {
                    return Ok(slots.find_all(rows, nulls, text));
                };
                let firsts = &repeats.firsts;
                let numbers = slots.find_all(firsts.len(), None, |run| text(firsts[run] as usize));
                repeats.spread(&numbers)
            }
            Values::Encoded(slots, converter) => numbered(converter, columns, |rows| {
                slots.find_all(rows.num_rows(), None, |row| rows.row(row).data())
            })?,
        })
    }
}

/// `known` has the number of each entry that has been used.
fn intern_codes(
    slots: &mut Slots<Bytes>,
    coded: &DictionaryArray<Int32Type>,
    nulls: Option<&NullBuffer>,
    known: &mut [u32],
) -> Vec<u32> {
    let (texts, codes) = (coded.values().as_string::<i32>(), coded.keys().values());
    let mut numbers =
        each_row(
            codes.len(),
            nulls,
            |row, valid| {
                if valid { known[codes[row] as usize] } else { ABSENT }
            },
        );
    if numbers.contains(&ABSENT) {
        for (row, number) in numbers.iter_mut().enumerate().filter(|(_, it)| **it == ABSENT) {
            let code = codes[row] as usize;
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                *number = slots.intern_null();
                continue;
            } else if known[code] == ABSENT {
                known[code] = slots.intern(texts.value(code).as_bytes());
            }
            *number = known[code];
        }
    }
    numbers
}

/// Encodes some rows at a time, as a long key would double the batch.
fn numbered(
    converter: &RowConverter,
    columns: &[ArrayRef],
    mut number: impl FnMut(&Rows) -> Vec<u32>,
) -> Result<Vec<u32>> {
    const CELLS: usize = if cfg!(test) { 40 } else { 1 << 18 };
    let (rows, step, mut numbers) = (columns[0].len(), CELLS.div_ceil(columns.len()), Vec::new());
    for start in (0..rows).step_by(step) {
        let part = |column: &ArrayRef| {
            Ok(comparable(&decode(&column.slice(start, step.min(rows - start)))?)?)
        };
        let parts = columns.iter().map(part).collect::<Result<Vec<_>>>()?;
        numbers.extend(number(&converter.convert_columns(&parts)?));
    }
    Ok(numbers)
}
