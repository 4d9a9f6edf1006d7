//! Keeps the plan of a wide query narrow while it is optimized.
//!
//! Each of DataFusion's passes is quadratic in a plan's columns, and has nothing to decide about most
//! of them. So those travel as one *bundle*, a column whose values are tuples. A *pack* computes a
//! bundle from other columns, and a *member* takes a column out of one. With these the narrow plan means
//! what the wide one does, so any sound rewrite keeps its meaning. Afterwards each is written out again.

mod correlation;
mod demand;
mod narrow;
mod repeats;
mod widen;

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, TableSource};
use skep_dialect::symbol::{Meaning, Symbol};
use skep_dialect::wide::parts_of;

use crate::tree::has_node;

/// Starts a bundle's name.
const MARK: &str = " #";

/// Those of one query.
#[derive(Default)]
pub(super) struct Bundles {
    bundles: Vec<Bundle>,
    packs: Vec<Pack>,
}

struct Bundle {
    members: Vec<FieldRef>,
    /// Their positions in the table, if a scan gives them.
    stored: Option<Vec<usize>>,
}

/// A bundle's members, as expressions of some parameters.
struct Pack {
    /// Columns, of the input or of an outer query.
    parameters: Vec<Expr>,
    members: Vec<Expr>,
}

/// Whether the plan has a part with `many` columns, other than by joining narrower ones, or with so many conditions.
pub(super) fn is_wide(plan: &LogicalPlan, many: usize) -> bool {
    let is_source = |node: &LogicalPlan| {
        use LogicalPlan::{Aggregate, Projection, Window};
        node.inputs().is_empty() || matches!(node, Projection(_) | Aggregate(_) | Window(_))
    };
    let terms = |node: &LogicalPlan| match node {
        LogicalPlan::Filter(filter) => split_conjunction(&filter.predicate).len(),
        LogicalPlan::Join(join) => join.filter.iter().flat_map(split_conjunction).count(),
        _ => 0,
    };
    has_node(plan, |node| {
        terms(node) >= many || is_source(node) && node.schema().fields().len() >= many
    }) && !has_node(plan, |node| {
        node.schema().fields().iter().any(|field| field.name().starts_with(MARK))
    })
}

impl Bundles {
    pub fn is_empty(&self) -> bool {
        self.bundles.is_empty()
    }

    fn add(&mut self, members: Vec<FieldRef>, stored: Option<Vec<usize>>) -> usize {
        self.bundles.push(Bundle { members, stored });
        self.bundles.len() - 1
    }

    /// A symbol for the members of `bundle`, and the arguments to call it with.
    fn pack(&mut self, bundle: usize, members: Vec<Expr>) -> (Symbol, Vec<Expr>) {
        let parameters: Vec<_> = parts_of(&members, is_reference).into_iter().cloned().collect();
        // Each comes twice, as DataFusion would put a column that is used once in its place.
        let arguments = parameters.iter().chain(&parameters).cloned().collect();
        self.packs.push(Pack { parameters, members });
        (Symbol::new(Meaning::Pack(self.packs.len() - 1), type_of(bundle)), arguments)
    }

    fn member(&self, of: Expr, bundle: usize, index: usize) -> Expr {
        let returns = self.bundles[bundle].members[index].data_type().clone();
        Symbol::new(Meaning::Member { bundle, index }, returns).call(vec![of])
    }
}

fn is_reference(expr: &Expr) -> bool {
    matches!(expr, Expr::Column(_) | Expr::OuterReferenceColumn(..))
}

fn name_of(bundle: usize) -> String {
    format!("{MARK}{bundle}")
}

/// No Hive type is held as this one. Its width tells the bundle, under whatever name it has come.
fn type_of(bundle: usize) -> DataType {
    DataType::FixedSizeBinary(bundle as i32)
}

fn bundle_in(data_type: &DataType) -> Option<usize> {
    if let DataType::FixedSizeBinary(bundle) = data_type { Some(*bundle as usize) } else { None }
}

/// A wide leaf that is no table, as a source with a bundle. The plan has that written out.
pub(crate) struct StandIn {
    pub plan: LogicalPlan,
    schema: SchemaRef,
}

impl StandIn {
    pub fn of(scan: &TableScan) -> Option<&Self> {
        (scan.source.as_ref() as &dyn std::any::Any).downcast_ref()
    }
}

impl TableSource for StandIn {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}
