//! Expressions and schemas as text, by DataFusion's protocol buffers.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::common::{internal_datafusion_err, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::functions::all_default_functions;
use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::from_proto::parse_physical_expr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use datafusion_proto::protobuf;
use prost_for_plans::Message;
use serde::{Deserialize, Serialize};
use skep_dialect::argument_types;
use skep_dialect::equality::kernel_for_evaluation;
use skep_executor::kernels::batch::{schema_of, types_of};
use skep_planner::Functions;

/// Over the functions that a query was bound to.
#[derive(Debug)]
pub(super) struct Codec(pub Functions);

/// How another process finds a function, beside its name.
#[derive(Serialize, Deserialize)]
pub(super) enum Origin {
    /// Its number among the query's.
    Bound(usize),
    /// One of DataFusion's that the optimizer brought in.
    Stock,
    /// A kernel that follows from these types of its arguments.
    Derived(String),
}

impl Codec {
    pub fn write(&self, expr: &PhysicalExprRef) -> Result<String> {
        Ok(BASE64_STANDARD.encode(serialize_physical_expr(expr, self)?.encode_to_vec()))
    }

    pub fn read(&self, text: &str, schema: &Schema) -> Result<PhysicalExprRef> {
        parse_physical_expr(&message(text)?, &TaskContext::default(), schema, self)
    }

    pub fn origin_of_aggregate(&self, function: &AggregateUDF) -> Result<Origin> {
        match self.0.aggregate.iter().position(|bound| Arc::ptr_eq(bound.inner(), function.inner()))
        {
            Some(number) => Ok(Origin::Bound(number)),
            None if all_default_aggregate_functions().iter().any(|stock| **stock == *function) => {
                Ok(Origin::Stock)
            }
            None => not_impl_err!("{} cannot travel", function.name()),
        }
    }

    pub fn aggregate(&self, name: &str, origin: &Origin) -> Result<Arc<AggregateUDF>> {
        let found = match origin {
            Origin::Bound(number) => self.0.aggregate.get(*number).cloned(),
            _ => all_default_aggregate_functions().into_iter().find(|stock| stock.name() == name),
        };
        found
            .filter(|found| found.name() == name)
            .ok_or_else(|| internal_datafusion_err!("the executor lacks {name}"))
    }
}

pub(super) fn write_schema(schema: &Schema) -> Result<String> {
    Ok(BASE64_STANDARD.encode(protobuf::Schema::try_from(schema)?.encode_to_vec()))
}

pub(super) fn read_schema(text: &str) -> Result<SchemaRef> {
    Ok(Arc::new(Schema::try_from(&message::<protobuf::Schema>(text)?)?))
}

fn message<M: Message + Default>(text: &str) -> Result<M> {
    let bytes =
        BASE64_STANDARD.decode(text).map_err(|cause| internal_datafusion_err!("{cause}"))?;
    M::decode(&bytes[..]).map_err(|cause| internal_datafusion_err!("{cause}"))
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        let bound =
            self.0.scalar.iter().position(|bound| Arc::ptr_eq(bound.inner(), function.inner()));
        let origin = match (bound, argument_types(function)) {
            (Some(number), _) => Origin::Bound(number),
            (_, Some(takes)) if kernel_for_evaluation(function.name(), takes).is_some() => {
                Origin::Derived(write_schema(&schema_of(takes.to_vec()))?)
            }
            _ if all_default_functions().iter().any(|stock| **stock == *function) => Origin::Stock,
            _ => return not_impl_err!("{} cannot travel", function.name()),
        };
        serde_json::to_writer(bytes, &origin).map_err(|cause| internal_datafusion_err!("{cause}"))
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        let found = match serde_json::from_slice(bytes)
            .map_err(|cause| internal_datafusion_err!("{cause}"))?
        {
            Origin::Bound(number) => self.0.scalar.get(number).cloned(),
            Origin::Stock => all_default_functions().into_iter().find(|stock| stock.name() == name),
            Origin::Derived(takes) => {
                kernel_for_evaluation(name, &types_of(&*read_schema(&takes)?).collect::<Vec<_>>())
            }
        };
        found
            .filter(|found| found.name() == name)
            .ok_or_else(|| internal_datafusion_err!("the executor lacks {name}"))
    }

    fn try_encode(
        &self,
        _: Arc<dyn ExecutionPlan>,
        _: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        not_impl_err!("the operators are skep's own")
    }

    fn try_decode(
        &self,
        _: &[u8],
        _: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        not_impl_err!("the operators are skep's own")
    }
}
