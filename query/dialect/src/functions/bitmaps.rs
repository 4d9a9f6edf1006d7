//! Functions on EWAH bitmaps in Hive's array form, for querying a bitmap index by hand.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, ListArray};
use arrow::datatypes::Int64Type;
use skep_indexer::ewah::Ewah;
use skep_layout::HiveType;

use super::kernel::{apply, collect};
use super::{Call, Function, MANY, Typed};
use crate::{Error, Result};

pub(super) const FUNCTIONS: &[Function] = &[
    (&["ewah_bitmap_and"], 2..=MANY, |c| combine(c, Ewah::and)),
    (&["ewah_bitmap_or"], 2..=MANY, |c| combine(c, Ewah::or)),
    (&["ewah_bitmap_empty"], 1..=1, |c| {
        apply(c.name, arguments(c)?, HiveType::Boolean, |arrays| {
            collect::<BooleanArray, _>(
                bitmaps(&arrays[0])?.into_iter().map(|bitmap| Some(bitmap?.is_empty())),
            )
        })
    }),
];

fn array_type() -> HiveType {
    HiveType::Array(HiveType::BigInt.into())
}

fn arguments(call: &Call) -> Result<Vec<Typed>> {
    let one = |at| {
        call.get(at)
            .cast(array_type())
            .map_err(|_| call.wrong(at, "a bitmap, which is an array of whole numbers"))
    };
    (0..call.arguments.len()).map(one).collect()
}

fn combine(call: &Call, operation: fn(&Ewah, &Ewah) -> Ewah) -> Result<Typed> {
    apply(call.name, arguments(call)?, array_type(), move |arrays| {
        let mut results = bitmaps(&arrays[0])?;
        for next in &arrays[1..] {
            let pairs = results.iter().zip(bitmaps(next)?);
            results = pairs.map(|(left, right)| Some(operation(left.as_ref()?, &right?))).collect();
        }
        let rows = results.into_iter().map(|bitmap| Some(bitmap?.to_hive().into_iter().map(Some)));
        Ok(Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(rows)))
    })
}

fn bitmaps(lists: &ArrayRef) -> Result<Vec<Option<Ewah>>> {
    let read = |list: ArrayRef| {
        Ewah::from_hive(list.as_primitive::<Int64Type>().values())
            .map_err(|cause| Error::Invalid(format!("this is no EWAH bitmap: {cause}")))
    };
    lists.as_list::<i32>().iter().map(|list| list.map(read).transpose()).collect()
}
