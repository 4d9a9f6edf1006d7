//! The function that runs a unit on an executor.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{AsArray, LargeStringArray};
use arrow::datatypes::DataType::{self, LargeUtf8};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use skep_runtime::{Resources, Unit, serve};

/// Nodes of another version do not know this name, and so refuse units that they might misread.
const NAME: &str = concat!("skep_", env!("CARGO_PKG_VERSION"));

type Server = fn(&str, &Resources) -> String;

const fn server<U: Unit>() -> (&'static str, Server) {
    (U::KIND, serve::<U>)
}

const SERVERS: &[(&str, Server)] = &[
    server::<skep_ingest::CutUnit>(),
    server::<skep_ingest::HashUnit>(),
    server::<skep_ingest::InferUnit>(),
    server::<crate::load::LoadUnit>(),
    server::<skep_writer::RepeatsUnit>(),
    server::<skep_writer::SuspectsUnit>(),
    server::<skep_writer::JudgeUnit>(),
    server::<skep_writer::WriteUnit>(),
    server::<skep_storage::s3::UploadUnit>(),
    server::<skep_validator::ScanUnit>(),
    server::<skep_validator::keys::SummariseUnit>(),
    server::<skep_validator::keys::NullsUnit>(),
    server::<skep_validator::keys::SpreadUnit>(),
    server::<skep_validator::keys::CompareUnit>(),
    server::<skep_keystore::RangeUnit>(),
    server::<skep_keystore::ProbeUnit>(),
    server::<skep_keystore::PackUnit>(),
    server::<skep_keystore::TrimUnit>(),
    server::<skep_indexer::BuildUnit>(),
    server::<crate::cluster::query::QueryUnit>(),
];

/// What an executor answers to a unit; `None` if it knows no such kind.
pub fn serve_unit(kind: &str, unit: &str, resources: &Resources) -> Option<String> {
    SERVERS.iter().find(|(known, _)| *known == kind).map(|(_, serve)| serve(unit, resources))
}

/// `(kind, unit)` to the answer, with `resources` for each unit.
pub(super) fn run_unit(resources: Resources) -> Arc<ScalarUDF> {
    let signature = Signature::exact(vec![LargeUtf8, LargeUtf8], Volatility::Volatile);
    Arc::new(ScalarUDF::new_from_impl(RunUnit { signature, resources }))
}

#[derive(Debug)]
struct RunUnit {
    signature: Signature,
    resources: Resources,
}

impl RunUnit {
    fn answer(&self, kind: &str, unit: &str) -> Result<Option<String>> {
        let pool =
            self.resources.pool().map_err(|cause| DataFusionError::External(cause.into()))?;
        self.resources.notice(format!("started a {kind} unit"));
        // Units block, on S3's own runtime too, which a thread of Ballista's runtime may not do.
        Ok(pool.install(|| serve_unit(kind, unit, &self.resources)))
    }
}

impl ScalarUDFImpl for RunUnit {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(LargeUtf8)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let columns = ColumnarValue::values_to_arrays(&call.args)?;
        let (kinds, units) = (columns[0].as_string::<i64>(), columns[1].as_string::<i64>());
        let answers = kinds.iter().flatten().zip(units.iter().flatten());
        let answers = answers
            .map(|(kind, unit)| self.answer(kind, unit))
            .collect::<Result<LargeStringArray>>()?;
        Ok(ColumnarValue::Array(Arc::new(answers)))
    }
}

impl PartialEq for RunUnit {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for RunUnit {}

impl Hash for RunUnit {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
