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

/// What a unit gave, or the message of its failure. A failure is a result, as a second attempt
/// would only repeat it.
pub(super) type Answer = Result<String, String>;

type Server = fn(&str, &Resources) -> Answer;

const fn server<U: Unit>() -> (&'static str, Server) {
    (U::KIND, serve::<U>)
}

const SERVERS: &[(&str, Server)] = &[
    server::<skep_writer::WriteUnit>(),
    server::<skep_validator::ScanUnit>(),
    server::<skep_validator::keys::SummariseUnit>(),
    server::<skep_keystore::RangeUnit>(),
    server::<skep_indexer::BuildUnit>(),
    server::<crate::JoinUnit>(),
];

/// `(kind, unit)` to an [`Answer`] as JSON, with `resources` for each unit.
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
    fn answer(&self, kind: &str, unit: &str) -> Answer {
        let server = SERVERS.iter().find(|(known, _)| *known == kind);
        let (_, server) =
            server.ok_or(format!("this executor knows no unit of the kind {kind}"))?;
        // Units block, on S3's own runtime too, which a thread of Ballista's runtime may not do.
        let run =
            || self.resources.pool().map(|pool| pool.install(|| server(unit, &self.resources)));
        let answer = run().map_err(|error| error.to_string())?;
        self.resources.notice(format!("finished a {kind} unit"));
        answer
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
        let answers =
            answers.map(|(kind, unit)| serde_json::to_string(&self.answer(kind, unit)).map(Some));
        let answers: Result<LargeStringArray, _> = answers.collect();
        let answers = answers.map_err(|cause| DataFusionError::External(cause.into()))?;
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
