//! Computes once what several of a wide node's expressions share, as DataFusion does for a narrow one.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};
use skep_dialect::wide;

use super::MARK;
use crate::Result;
use crate::tree::named;

/// The input with a column for each shared part, which `exprs` are made to read.
pub(super) fn computed_once(
    mut exprs: Vec<&mut Expr>,
    input: &Arc<LogicalPlan>,
) -> Result<Arc<LogicalPlan>> {
    let mut shared = shared_parts(&exprs)?;
    if shared.is_empty() {
        return Ok(Arc::clone(input));
    }
    let numbers: HashMap<_, _> = shared.iter().cloned().zip(0..).collect();
    // The shared parts may share parts of their own.
    let input = computed_once(shared.iter_mut().collect(), input)?;
    let first = input.schema().fields().len();
    let column = |number: usize| Column::new_unqualified(format!("shared{MARK}{}", first + number));
    for expr in &mut exprs {
        let (table, name) = expr.qualified_name();
        let replace = |part: Expr| match numbers.get(&part) {
            Some(number) => Ok(Transformed::yes(Expr::Column(column(*number)))),
            None => Ok(Transformed::no(part)),
        };
        **expr =
            named(std::mem::take(*expr).transform_down(replace)?.data, Column::new(table, name));
    }
    let kept = input.schema().columns().into_iter().map(Expr::Column);
    let added = shared.into_iter().zip(0..).map(|(part, number)| named(part, column(number)));
    Ok(Arc::new(wide::projection(kept.chain(added).collect(), Arc::unwrap_or_clone(input))?))
}

/// Those that are computed twice for every row. One under a condition may fail for other rows.
fn shared_parts(exprs: &[&mut Expr]) -> Result<Vec<Expr>> {
    let (mut uses, mut shared) = (HashMap::<&Expr, usize>::new(), Vec::new());
    for expr in exprs {
        expr.apply(|part| {
            match part {
                Expr::Column(_) | Expr::Literal(..) => return Ok(TreeNodeRecursion::Jump),
                Expr::Alias(_) | Expr::AggregateFunction(_) => {
                    return Ok(TreeNodeRecursion::Continue);
                }
                _ => {}
            }
            let count = uses.entry(part).or_default();
            *count += 1;
            if *count == 2 && !part.is_volatile() {
                shared.push(part.clone());
            }
            let is_done = *count > 1 || part.short_circuits();
            Ok(if is_done { TreeNodeRecursion::Jump } else { TreeNodeRecursion::Continue })
        })?;
    }
    Ok(shared)
}
