//! What proven `RELY` constraints guarantee about the rows of a plan.

pub(crate) mod claim;
pub(crate) mod guarantees;

use datafusion::logical_expr::Join;
use skep_hiveql::settings::Setting;

use self::claim::justify;
use self::guarantees::{Guarantees, Side};
use crate::context::Planning;

/// A join to a unique key gives no more pairs than the other side has rows.
pub(crate) fn bound_pairs(
    join: &Join,
    mut pairs: f64,
    [left, right]: [f64; 2],
    planning: &Planning,
) -> f64 {
    for (unique, most) in [(Side::Right, left), (Side::Left, right)] {
        let is_bound = || {
            let grounds = Guarantees::of(unique.of(join), planning)?.matches_once(join, unique);
            justify(&grounds, "bounds the size of a join", planning)
        };
        if pairs.round() > most.round()
            && planning.flag(Setting::Rely)
            && is_bound().unwrap_or(false)
        {
            pairs = most;
        }
    }
    pairs
}
