//! Numbers keys of one word: through a direct array while they lie close together, as ids and dates
//! do, by their order while they come sorted, and through a hash table otherwise.

use std::sync::OnceLock;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, Decimal128Type, Float32Type, Float64Type};
use skep_layout::float::{Float, Zeros};
use skep_layout::simd::vectorised;

use super::ascending;
use super::key_table::ABSENT;
use super::slots::{Keys, Slots, Words, each_row};

pub struct WordTable {
    form: Form,
    /// The least and greatest key so far.
    bounds: Bounds,
    expected: usize,
    /// The entries that a direct array may have however few the keys.
    room: usize,
    /// The count of keys at which a direct array is tried again, so that changes of form stay rare.
    next_try: usize,
}

enum Form {
    Direct {
        first: u64,
        numbers: Vec<u32>,
        keys: Words,
        null: u32,
    },
    /// They are hashed only if keys in another order are looked up.
    Ascending(Words, OnceLock<Slots<Words>>),
    Hashed(Slots<Words>),
}

/// Empty if the first is the greater.
pub type Bounds = (i64, i64);

impl WordTable {
    pub fn new(expected: usize, room: usize) -> Self {
        let form =
            Form::Direct { first: 0, numbers: Vec::new(), keys: Words::default(), null: ABSENT };
        Self { form, bounds: (i64::MAX, i64::MIN), expected, room, next_try: 0 }
    }

    pub fn len(&self) -> usize {
        match &self.form {
            Form::Direct { keys, .. } | Form::Ascending(keys, _) => keys.len(),
            Form::Hashed(slots) => slots.len(),
        }
    }

    pub fn bytes(&self) -> usize {
        match &self.form {
            Form::Direct { numbers, keys, .. } => size_of_val(&numbers[..]) + keys.bytes(),
            Form::Ascending(keys, slots) => keys.bytes() + slots.get().map_or(0, Slots::bytes),
            Form::Hashed(slots) => slots.bytes(),
        }
    }

    pub fn intern(&mut self, words: &[u64], nulls: Option<&NullBuffer>) -> Vec<u32> {
        self.make_room(words, nulls);
        match &mut self.form {
            Form::Ascending(keys, slots) => {
                slots.take();
                ascending::intern(&mut keys.0, words)
            }
            Form::Hashed(slots) if nulls.is_none() => slots.intern_words(words),
            Form::Hashed(slots) => slots.intern_all(words.len(), nulls, |row| &words[row]),
            Form::Direct { first, numbers, keys, null } => {
                each_row(words.len(), nulls, |row, valid| {
                    let number = if valid {
                        &mut numbers[words[row].wrapping_sub(*first) as usize]
                    } else {
                        &mut *null
                    };
                    if *number == ABSENT {
                        *number = keys.len() as u32;
                        keys.push(&words[row]);
                    }
                    *number
                })
            }
        }
    }

    pub fn find(&self, words: &[u64], nulls: Option<&NullBuffer>) -> Vec<u32> {
        match &self.form {
            Form::Ascending(keys, _) if ascending::continues(&[], words, nulls) => {
                ascending::find(&keys.0, words)
            }
            Form::Ascending(keys, slots) => slots
                .get_or_init(|| Slots::of(Words(keys.0.clone()), ABSENT, 0))
                .find_all(words.len(), nulls, |row| &words[row]),
            Form::Hashed(slots) => slots.find_all(words.len(), nulls, |row| &words[row]),
            Form::Direct { first, numbers, null, .. } => {
                each_row(words.len(), nulls, |row, valid| {
                    let number = numbers
                        .get(words[row].wrapping_sub(*first) as usize)
                        .map_or(ABSENT, |number| *number);
                    if valid { number } else { *null }
                })
            }
        }
    }

    /// Picks the form, and has a direct array cover `words`.
    fn make_room(&mut self, words: &[u64], nulls: Option<&NullBuffer>) {
        let (least, most) = bounds_of(words, nulls);
        self.bounds = (self.bounds.0.min(least), self.bounds.1.max(most));
        let ((least, most), known) = (self.bounds, self.len());
        let keys = (known + words.len()).max(self.expected);
        let (span, longest) =
            (most.abs_diff(least), (16 * keys).min(8 * keys + (1 << 19)).max(self.room) as u64);
        let stays = match &self.form {
            Form::Ascending(keys, _) => ascending::continues(&keys.0, words, nulls),
            Form::Hashed(_) => span >= longest || known < self.next_try,
            Form::Direct { first, numbers, .. } => {
                let is_covered =
                    |key: i64| (key as u64).wrapping_sub(*first) < numbers.len() as u64;
                span < numbers.len() as u64 && is_covered(least) && is_covered(most)
            }
        };
        if stays || least > most {
            return;
        }
        let (keys, null) = match std::mem::replace(&mut self.form, Self::new(0, 0).form) {
            Form::Direct { keys, null, .. } => (keys, null),
            Form::Ascending(keys, _) => (keys, ABSENT),
            Form::Hashed(slots) => slots.into_keys(),
        };
        if span >= longest && known == 0 && ascending::continues(&[], words, nulls) {
            self.form = Form::Ascending(keys, OnceLock::new());
            return;
        }
        if span >= longest {
            (self.form, self.next_try) =
                (Form::Hashed(Slots::of(keys, null, self.expected)), 2 * known);
            return;
        }
        // Keys that have outgrown one array are likely to go on.
        let margin = if known == 0 { 0 } else { span / 4 };
        let first = least.saturating_sub_unsigned(margin) as u64;
        let mut numbers =
            vec![
                ABSENT;
                (most.saturating_add_unsigned(margin) as u64).wrapping_sub(first) as usize + 1
            ];
        for (number, key) in (0..).zip(&keys.0).filter(|(number, _)| *number != null) {
            numbers[key.wrapping_sub(first) as usize] = number;
        }
        self.form = Form::Direct { first, numbers, keys, null };
    }
}

pub fn bounds_of(words: &[u64], nulls: Option<&NullBuffer>) -> Bounds {
    let widen =
        |(least, most): Bounds, word: &u64| (least.min(*word as i64), most.max(*word as i64));
    let within = |bounds, words: &[u64]| {
        vectorised(
            #[inline(always)]
            || words.iter().fold(bounds, widen),
        )
    };
    match nulls {
        None => within((i64::MAX, i64::MIN), words),
        Some(nulls) => nulls
            .valid_slices()
            .fold((i64::MAX, i64::MIN), |bounds, (start, end)| within(bounds, &words[start..end])),
    }
}

pub fn is_one_word(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Decimal128(..=18, _))
        || data_type.primitive_width().is_some_and(|width| width <= 8)
}

/// Each value as a word that is equal exactly where the values are.
pub fn words(column: &ArrayRef) -> ScalarBuffer<u64> {
    fn raw<T: ArrowNativeType>(column: &dyn Array) -> ScalarBuffer<T> {
        let data = column.to_data();
        ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
    }
    fn each<T: Copy>(values: &[T], word: impl Fn(T) -> u64) -> ScalarBuffer<u64> {
        values.iter().map(|value| word(*value)).collect::<Vec<_>>().into()
    }
    let float = |value: f64| value.canonical(Zeros::Equal).to_bits();
    match (column.data_type(), column.data_type().primitive_width()) {
        (DataType::Float64, _) => each(column.as_primitive::<Float64Type>().values(), float),
        (DataType::Float32, _) => {
            each(column.as_primitive::<Float32Type>().values(), |value| float(value.into()))
        }
        (DataType::Decimal128(..), _) => {
            each(column.as_primitive::<Decimal128Type>().values(), |value| value as u64)
        }
        (_, Some(1)) => each(&raw::<i8>(column), |value| value as u64),
        (_, Some(2)) => each(&raw::<i16>(column), |value| value as u64),
        (_, Some(4)) => each(&raw::<i32>(column), |value| value as u64),
        _ => raw(column),
    }
}
