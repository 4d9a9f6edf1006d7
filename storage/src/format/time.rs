//! Timestamps as files hold them, in seconds and nanoseconds, to and from the units in memory.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, FixedSizeBinaryArray, TimestampMicrosecondArray,
    TimestampNanosecondArray,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, TimeUnit, TimestampMicrosecondType,
    TimestampMillisecondType, TimestampNanosecondType,
};
use skep_layout::time::{Moment, NANOS_PER_SECOND, SECONDS_PER_DAY};
use skep_layout::{HiveType, TimestampUnit};

use super::arrays::map_leaves;
use super::fault::{Fault, Outcome};

const JULIAN_DAY_OF_1970: i64 = 2_440_588;

/// Parquet's INT96: nanoseconds of the day, then the Julian day.
#[inline]
pub fn from_int96(bytes: [u8; 12]) -> Moment {
    let [nanos @ .., a, b, c, d] = bytes;
    let days = i64::from(i32::from_le_bytes([a, b, c, d])) - JULIAN_DAY_OF_1970;
    let time = Moment::from_ticks(i64::from_le_bytes(nanos), NANOS_PER_SECOND);
    Moment { seconds: days * SECONDS_PER_DAY + time.seconds, nanos: time.nanos }
}

#[inline]
fn to_int96(Moment { seconds, nanos }: Moment) -> [u8; 12] {
    let second = seconds.rem_euclid(SECONDS_PER_DAY);
    int96(seconds.div_euclid(SECONDS_PER_DAY), second * NANOS_PER_SECOND + i64::from(nanos))
}

/// Microseconds if they hold every value, as they mostly do, and otherwise the twelve bytes of INT96.
#[inline]
pub fn timestamp_array(moments: impl Iterator<Item = Moment> + Clone) -> ArrayRef {
    const FARTHEST: u64 = i64::MAX as u64 / 1_000_000 - 1;
    let mut exact = true;
    let micros = moments.clone().map(|Moment { seconds, nanos }| {
        exact &= nanos.is_multiple_of(1000) & (seconds.unsigned_abs() <= FARTHEST);
        seconds.wrapping_mul(1_000_000).wrapping_add((nanos / 1000).into())
    });
    let micros: Vec<i64> = micros.collect();
    if exact {
        return Arc::new(TimestampMicrosecondArray::from(micros));
    }
    let raw: Vec<u8> = moments.flat_map(to_int96).collect();
    Arc::new(FixedSizeBinaryArray::new(12, raw.into(), None))
}

/// Appends a timestamp column that has no NULLs as INT96.
pub fn extend_int96(out: &mut Vec<u8>, array: &dyn Array) -> Outcome<()> {
    const MICROS_PER_DAY: i64 = SECONDS_PER_DAY * 1_000_000;
    let start = out.len();
    out.resize(start + 12 * array.len(), 0);
    let slots = out[start..].as_chunks_mut().0.iter_mut();
    match array.as_primitive_opt::<TimestampMicrosecondType>() {
        Some(micros) => slots.zip(micros.values()).for_each(|(slot, at)| {
            *slot = int96(at.div_euclid(MICROS_PER_DAY), at.rem_euclid(MICROS_PER_DAY) * 1000);
        }),
        None => slots.zip(moments(array)?).for_each(|(slot, at)| *slot = to_int96(at)),
    }
    Ok(())
}

#[inline]
fn int96(day: i64, nanos: i64) -> [u8; 12] {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&nanos.to_le_bytes());
    bytes[8..].copy_from_slice(&((day + JULIAN_DAY_OF_1970) as i32).to_le_bytes());
    bytes
}

/// The moments of a timestamp column, in any of the types that memory or a reader gives it.
/// What stands under a NULL is arbitrary.
pub fn moments(array: &dyn Array) -> Outcome<Vec<Moment>> {
    fn each<T: Copy>(values: &[T], moment: impl Fn(T) -> Moment) -> Vec<Moment> {
        values.iter().copied().map(moment).collect()
    }
    Ok(match array.data_type() {
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            each(array.as_primitive::<TimestampMillisecondType>().values(), |ticks| {
                Moment::from_ticks(ticks, 1_000)
            })
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            each(array.as_primitive::<TimestampMicrosecondType>().values(), |ticks| {
                Moment::from_ticks(ticks, 1_000_000)
            })
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            each(array.as_primitive::<TimestampNanosecondType>().values(), |ticks| {
                Moment::from_ticks(ticks, NANOS_PER_SECOND)
            })
        }
        DataType::Date32 => each(array.as_primitive::<Date32Type>().values(), Moment::from_days),
        DataType::Decimal128(_, 9) => {
            // Only what stands under a NULL can be out of range.
            let moment = |nanos| Moment::checked_from_nanos(nanos).unwrap_or_default();
            each(array.as_primitive::<Decimal128Type>().values(), moment)
        }
        DataType::FixedSizeBinary(12) => each(
            &array.as_fixed_size_binary().value_data().as_chunks().0[..array.len()],
            from_int96,
        ),
        other => return Err(Fault::Mismatch(format!("{other} is not a timestamp"))),
    })
}

/// Brings moments to one unit, or refuses one that it would change.
pub fn in_unit(
    mut moments: Vec<Moment>,
    nulls: Option<NullBuffer>,
    unit: TimestampUnit,
) -> Outcome<ArrayRef> {
    if let Some(nulls) = &nulls {
        (!nulls.inner()).set_indices().for_each(|row| moments[row] = Moment::default());
    }
    Ok(match unit {
        TimestampUnit::Exact => {
            let nanos = moments.iter().map(|moment| moment.as_nanos()).collect();
            Arc::new(Decimal128Array::new(nanos, nulls).with_data_type(unit.to_arrow()))
        }
        TimestampUnit::Nanos => {
            let advice = "nanoseconds, which reach from 1677 to 2262; the column is read in them because other values have such digits, or because the table has 'skep.timestamp.unit'='ns'";
            let ticks = all_ticks::<NANOS_PER_SECOND>(&moments, advice)?;
            Arc::new(TimestampNanosecondArray::new(ticks.into(), nulls))
        }
        TimestampUnit::Micros => {
            if let Some(moment) = moments.iter().find(|moment| moment.nanos % 1000 != 0) {
                return Err(Fault::Refused(format!(
                    "the timestamp {} has digits finer than a microsecond; \
                     set 'skep.timestamp.unit'='ns' on the table to keep them",
                    moment.value()
                )));
            }
            let ticks = all_ticks::<1_000_000>(&moments, "microseconds")?;
            Arc::new(TimestampMicrosecondArray::new(ticks.into(), nulls))
        }
    })
}

/// Whether a column, in any unit, has a timestamp with digits finer than a microsecond.
pub fn has_nanos(array: &ArrayRef, declared: &HiveType) -> bool {
    if !declared.has_timestamps() {
        return false;
    }
    let (mut leaves, mut found) = (declared.leaves().into_iter(), false);
    let is_fine = |(moment, row): (&Moment, usize), leaf: &ArrayRef| {
        moment.nanos % 1000 != 0 && leaf.is_valid(row)
    };
    let visited = map_leaves(array, &mut |leaf| {
        if leaves.next() == Some(&HiveType::Timestamp)
            && *leaf.data_type() != TimestampUnit::Micros.to_arrow()
        {
            found |= moments(leaf)?.iter().zip(0..).any(|moment| is_fine(moment, leaf));
        }
        Ok(leaf.clone())
    });
    found || visited.is_err()
}

fn all_ticks<const PER_SECOND: i64>(moments: &[Moment], unit: &str) -> Outcome<Vec<i64>> {
    let mut ticks = Vec::with_capacity(moments.len());
    for moment in moments {
        let Some(tick) = moment.ticks(PER_SECOND) else {
            let value = moment.value();
            return Err(Fault::Refused(format!("the timestamp {value} does not fit in {unit}")));
        };
        ticks.push(tick);
    }
    Ok(ticks)
}
