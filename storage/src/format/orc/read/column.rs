//! The streams of one column of one stripe, and of the columns below it, as arrays.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, Decimal128Array, Int8Array, Int64Array,
    ListArray, MapArray, PrimitiveArray, StructArray,
};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{Date32Type, Field, Fields, Float32Type, Float64Type, Int16Type, Int32Type};
use orc_rust::proto::stream::Kind as StreamKind;
use orc_rust::proto::r#type::Kind;

use super::input::{Input, Positions, SLACK};
use super::runs::{Booleans, RleDecoder};
use super::stripe::Stripe;
use super::time::WallClock;
use super::types;
use crate::format::decoded::{self, Lookup};
use crate::format::fault::{Fault, Outcome};
use crate::format::time::timestamp_array;
use crate::format::varint;

pub struct ColumnReader {
    id: u32,
    present: Option<Booleans>,
    values: Values,
    children: Vec<ColumnReader>,
}

enum Values {
    Booleans(Booleans),
    Bytes(RleDecoder<u8>),
    Integers(RleDecoder<i64>, Kind),

    Floats(Input),
    Doubles(Input),
    Strings {
        bytes: Input,
        lengths: RleDecoder<i64>,
        text: bool,
    },
    Dictionary(RleDecoder<i64>, Lookup),
    Decimals {
        digits: Input,
        scales: RleDecoder<i64>,
        precision: u8,
        scale: i8,
    },
    Timestamps {
        seconds: RleDecoder<i64>,
        nanos: RleDecoder<i64>,
        clock: WallClock,
    },
    /// Of a list or of a map.
    Lengths(RleDecoder<i64>),
    /// The name and the metadata of each field.
    Struct(Vec<(String, HashMap<String, String>)>),
}

impl ColumnReader {
    pub fn new(stripe: &Stripe, id: u32, keep_dictionary: bool) -> Outcome<Self> {
        let node = &stripe.file.footer.types[id as usize];
        let encoding = stripe.encoding(id)?;
        let input = |kind| stripe.input(id, kind);
        let runs =
            |kind, signed| RleDecoder::integers(input(kind), encoding.second_version, signed);
        let data = || input(StreamKind::Data);
        let values = match (node.kind(), encoding.dictionary_size) {
            (Kind::Boolean, _) => Values::Booleans(Booleans::new(data())),
            (Kind::Byte, _) => Values::Bytes(RleDecoder::bytes(data())),
            (kind @ (Kind::Short | Kind::Int | Kind::Long | Kind::Date), _) => {
                Values::Integers(runs(StreamKind::Data, true), kind)
            }
            (Kind::Float, _) => Values::Floats(data()),
            (Kind::Double, _) => Values::Doubles(data()),
            (Kind::String | Kind::Varchar | Kind::Char, Some(size)) => {
                let lengths = runs(StreamKind::Length, false).read(size)?;
                let entries = strings(&mut input(StreamKind::DictionaryData), &lengths, true)?;
                let dictionary = Lookup::new(entries, keep_dictionary);
                Values::Dictionary(runs(StreamKind::Data, false), dictionary)
            }
            (kind @ (Kind::String | Kind::Varchar | Kind::Char | Kind::Binary), _) => {
                let lengths = runs(StreamKind::Length, false);
                Values::Strings { bytes: data(), lengths, text: kind != Kind::Binary }
            }
            (Kind::Decimal, _) => {
                let (precision, scale) = types::decimal(node).unwrap_or_default();
                let scales = runs(StreamKind::Secondary, true);
                Values::Decimals { digits: data(), scales, precision, scale }
            }
            (kind @ (Kind::Timestamp | Kind::TimestampInstant), _) => {
                let zone = stripe.zone().filter(|_| kind == Kind::Timestamp);
                Values::Timestamps {
                    seconds: runs(StreamKind::Data, true),
                    nanos: runs(StreamKind::Secondary, false),
                    clock: WallClock::new(zone)?,
                }
            }
            (Kind::List | Kind::Map, _) => Values::Lengths(runs(StreamKind::Length, false)),
            (Kind::Struct, _) => {
                let ids = node.subtypes.iter().map(|&child| {
                    super::types::field_id(&stripe.file.footer.types[child as usize])
                        .into_iter()
                        .collect()
                });
                Values::Struct(node.field_names.iter().cloned().zip(ids).collect())
            }
            (Kind::Union, _) => return Err(Fault::Unsupported("skep does not read unions".into())),
        };
        let present = stripe.has(id, StreamKind::Present);
        let children = node.subtypes.iter().map(|&child| Self::new(stripe, child, false));
        Ok(Self {
            id,
            present: present.then(|| Booleans::new(input(StreamKind::Present))),
            values,
            children: children.collect::<Outcome<_>>()?,
        })
    }

    /// The numbers of this column and of all below it.
    pub fn ids(&self) -> Vec<u32> {
        std::iter::once(self.id).chain(self.children.iter().flat_map(Self::ids)).collect()
    }

    /// `entries` gives the positions of each column in the order of [`Self::ids`].
    pub fn seek<'a>(&mut self, entries: &mut impl Iterator<Item = &'a [u64]>) -> Outcome<()> {
        let at = &mut Positions(entries.next().unwrap_or_default().iter());
        if let Some(present) = &mut self.present {
            present.seek(at)?;
        }
        match &mut self.values {
            Values::Booleans(values) => values.seek(at)?,
            Values::Bytes(values) => values.seek(at)?,
            Values::Integers(values, _)
            | Values::Dictionary(values, _)
            | Values::Lengths(values) => values.seek(at)?,
            Values::Floats(input) | Values::Doubles(input) => input.seek(at)?,
            Values::Strings { bytes: input, lengths: runs, .. }
            | Values::Decimals { digits: input, scales: runs, .. } => {
                input.seek(at).and_then(|()| runs.seek(at))?;
            }
            Values::Timestamps { seconds, nanos, .. } => {
                seconds.seek(at).and_then(|()| nanos.seek(at))?
            }
            Values::Struct(_) => {}
        }
        self.children.iter_mut().try_for_each(|child| child.seek(entries))
    }

    pub fn read(&mut self, rows: usize) -> Outcome<ArrayRef> {
        let Some(present) = &mut self.present else { return self.read_values(rows) };
        let nulls = NullBuffer::new(present.read(rows)?);
        decoded::spread(self.read_values(rows - nulls.null_count())?, nulls)
    }

    fn read_values(&mut self, count: usize) -> Outcome<ArrayRef> {
        Ok(match &mut self.values {
            Values::Booleans(values) => Arc::new(BooleanArray::new(values.read(count)?, None)),
            Values::Bytes(values) => {
                Arc::new(Int8Array::new(Buffer::from_vec(values.read(count)?).into(), None))
            }
            Values::Integers(values, kind) => match kind {
                Kind::Short => narrowed::<Int16Type>(&values.read(count)?)?,
                Kind::Int => narrowed::<Int32Type>(&values.read(count)?)?,
                Kind::Date => narrowed::<Date32Type>(&values.read(count)?)?,
                _ => Arc::new(Int64Array::from(values.read(count)?)),
            },
            Values::Floats(input) => floats::<Float32Type>(input, count)?,
            Values::Doubles(input) => floats::<Float64Type>(input, count)?,
            Values::Strings { bytes, lengths, text } => {
                strings(bytes, &lengths.read(count)?, *text)?
            }
            Values::Dictionary(ids, dictionary) => {
                let clamped = |&id: &i64| u32::try_from(id).unwrap_or(u32::MAX);
                dictionary.look_up(ids.read(count)?.iter().map(clamped).collect())?
            }
            Values::Decimals { digits, scales, precision, scale } => {
                let values = decimals(digits, &scales.read(count)?, *scale)?;
                Arc::new(
                    Decimal128Array::from(values).with_precision_and_scale(*precision, *scale)?,
                )
            }
            Values::Timestamps { seconds, nanos, clock } => {
                let (seconds, nanos) = (seconds.read(count)?, nanos.read(count)?);
                let mut moments = Vec::with_capacity(count);
                for (seconds, nanos) in seconds.into_iter().zip(nanos) {
                    moments.push(clock.moment(seconds, nanos)?);
                }
                timestamp_array(moments.iter().copied())
            }
            Values::Lengths(lengths) => {
                let offsets = offsets(&lengths.read(count)?)?;
                let items = read_all(&mut self.children, offsets[count] as usize)?;
                collection(offsets, items)?
            }
            Values::Struct(names) => {
                let columns = read_all(&mut self.children, count)?;
                let field = |((name, metadata), column): (&(String, HashMap<_, _>), &ArrayRef)| {
                    nullable(name, column).with_metadata(metadata.clone())
                };
                let fields = names.iter().zip(&columns).map(field).collect();
                Arc::new(StructArray::try_new_with_length(fields, columns, None, count)?)
            }
        })
    }
}

fn read_all(columns: &mut [ColumnReader], rows: usize) -> Outcome<Vec<ArrayRef>> {
    columns.iter_mut().map(|column| column.read(rows)).collect()
}

fn nullable(name: &str, array: &ArrayRef) -> Field {
    Field::new(name, array.data_type().clone(), true)
}

/// A list of one column of items, or a map of two.
fn collection(offsets: OffsetBuffer<i32>, mut items: Vec<ArrayRef>) -> Outcome<ArrayRef> {
    let [keys, values] = items.as_slice() else {
        let field = Arc::new(nullable("item", &items[0]));
        return Ok(Arc::new(ListArray::try_new(field, offsets, items.remove(0), None)?));
    };
    if keys.null_count() > 0 {
        return Err(Fault::Mismatch("a map has NULL as a key".into()));
    }
    let pair =
        Fields::from(vec![nullable("key", keys).with_nullable(false), nullable("value", values)]);
    let field = Arc::new(Field::new_struct("entries", pair.clone(), false));
    let entries = StructArray::try_new(pair, items, None)?;
    Ok(Arc::new(MapArray::try_new(field, offsets, entries, None, false)?))
}

fn narrowed<T: ArrowPrimitiveType<Native: TryFrom<i64>>>(values: &[i64]) -> Outcome<ArrayRef> {
    if !values.iter().fold(true, |fit, &value| fit & T::Native::try_from(value).is_ok()) {
        return Err(Fault::damaged("an integer is too large for its column"));
    }
    let values = values.iter().map(|&value| T::Native::try_from(value).unwrap_or_default());
    Ok(Arc::new(PrimitiveArray::<T>::new(values.collect::<Vec<_>>().into(), None)))
}

fn floats<T: ArrowPrimitiveType>(input: &mut Input, count: usize) -> Outcome<ArrayRef> {
    let length = count * size_of::<T::Native>();
    let values = Buffer::from_slice_ref(&input.take(length)?[..length]);
    Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), None)))
}

fn offsets(lengths: &[i64]) -> Outcome<OffsetBuffer<i32>> {
    let total = lengths.iter().fold(0u64, |total, &length| total.saturating_add(length as u64));
    decoded::check_size(total)?;
    let mut end = 0;
    let ends = lengths.iter().map(|&length| {
        end += length as i32;
        end
    });
    Ok(OffsetBuffer::new(std::iter::once(0).chain(ends).collect::<Vec<_>>().into()))
}

fn strings(input: &mut Input, lengths: &[i64], text: bool) -> Outcome<ArrayRef> {
    let offsets = offsets(lengths)?;
    let length = offsets[lengths.len()] as usize;
    decoded::strings(offsets, input.take(length)?[..length].to_vec(), text)
}

/// Each value has a scale of its own.
fn decimals(input: &mut Input, scales: &[i64], scale: i8) -> Outcome<Vec<i128>> {
    const LONGEST: usize = 19;
    const _: () = assert!(LONGEST <= SLACK);
    let bytes = input.peek(scales.len() * LONGEST)?;
    let (mut values, mut at) = (Vec::with_capacity(scales.len()), 0);
    for &own in scales {
        let (value, length) = varint::get_signed(bytes.get(at..).unwrap_or_default())?;
        at += length;
        values.push(if own == i64::from(scale) { value } else { rescaled(value, own, scale)? });
    }
    input.consume(at).map(|()| values)
}

fn rescaled(value: i128, from: i64, to: i8) -> Outcome<i128> {
    let factor = u32::try_from(from.abs_diff(to.into())).ok().and_then(|n| 10i128.checked_pow(n));
    let exact = factor.and_then(|factor| match from < i64::from(to) {
        true => value.checked_mul(factor),
        false => (value % factor == 0).then(|| value / factor),
    });
    exact.ok_or_else(|| {
        Fault::Damaged(format!(
            "the decimal {value}e{} does not fit its stored type",
            from.wrapping_neg()
        ))
    })
}
