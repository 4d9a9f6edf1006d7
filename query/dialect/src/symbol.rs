//! Functions that stand for something else while DataFusion has a plan, and are never run.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::internal_err;
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, ColumnarValue, Expr, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, TypeSignature, Volatility, WindowFunctionDefinition,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Meaning {
    /// The input's column at this position.
    Column(usize),
    /// The list of expressions with this number, computed from the arguments.
    Pack(usize),
    /// One of the columns in the argument.
    Member { bundle: usize, index: usize },
}

/// It claims to be volatile, so that no rule concludes anything about its values.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    meaning: Meaning,
    name: String,
    signature: Signature,
    returns: DataType,
}

impl Symbol {
    pub fn new(meaning: Meaning, returns: DataType) -> Self {
        let takes = vec![TypeSignature::Nullary, TypeSignature::VariadicAny];
        let signature = Signature::one_of(takes, Volatility::Volatile);
        Self { meaning, name: format!("{meaning:?}"), signature, returns }
    }

    pub fn call(self, arguments: Vec<Expr>) -> Expr {
        ScalarUDF::new_from_impl(self).call(arguments)
    }

    pub fn aggregate(self) -> Arc<AggregateUDF> {
        Arc::new(AggregateUDF::new_from_impl(self))
    }

    pub fn meaning_of(function: &ScalarUDF) -> Option<Meaning> {
        function.inner().downcast_ref::<Self>().map(|symbol| symbol.meaning)
    }

    /// With its arguments, if the expression is a call of one.
    pub fn called_in(expr: &Expr) -> Option<(Meaning, &[Expr])> {
        let of = |function: &AggregateUDF| Some(function.inner().downcast_ref::<Self>()?.meaning);
        match expr {
            Expr::ScalarFunction(call) => Some((Self::meaning_of(&call.func)?, &call.args)),
            Expr::AggregateFunction(call) => Some((of(&call.func)?, &call.params.args)),
            Expr::WindowFunction(call) => match &call.fun {
                WindowFunctionDefinition::AggregateUDF(function) => {
                    Some((of(function)?, &call.params.args))
                }
                _ => None,
            },
            _ => None,
        }
    }
}

impl ScalarUDFImpl for Symbol {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("{} was left in a plan", self.name)
    }
}

impl AggregateUDFImpl for Symbol {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        internal_err!("{} was left in a plan", self.name)
    }
}
