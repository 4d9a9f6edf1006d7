//! Numbers as their least, and how far each lies above it in as few bits as the farthest needs.

use arrow::array::{Array, ArrayData, ArrayRef, make_array};
use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, ToByteSlice};
use skep_layout::simd::vectorised;

use super::{Packer, take};
use crate::format::bit_pack;
use crate::format::decoded::word_at;
use crate::format::fault::Outcome;

/// One load of eight bytes holds this many bits, wherever in a byte they start.
const WIDEST: u32 = 56;
/// In place of a width: the values follow as they are in memory.
const WHOLE: u8 = u8::MAX;

pub trait Integer: ArrowNativeType + Ord + Into<i128> {
    fn wrapping(value: i128) -> Self;
}

macro_rules! integers {
    ($($native:ty),*) => {$(
        impl Integer for $native {
            #[inline(always)]
            fn wrapping(value: i128) -> Self {
                value as Self
            }
        }
    )*};
}
integers!(i8, i16, i32, u32, i64, i128);

/// A value is packed as the signed integer of the same bits, which loses nothing of any type.
pub(super) fn packer(data_type: &DataType) -> Option<Packer> {
    use DataType::*;
    fn of<T: Integer>() -> Option<Packer> {
        Some(Packer { pack: pack_column::<T>, unpack: unpack_column::<T> })
    }
    match data_type {
        Int8 => of::<i8>(),
        Int16 => of::<i16>(),
        Int32 | UInt32 | Float32 | Date32 => of::<i32>(),
        Int64 | UInt64 | Float64 | Timestamp(..) => of::<i64>(),
        Decimal128(..) => of::<i128>(),
        _ => None,
    }
}

fn pack_column<T: Integer>(out: &mut Vec<u8>, column: &dyn Array) {
    let data = column.to_data();
    pack(out, &ScalarBuffer::<T>::new(data.buffers()[0].clone(), data.offset(), data.len()));
}

fn unpack_column<T: Integer>(
    bytes: &mut &[u8],
    data_type: &DataType,
    rows: usize,
) -> Outcome<ArrayRef> {
    let values = Buffer::from_vec(unpack::<T>(bytes, rows)?);
    Ok(make_array(ArrayData::builder(data_type.clone()).len(rows).add_buffer(values).build()?))
}

pub fn pack<T: Integer>(out: &mut Vec<u8>, values: &[T]) {
    let Some(&first) = values.first() else { return };
    let (least, greatest) = vectorised(
        #[inline(always)]
        || {
            values
                .iter()
                .fold((first, first), |(low, high), &value| (low.min(value), high.max(value)))
        },
    );
    let (least, greatest): (i128, i128) = (least.into(), greatest.into());
    let width = u128::BITS - greatest.abs_diff(least).leading_zeros();
    if width > WIDEST {
        out.push(WHOLE);
        return out.extend_from_slice(values.to_byte_slice());
    }
    out.push(width as u8);
    out.extend_from_slice(&least.to_le_bytes());
    if width > 0 {
        out.reserve(values.len() * width as usize / 8 + 8);
        bit_pack(out, values.iter().map(|&value| (value.into() - least) as u64), width);
    }
}

pub fn unpack<T: Integer>(bytes: &mut &[u8], count: usize) -> Outcome<Vec<T>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let width = take(bytes, 1)?[0];
    if width == WHOLE {
        let aligned = Buffer::from(take(bytes, count * size_of::<T>())?);
        return Ok(aligned.typed_data().to_vec());
    }
    let least = i128::from_le_bytes(word_at(take(bytes, size_of::<i128>())?, 0));
    if width == 0 {
        return Ok(vec![T::wrapping(least); count]);
    }
    let (width, mask) = (usize::from(width), !u64::MAX.unbounded_shl(width.into()));
    let bits = take(bytes, (count * width).div_ceil(8))?;
    let value = move |index: usize| {
        let bit = index * width;
        let above = u64::from_le_bytes(word_at(bits, bit / 8)) >> (bit % 8) & mask;
        T::wrapping(least.wrapping_add(above.into()))
    };
    Ok((0..count).map(value).collect())
}
