//! The values of one column of one stripe, without its NULLs and its children.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, ToByteSlice,
};
use orc_rust::proto::ColumnEncoding;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind;
use skep_layout::HiveType;
use skep_layout::time::Moment;

use super::statistics::Tally;
use super::stream::{Bits, Skip, Stream};
use super::strings::StringStreams;
use crate::format::arrays::offsets_and_items;
use crate::format::fault::{Fault, Outcome};
use crate::format::orc::{EPOCH, is_stored_late};
use crate::format::prune::Extremes;
use crate::format::time::moments;
use crate::format::varint;

pub enum Values {
    Booleans(Bits),
    Bytes(Vec<u8>, Stream),
    Integers(Integers),
    Floats(Stream),
    Strings(Box<StringStreams>),
    Decimals {
        digits: Stream,
        scales: Integers,
    },
    Timestamps {
        seconds: Integers,
        nanos: Integers,
    },
    Lengths(Integers),
    /// A struct has only its fields.
    None,
}

#[derive(Default)]
pub struct Integers {
    group: Vec<i64>,
    stream: Stream,
}

impl Integers {
    fn end_group(&mut self, signed: bool) {
        self.stream.integer_group(&self.group, signed);
        self.group.clear();
    }

    fn memory_size(&self) -> usize {
        size_of_val(self.group.as_slice()) + self.stream.bytes.len()
    }

    fn extend<T>(&mut self, array: &dyn Array) -> Option<Extremes>
    where
        T: ArrowPrimitiveType<Native: Ord + Into<i64> + Into<i128>>,
    {
        let values = array.as_primitive::<T>().values();
        self.group.extend(values.iter().map(|&value| Into::<i64>::into(value)));
        Extremes::of_integers(values)
    }
}

/// A column's streams, in the order in which the row index lists them.
pub struct Encoded {
    pub encoding: ColumnEncoding,
    pub streams: Vec<(Kind, Stream)>,
}

impl Encoded {
    fn new(streams: Vec<(Kind, Stream)>, kind: Encoding, dictionary_size: Option<u32>) -> Self {
        let kind = Some(kind.into());
        Self { encoding: ColumnEncoding { kind, dictionary_size, bloom_encoding: None }, streams }
    }

    fn plain(streams: Vec<(Kind, Stream)>) -> Self {
        Self::new(streams, Encoding::Direct, None)
    }

    pub fn with_runs(streams: Vec<(Kind, Stream)>) -> Self {
        Self::new(streams, Encoding::DirectV2, None)
    }

    pub fn with_dictionary(streams: Vec<(Kind, Stream)>, size: usize) -> Self {
        Self::new(streams, Encoding::DictionaryV2, Some(size as u32))
    }
}

impl Values {
    pub fn new(data_type: &HiveType) -> Self {
        use HiveType as H;
        match data_type {
            H::Boolean => Self::Booleans(Bits::default()),
            H::TinyInt => Self::Bytes(Vec::new(), Stream::default()),
            H::SmallInt | H::Int | H::BigInt | H::Date => Self::Integers(Integers::default()),
            H::Float | H::Double => Self::Floats(Stream::default()),
            H::String | H::Varchar(_) | H::Char(_) => {
                Self::Strings(Box::new(StringStreams::with_dictionary()))
            }
            H::Binary => Self::Strings(Box::default()),
            H::Decimal { .. } => {
                Self::Decimals { digits: Stream::default(), scales: Integers::default() }
            }
            H::Timestamp => {
                Self::Timestamps { seconds: Integers::default(), nanos: Integers::default() }
            }
            H::Array(_) | H::Map(..) => Self::Lengths(Integers::default()),
            H::Struct(_) => Self::None,
        }
    }

    /// Appends an array that has no NULLs.
    pub fn append(&mut self, array: &ArrayRef, tally: &mut Tally) -> Outcome<()> {
        let extremes = match self {
            Self::Booleans(bits) => {
                bits.bits.append_buffer(array.as_boolean().values());
                tally.total += array.as_boolean().true_count() as u64;
                None
            }
            Self::Bytes(group, _) => {
                let values = array.as_primitive::<Int8Type>().values();
                group.extend_from_slice(values.to_byte_slice());
                Extremes::of_integers(values)
            }
            Self::Integers(integers) => match array.data_type() {
                DataType::Int16 => integers.extend::<Int16Type>(array),
                DataType::Int32 => integers.extend::<Int32Type>(array),
                DataType::Date32 => integers.extend::<Date32Type>(array),
                _ => integers.extend::<Int64Type>(array),
            },
            Self::Floats(stream) => match array.data_type() {
                DataType::Float32 => floats::<Float32Type>(stream, array),
                _ => floats::<Float64Type>(stream, array),
            },
            Self::Strings(strings) => {
                tally.total += strings.append(array);
                None
            }
            Self::Decimals { digits, scales } => {
                let decimals = array.as_primitive::<Decimal128Type>();
                decimals
                    .values()
                    .iter()
                    .for_each(|&value| varint::put_signed(&mut digits.bytes, value));
                scales.group.extend(std::iter::repeat_n(i64::from(decimals.scale()), array.len()));
                Extremes::of_integers(decimals.values())
            }
            Self::Timestamps { seconds, nanos } => timestamps(seconds, nanos, &moments(array)?)?,
            Self::Lengths(lengths) => {
                let (offsets, _) = offsets_and_items(array);
                lengths.group.extend(offsets.windows(2).map(|ends| i64::from(ends[1] - ends[0])));
                None
            }
            Self::None => None,
        };
        Extremes::widen(&mut tally.extremes, extremes);
        Ok(())
    }

    pub fn end_group(&mut self, tally: &mut Tally) {
        match self {
            Self::Booleans(bits) => bits.end_group(),
            Self::Bytes(group, stream) => stream.byte_group(&std::mem::take(group), Skip::Values),
            Self::Integers(integers) => integers.end_group(true),
            Self::Floats(stream) => stream.end_group(Skip::Nothing),
            Self::Strings(strings) => tally.extremes = strings.end_group(),
            Self::Decimals { digits, scales } => {
                digits.end_group(Skip::Nothing);
                scales.end_group(true);
            }
            Self::Timestamps { seconds, nanos } => {
                seconds.end_group(true);
                nanos.end_group(false);
            }
            Self::Lengths(lengths) => lengths.end_group(false),
            Self::None => {}
        }
    }

    pub fn memory_size(&self) -> usize {
        match self {
            Self::Booleans(bits) => bits.bits.len() / 8,
            Self::Bytes(group, stream) => group.len() + stream.bytes.len(),
            Self::Integers(integers) | Self::Lengths(integers) => integers.memory_size(),
            Self::Floats(stream) => stream.bytes.len(),
            Self::Strings(strings) => strings.memory_size(),
            Self::Decimals { digits, scales } => digits.bytes.len() + scales.memory_size(),
            Self::Timestamps { seconds, nanos } => seconds.memory_size() + nanos.memory_size(),
            Self::None => 0,
        }
    }

    pub fn finish(self) -> Encoded {
        match self {
            Self::Booleans(bits) => Encoded::plain(vec![(Kind::Data, bits.into_stream())]),
            Self::Bytes(_, stream) | Self::Floats(stream) => {
                Encoded::plain(vec![(Kind::Data, stream)])
            }
            Self::Integers(integers) => Encoded::with_runs(vec![(Kind::Data, integers.stream)]),
            Self::Strings(strings) => strings.finish(),
            Self::Decimals { digits, scales } => {
                Encoded::with_runs(vec![(Kind::Data, digits), (Kind::Secondary, scales.stream)])
            }
            Self::Timestamps { seconds, nanos } => Encoded::with_runs(vec![
                (Kind::Data, seconds.stream),
                (Kind::Secondary, nanos.stream),
            ]),
            Self::Lengths(lengths) => Encoded::with_runs(vec![(Kind::Length, lengths.stream)]),
            Self::None => Encoded::plain(Vec::new()),
        }
    }
}

fn floats<T>(stream: &mut Stream, array: &dyn Array) -> Option<Extremes>
where
    T: ArrowPrimitiveType<Native: Into<f64>>,
{
    let values: &[T::Native] = array.as_primitive::<T>().values();
    stream.bytes.extend_from_slice(values.to_byte_slice());
    Extremes::of_floats(values.iter().map(|&value| value.into()))
}

fn timestamps(
    seconds: &mut Integers,
    nanos: &mut Integers,
    all: &[Moment],
) -> Outcome<Option<Extremes>> {
    let late = |moment: &Moment| is_stored_late(moment.seconds, moment.nanos.into());
    let (Some(min), Some(max)) = (all.iter().min(), all.iter().max()) else { return Ok(None) };
    if min.seconds < 0
        && let Some(moment) = all.iter().find(|moment| moment.seconds == -1 && late(moment))
    {
        return Err(Fault::Refused(format!(
            "ORC cannot hold the timestamp {}: its readers return a fraction of the last second \
             before 1970 a second late; store the table as PARQUET, or change the value",
            moment.value()
        )));
    }
    seconds.group.extend(all.iter().map(|moment| moment.seconds + i64::from(late(moment)) - EPOCH));
    nanos.group.extend(all.iter().map(|moment| without_zeros(moment.nanos)));
    Ok(Some(Extremes::integers(min.as_nanos(), max.as_nanos())))
}

/// The last three bits count the decimal zeros that were dropped, less one.
#[inline]
fn without_zeros(nanos: u32) -> i64 {
    if nanos == 0 || !nanos.is_multiple_of(100) {
        return i64::from(nanos) << 3;
    }
    let (mut digits, mut zeros) = (nanos / 100, 1);
    while digits.is_multiple_of(10) && zeros < 7 {
        (digits, zeros) = (digits / 10, zeros + 1);
    }
    i64::from(digits) << 3 | zeros
}
