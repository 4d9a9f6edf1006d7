//! Whether the two sides of a join already have equal keys in equal units, and in one order.

use itertools::Itertools;
use skep_executor::kernels::matching::{JoinRule, LEFT, RIGHT};
use skep_executor::operators::layout::{KeyHash, Layout, PlacedKey, Placement};
use skep_layout::gcd;
use skep_storage::runs::{Order, SortKey};

/// The two sides of a join, each with its name for EXPLAIN.
pub(super) struct Sides<'a> {
    pub rule: &'a JoinRule,
    pub layouts: [&'a Layout; 2],
    pub names: &'a [String; 2],
    /// Whether some key of a side is an expression and not a column.
    pub has_computed_key: [bool; 2],
}

impl Sides<'_> {
    /// The placement of a side, with those of its keys that the join compares.
    pub fn placed(&self, side: usize) -> Result<(&Placement, Vec<&PlacedKey>), String> {
        let placement = self.layouts[side].placement.as_ref().map_err(String::clone)?;
        let is_joined = |key: &&PlacedKey| {
            (key.places_nulls || !self.rule.nulls_match.contains(&true))
                && !key.columns.is_empty()
                && key.columns.iter().all(|column| self.rule.keys[side].contains(column))
        };
        let (keys, name) =
            (placement.keys.iter().filter(is_joined).collect_vec(), &self.names[side]);
        match keys.is_empty() {
            false => Ok((placement, keys)),
            true if self.has_computed_key[side] => {
                Err(format!("the key of {name} is cast or computed, as when the two types differ"))
            }
            true => Err(format!("the join is not on the whole bucket key of {name}")),
        }
    }

    fn are_compared(&self, left: usize, right: usize) -> bool {
        self.rule.keys[LEFT].iter().zip(&self.rule.keys[RIGHT]).contains(&(&left, &right))
    }

    /// The number of units in which both sides can come; 0 if in any.
    pub fn paired_count(&self) -> Result<u32, String> {
        let (left, right) = match (self.placed(LEFT), self.placed(RIGHT)) {
            (Ok(left), Ok(right)) => (left, right),
            (left, right) => {
                return Err(left.err().into_iter().chain(right.err()).dedup().join("; "));
            }
        };
        let [left_name, right_name] = self.names;
        let are_alike = |(a, b): (&&PlacedKey, &&PlacedKey)| {
            a.columns.len() == b.columns.len()
                && a.columns.iter().zip(&b.columns).all(|(a, b)| self.are_compared(*a, *b))
        };
        if !left.1.iter().cartesian_product(&right.1).any(are_alike) {
            return Err(format!(
                "the bucket keys of {left_name} and {right_name} differ in their columns or their order"
            ));
        }
        let (left, right) = (left.0, right.0);
        match (&left.hash, &right.hash) {
            (a, b) if a == b => {}
            (KeyHash::Bucket(a, _), KeyHash::Bucket(b, _)) if a != b => {
                return Err(format!(
                    "the hashes differ: {left_name} has {a} and {right_name} has {b}"
                ));
            }
            (KeyHash::Bucket(_, a), KeyHash::Bucket(_, b)) => {
                let (a, b) = (a.iter().join(", "), b.iter().join(", "));
                return Err(format!(
                    "the key types differ: {left_name} has {a} and {right_name} has {b}"
                ));
            }
            _ => return Err("one side was shuffled".to_owned()),
        }
        match gcd(left.count, right.count) {
            count if count == left.count || count == right.count => Ok(count),
            _ => Err(format!(
                "neither bucket count divides the other: {} and {}",
                left.count, right.count
            )),
        }
    }

    /// The longest orders of the two sides that go through the join's keys in step.
    pub fn paired_orders(&self) -> Result<[Order; 2], String> {
        let [left, right] =
            self.layouts.map(|layout| layout.orders.as_ref().map_err(String::clone));
        let in_step = |(left, right): (&Vec<SortKey>, &Vec<SortKey>)| -> (Vec<_>, Vec<_>) {
            let agree = |(a, b): &(SortKey, SortKey)| {
                a.direction == b.direction && self.are_compared(a.column, b.column)
            };
            left.iter().copied().zip(right.iter().copied()).take_while(agree).unzip()
        };
        match left?.iter().cartesian_product(right?).map(in_step).max_by_key(|(left, _)| left.len())
        {
            Some((left, right)) if !left.is_empty() => Ok([Order::new(left), Order::new(right)]),
            _ => Err(format!(
                "{} are not both sorted by the join key in one direction",
                self.names.join(" and ")
            )),
        }
    }
}
