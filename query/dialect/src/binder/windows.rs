//! What follows `OVER`.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use skep_hiveql::ast;
use skep_layout::HiveType;

use super::Binder;
use super::queries::OrderItem;
use super::scope::Scope;
use crate::functions::Window;
use crate::{Result, refuse};

impl Binder<'_> {
    pub(super) fn window(&mut self, over: &ast::WindowType, scope: &Scope) -> Result<Window> {
        let spec = match over {
            ast::WindowType::WindowSpec(spec) => inherited(spec, scope.windows)?,
            ast::WindowType::NamedWindow(name) => named_window(name, scope.windows)?,
        };
        let partition_by =
            self.expressions(&spec.partition_by, scope)?.into_iter().map(|key| key.expr).collect();
        let keys = spec.order_by.iter().map(|key| {
            Ok(OrderItem { value: self.expression(&key.expr, scope)?, options: key.options })
        });
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let frame = match spec.window_frame {
            Some(frame) => stated_frame(frame, keys.first().map(|key| &key.value.of.hive))?,
            // Rows that tie count as one, as in `RANGE … CURRENT ROW`.
            None => WindowFrame::new((!keys.is_empty()).then_some(false)),
        };
        let mut order_by = keys.into_iter().map(OrderItem::sort).collect();
        if frame.units == WindowFrameUnits::Range {
            frame.regularize_order_bys(&mut order_by)?;
        }
        Ok(Window { partition_by, order_by, frame })
    }
}

/// Hive measures a `RANGE` in days between dates and in seconds between timestamps. DataFusion
/// would read a bare number as months.
fn stated_frame(stated: ast::WindowFrame, key: Option<&HiveType>) -> Result<WindowFrame> {
    use WindowFrameBound::{Following, Preceding};
    let mut frame = WindowFrame::try_from(stated)?;
    for bound in [&mut frame.start_bound, &mut frame.end_bound] {
        let (Preceding(distance) | Following(distance)) = bound else { continue };
        match (distance, key) {
            // It is added to a row's number, which must not overflow.
            (ScalarValue::UInt64(Some(rows)), _) => *rows = (*rows).min(u64::MAX / 2),
            (ScalarValue::Utf8(Some(amount)), Some(key)) if amount.parse::<f64>().is_ok() => {
                match key {
                    HiveType::Date => amount.push_str(" day"),
                    HiveType::Timestamp => amount.push_str(" second"),
                    number if number.is_numeric() => {}
                    other => refuse!(
                        "RANGE measures numbers, dates and timestamps, not {other}; CAST the key, or use ROWS"
                    ),
                }
            }
            _ => {}
        }
    }
    Ok(frame)
}

/// A definition can use only those before it, so none leads back to itself.
fn named_window(
    name: &ast::Ident,
    definitions: &[ast::NamedWindowDefinition],
) -> Result<ast::WindowSpec> {
    let Some(at) = definitions.iter().position(|definition| definition.0.value == name.value)
    else {
        refuse!("there is no window `{}`; define it with WINDOW", name.value);
    };
    match &definitions[at].1 {
        ast::NamedWindowExpr::NamedWindow(other) => named_window(other, &definitions[..at]),
        ast::NamedWindowExpr::WindowSpec(spec) => inherited(spec, &definitions[..at]),
    }
}

/// `(w ROWS …)` takes from `w` what it does not say itself.
fn inherited(
    spec: &ast::WindowSpec,
    definitions: &[ast::NamedWindowDefinition],
) -> Result<ast::WindowSpec> {
    let mut spec = spec.clone();
    if let Some(base) =
        spec.window_name.take().map(|name| named_window(&name, definitions)).transpose()?
    {
        if spec.partition_by.is_empty() {
            spec.partition_by = base.partition_by;
        }
        if spec.order_by.is_empty() {
            spec.order_by = base.order_by;
        }
        spec.window_frame = spec.window_frame.or(base.window_frame);
    }
    Ok(spec)
}
