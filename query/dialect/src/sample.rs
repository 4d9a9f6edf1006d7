//! `TABLESAMPLE (BUCKET x OUT OF y)` as a filter that a scan can prune buckets by.

use std::sync::Arc;

use arrow::array::{BooleanArray, new_null_array};
use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use itertools::Itertools;
use skep_layout::hash::bucket_ids;
use skep_layout::{BucketHash, Bucketing, HiveType, gcd};

use crate::Error;

/// True for the rows whose key falls in `bucket`, counted from 0, of `count`.
pub fn in_bucket(hash: BucketHash, bucket: u32, count: u32, key: Vec<(Expr, HiveType)>) -> Expr {
    let (arguments, types) = key.into_iter().unzip();
    let name = format!("in_bucket_{}_of_{count}", bucket + 1);
    let signature = Signature::variadic_any(Volatility::Immutable);
    ScalarUDF::from(InBucket { name, signature, hash, bucket, count, types }).call(arguments)
}

/// If `filter` samples by the key of `bucketing`: the residue and modulus of the buckets to read.
pub fn sampled_buckets(filter: &Expr, bucketing: &Bucketing) -> Option<(u32, u32)> {
    let Expr::ScalarFunction(call) = filter else { return None };
    let sample = call.func.inner().downcast_ref::<InBucket>()?;
    let columns = call.args.iter().map(|argument| Some(&argument.try_as_col()?.name));
    let is_key = sample.hash == bucketing.hash && columns.eq(bucketing.columns.iter().map(Some));
    let modulus = gcd(sample.count, bucketing.count);
    is_key.then_some((sample.bucket % modulus, modulus))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct InBucket {
    name: String,
    signature: Signature,
    hash: BucketHash,
    bucket: u32,
    count: u32,
    types: Vec<HiveType>,
}

impl ScalarUDFImpl for InBucket {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let typed = |(value, of): (&ColumnarValue, &HiveType)| match value.data_type() {
            DataType::Null => {
                Ok(new_null_array(&of.to_arrow(Default::default()), call.number_rows))
            }
            _ => value.to_array(call.number_rows),
        };
        let arrays: Vec<_> = call.args.iter().zip(&self.types).map(typed).try_collect()?;
        let key = self.types.iter().zip(arrays.iter().map(AsRef::as_ref)).collect_vec();
        let buckets = bucket_ids(self.hash, self.count, &key).map_err(Error::from)?;
        let sampled = buckets.iter().map(|bucket| *bucket == self.bucket).collect_vec();
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::from(sampled))))
    }
}
