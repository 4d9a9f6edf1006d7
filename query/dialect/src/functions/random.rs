//! `rand()`. A seed starts Java's generator, and so gives Hive's numbers.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::Float64Array;
use arrow::datatypes::DataType;
use datafusion::common::Result as Evaluated;
use datafusion::functions::math;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use parking_lot::Mutex;
use skep_layout::HiveType::Double;

use super::kernel::stock;
use super::{Call, Typed};
use crate::Result;

const MULTIPLIER: u64 = 0x5_DEEC_E66D;
const STATE_BITS: u32 = 48;

pub(super) fn rand(call: &Call) -> Result<Typed> {
    if !call.has(0) {
        return stock(math::random(), [], Double);
    }
    let seed = call.constant_integer(0)?;
    let state = Mutex::new(seed.cast_unsigned() ^ MULTIPLIER);
    let seeded = Seeded { seed, state, signature: Signature::nullary(Volatility::Volatile) };
    Ok(Typed::new(ScalarUDF::from(seeded).call(Vec::new()), Double))
}

/// All threads draw from one sequence.
#[derive(Debug)]
struct Seeded {
    seed: i64,
    state: Mutex<u64>,
    signature: Signature,
}

impl ScalarUDFImpl for Seeded {
    fn name(&self) -> &str {
        "rand"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Evaluated<DataType> {
        Ok(DataType::Float64)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Evaluated<ColumnarValue> {
        let mut state = self.state.lock();
        let mut next = |bits: u32| {
            *state = state.wrapping_mul(MULTIPLIER).wrapping_add(11) % (1 << STATE_BITS);
            *state >> (STATE_BITS - bits)
        };
        let numbers = (0..call.number_rows)
            .map(|_| (next(26) << 27 | next(27)) as f64 / (1_u64 << 53) as f64);
        Ok(ColumnarValue::Array(Arc::new(Float64Array::from_iter_values(numbers))))
    }
}

impl PartialEq for Seeded {
    fn eq(&self, other: &Self) -> bool {
        self.seed == other.seed
    }
}

impl Eq for Seeded {}

impl Hash for Seeded {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.seed.hash(state);
    }
}
