//! The one place where floats with different bits are made the same value.
//!
//! Every NaN is Java's one NaN, as `Double.doubleToLongBits` makes it. Whether -0.0 is 0.0 depends
//! on who asks; see [`Zeros`].

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::error::ArrowError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Zeros {
    /// As Hive hashes and sorts files: -0.0 comes before 0.0.
    Apart,
    /// As SQL compares, and as Spark hashes.
    Equal,
}

pub trait Float: Copy {
    /// The value that stands for all that equal this one.
    fn canonical(self, zeros: Zeros) -> Self;
}

macro_rules! float {
    ($type:ty, $nan:expr) => {
        impl Float for $type {
            #[inline(always)]
            fn canonical(self, zeros: Zeros) -> Self {
                match zeros {
                    _ if self.is_nan() => Self::from_bits($nan),
                    Zeros::Apart => self,
                    // Adding zero makes -0.0 into 0.0, and changes nothing else.
                    Zeros::Equal => self + 0.0,
                }
            }
        }
    };
}
float!(f32, 0x7fc0_0000);
float!(f64, 0x7ff8 << 48);

/// A word that sorts as Hive sorts the value: NaN after infinity, and -0.0 before 0.0.
#[inline]
pub fn sort_word(value: f64) -> u64 {
    const SIGN: u64 = 1 << 63;
    let bits = value.canonical(Zeros::Apart).to_bits();
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

/// `array` with every float, at any depth, [canonical](Float::canonical). Free for other types.
pub fn canonical(array: &ArrayRef, zeros: Zeros) -> Result<ArrayRef, ArrowError> {
    Ok(match array.data_type() {
        DataType::Float32 => {
            let floats = array.as_primitive::<Float32Type>();
            Arc::new(floats.unary::<_, Float32Type>(|value| value.canonical(zeros)))
        }
        DataType::Float64 => {
            let floats = array.as_primitive::<Float64Type>();
            Arc::new(floats.unary::<_, Float64Type>(|value| value.canonical(zeros)))
        }
        nested if holds_floats(nested) => {
            let data = array.to_data();
            let children = data.child_data().iter();
            let children =
                children.map(|child| Ok(canonical(&make_array(child.clone()), zeros)?.to_data()));
            let children = children.collect::<Result<_, ArrowError>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => Arc::clone(array),
    })
}

pub fn holds_floats(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(field) | DataType::Map(field, _) => holds_floats(field.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| holds_floats(field.data_type())),
        DataType::Dictionary(_, values) => holds_floats(values),
        other => other.is_floating(),
    }
}
