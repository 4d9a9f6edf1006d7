//! The parameters of `sql`. `skep._parameters` has turned each into a Hive type and a plain value.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use skep_engine::{Parameter, Parameters};
use skep_layout::{HiveType, Value};

pub fn convert(given: Option<&Bound<'_, PyAny>>) -> PyResult<Parameters> {
    let Some(given) = given else { return Ok(Parameters::None) };
    match given.cast::<PyDict>() {
        Ok(named) => named
            .iter()
            .map(|(name, value)| Ok((name.extract()?, parameter(&value)?)))
            .collect::<PyResult<_>>()
            .map(Parameters::Named),
        Err(_) => given
            .try_iter()?
            .map(|value| parameter(&value?))
            .collect::<PyResult<_>>()
            .map(Parameters::Positional),
    }
}

fn parameter(given: &Bound<'_, PyAny>) -> PyResult<Parameter> {
    match given.cast::<PyList>() {
        Ok(list) => {
            list.iter().map(|item| value(&item)).collect::<PyResult<_>>().map(Parameter::List)
        }
        Err(_) => value(given).map(Parameter::One),
    }
}

fn value(given: &Bound<'_, PyAny>) -> PyResult<Value> {
    let (kind, content): (String, Bound<'_, PyAny>) = given.extract()?;
    let data_type = match kind.as_str() {
        "null" => return Ok(Value::Null),
        "boolean" => return content.extract().map(Value::Boolean),
        "bigint" => return content.extract().map(Value::Integer),
        "double" => return content.extract().map(Value::Double),
        "string" => return content.extract().map(Value::String),
        "binary" => return content.extract().map(Value::Binary),
        "decimal" => {
            return content.extract().map(|(unscaled, scale)| Value::Decimal { unscaled, scale });
        }
        "date" => HiveType::Date,
        _ => HiveType::Timestamp,
    };
    Value::parse(&data_type, &content.extract::<String>()?)
        .map_err(|cause| PyValueError::new_err(cause.to_string()))
}
