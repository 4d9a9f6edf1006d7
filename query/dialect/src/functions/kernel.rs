//! Turns a function on Arrow arrays, or one of DataFusion's, into a typed expression.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result as Evaluated, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, cast, lit,
};

use super::{Type, Typed};
use crate::Result;

/// Applies `run` to arrays of equal length, at once if all arguments are constants.
///
/// Two kernels with the same name, arguments and type are taken to be the same.
pub(super) fn apply(
    name: &str,
    arguments: impl IntoIterator<Item = Typed>,
    returns: impl Into<Type>,
    run: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Result<Typed> {
    let returns = returns.into();
    let typed = arguments.into_iter().map(|argument| (argument.expr, argument.of.to_arrow()));
    let (arguments, takes): (Vec<Expr>, Vec<DataType>) = typed.unzip();
    if let Some(constants) = arguments.iter().map(Expr::as_literal).collect::<Option<Vec<_>>>() {
        let arrays =
            constants.into_iter().map(ScalarValue::to_array).collect::<Evaluated<Vec<_>>>()?;
        return Ok(Typed::new(lit(ScalarValue::try_from_array(&run(&arrays)?, 0)?), returns));
    }
    Ok(Typed::new(function(name, takes, returns.to_arrow(), run).call(arguments), returns))
}

/// `run` gets arrays of exactly the types that it `takes`, whatever form the arguments come in.
pub(crate) fn function(
    name: &str,
    takes: Vec<DataType>,
    returns: DataType,
    run: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> ScalarUDF {
    let signature = Signature::variadic_any(Volatility::Immutable);
    Kernel { name: name.to_owned(), signature, takes, returns, run: Box::new(run) }.into()
}

/// Calls a function of DataFusion's that agrees with Hive's, and gives the result Hive's type.
pub(super) fn stock(
    function: Arc<ScalarUDF>,
    arguments: impl IntoIterator<Item = Typed>,
    returns: impl Into<Type>,
) -> Result<Typed> {
    let (returns, mut exprs, mut stand_ins) = (returns.into(), Vec::new(), Vec::new());
    for argument in arguments {
        stand_ins.push(match argument.constant() {
            Some(constant) => lit(constant.clone()),
            None => lit(ScalarValue::try_from(argument.of.to_arrow())?),
        });
        exprs.push(argument.expr);
    }
    let is_right = function.call(stand_ins).get_type(&DFSchema::empty())? == returns.to_arrow();
    let call = function.call(exprs);
    Ok(Typed::new(if is_right { call } else { cast(call, returns.to_arrow()) }, returns))
}

type Body = dyn Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync;

struct Kernel {
    name: String,
    signature: Signature,
    takes: Vec<DataType>,
    returns: DataType,
    run: Box<Body>,
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Evaluated<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Evaluated<ColumnarValue> {
        // The optimizer tries a filter on a column of the NULL type, to learn if it rejects NULLs.
        let given = ColumnarValue::values_to_arrays(&call.args)?;
        let arrays = given
            .iter()
            .zip(&self.takes)
            .map(|(array, wanted)| arrow::compute::cast(array, wanted));
        let result = (self.run)(&arrays.collect::<Result<Vec<_>, _>>()?)?;
        match call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
            true => ScalarValue::try_from_array(&result, 0).map(ColumnarValue::Scalar),
            false => Ok(ColumnarValue::Array(result)),
        }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.returns == other.returns
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// The values of a string array.
pub(super) fn texts(array: &ArrayRef) -> impl Iterator<Item = Option<&str>> {
    arrow::array::AsArray::as_string::<i32>(array).iter()
}

/// The values of a primitive array.
pub(super) fn values<T: arrow::datatypes::ArrowPrimitiveType>(
    array: &ArrayRef,
) -> impl Iterator<Item = Option<T::Native>> {
    arrow::array::AsArray::as_primitive::<T>(array).iter()
}

/// Collects values into an array of type `A`.
pub(super) fn collect<A: arrow::array::Array + FromIterator<T> + 'static, T>(
    values: impl Iterator<Item = T>,
) -> Result<ArrayRef> {
    Ok(Arc::new(values.collect::<A>()))
}

/// The types that a kernel takes, if the function is one.
pub fn argument_types(function: &ScalarUDF) -> Option<&[DataType]> {
    (function.inner().as_ref() as &dyn std::any::Any)
        .downcast_ref::<Kernel>()
        .map(|kernel| &kernel.takes[..])
}
