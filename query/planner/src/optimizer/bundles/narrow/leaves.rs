//! Scans and other leaves, where bundles start.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::{Column, TableReference};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, TableScan, TableScanBuilder};
use itertools::Itertools;
use skep_dialect::wide;

use super::{Narrowed, Narrowing, field_of};
use crate::Result;
use crate::optimizer::bundles::demand::Need;
use crate::optimizer::bundles::{StandIn, name_of};
use crate::source::TableInput;
use crate::tree::named;

impl Narrowing<'_> {
    /// The columns that the table's layout and keys speak of stay in sight, for the rules that use them.
    pub(super) fn scan(
        &mut self,
        scan: &TableScan,
        table: &TableInput,
        needs: &[Need],
    ) -> Result<Narrowed> {
        let (spec, fields) = (&table.table().spec, scan.projected_schema.fields());
        let keys =
            spec.constraints.iter().filter(|key| key.kind != skep_layout::ConstraintKind::NotNull);
        let notable: HashSet<_> = (keys.flat_map(|key| &key.columns))
            .chain(spec.bucketing.iter().flat_map(|layout| &layout.columns))
            .chain(spec.partition_columns.iter().map(|column| &column.name))
            .collect();
        let needed = needs.iter().positions(|need| *need != Need::Nothing);
        let (mut seen, hidden): (Vec<_>, Vec<_>) =
            needed.partition(|at| needs[*at] == Need::Seen || notable.contains(fields[*at].name()));
        let (mut source, mut places) = (Arc::clone(&scan.source), vec![None; needs.len()]);
        if !hidden.is_empty() {
            let members = hidden.iter().map(|at| Arc::clone(&fields[*at])).collect();
            let bundle = self.bundles.add(members, Some(hidden.clone()));
            hidden.iter().zip(0..).for_each(|(at, index)| places[*at] = Some((bundle, index)));
            source = Arc::new(table.with_column(field_of(bundle)));
            seen.push(fields.len());
        }
        let scan =
            TableScanBuilder::new(scan.table_name.clone(), source).with_projection(Some(seen));
        Ok(Narrowed { plan: LogicalPlan::TableScan(scan.build()?), places })
    }

    pub(super) fn stand_in(&mut self, leaf: &LogicalPlan, needs: &[Need]) -> Result<Narrowed> {
        let (columns, fields) = (leaf.schema().columns(), leaf.schema().fields());
        let [seen, hidden] = [Need::Seen, Need::Carried]
            .map(|wanted| needs.iter().positions(|need| *need == wanted).collect_vec());
        let members = hidden.iter().map(|at| Arc::clone(&fields[*at])).collect();
        let (bundle, mut places) = (self.bundles.add(members, None), vec![None; needs.len()]);
        hidden.iter().zip(0..).for_each(|(at, index)| places[*at] = Some((bundle, index)));

        let given = seen.iter().map(|at| fields[*at].as_ref().clone().with_name(at.to_string()));
        let schema = Arc::new(Schema::new(given.chain([field_of(bundle)]).collect_vec()));
        let picks = seen.iter().chain(&hidden).map(|at| Expr::Column(columns[*at].clone()));
        let plan = wide::projection(picks.collect(), leaf.clone())?;
        let table = TableReference::bare(format!("rows{}", name_of(bundle)));
        let scan = TableScanBuilder::new(table, Arc::new(StandIn { plan, schema })).build()?;
        let names = seen.iter().map(|at| columns[*at].clone());
        let names = names.chain([Column::new_unqualified(name_of(bundle))]);
        let given = scan.projected_schema.columns().into_iter().map(Expr::Column);
        let exprs = given.zip(names).map(|(value, name)| named(value, name)).collect();
        let plan = Projection::try_new(exprs, LogicalPlan::TableScan(scan).into())?;
        Ok(Narrowed { plan: LogicalPlan::Projection(plan), places })
    }
}
