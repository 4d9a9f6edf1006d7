//! What is proven about where an operator's rows are, and in what order.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::{BucketHash, HiveType};
use skep_storage::runs::{Order, SortKey};

/// What an operator can give on demand, or for EXPLAIN, why it cannot.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    pub placement: Result<Placement, String>,
    /// Orders that all hold at once, as a join makes columns equal.
    pub orders: Result<Vec<Vec<SortKey>>, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Placement {
    pub hash: KeyHash,
    /// Any divisor can be demanded. Rows that are yet to be shuffled have 0, which all divide.
    pub count: u32,
    /// Each of these places the rows, as a join makes columns equal.
    pub keys: Vec<PlacedKey>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyHash {
    /// A table's own, which depends on the declared types.
    Bucket(BucketHash, Vec<HiveType>),
    Shuffle,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlacedKey {
    pub columns: Vec<usize>,
    /// False after an outer join, whose padding lies in every unit.
    pub places_nulls: bool,
}

impl Layout {
    pub fn none(why: &str) -> Self {
        Self { placement: Err(why.to_owned()), orders: Err(why.to_owned()) }
    }

    /// The same rows, with each column at `position(column)` or gone.
    pub fn moved(&self, position: impl Fn(usize) -> Option<usize>) -> Self {
        let key = |key: &PlacedKey| {
            let columns =
                key.columns.iter().map(|column| position(*column)).collect::<Option<_>>()?;
            Some(PlacedKey { columns, ..*key })
        };
        let order = |order: &Vec<SortKey>| {
            let moved = |key: &SortKey| Some(SortKey { column: position(key.column)?, ..*key });
            order.iter().map_while(moved).collect_vec()
        };
        Self {
            placement: self.placement.clone().map(|placement| Placement {
                keys: placement.keys.iter().filter_map(key).collect(),
                ..placement
            }),
            orders: self.orders.clone().map(|orders| orders.iter().map(order).collect()),
        }
    }

    pub fn placed_keys(&self) -> &[PlacedKey] {
        self.placement.as_ref().map_or(&[], |placement| &placement.keys)
    }

    pub fn known_orders(&self) -> &[Vec<SortKey>] {
        self.orders.as_deref().unwrap_or_default()
    }

    pub fn is_shuffled(&self) -> bool {
        self.placement.as_ref().is_ok_and(|placement| placement.hash == KeyHash::Shuffle)
    }

    /// Whether rows that agree on `columns` can be had in one unit.
    pub fn gathers(&self, columns: &[usize]) -> bool {
        let is_within = |key: &PlacedKey| key.columns.iter().all(|column| columns.contains(column));
        self.placed_keys().iter().any(|key| key.places_nulls && is_within(key))
    }

    /// The longest known order that is on `columns` alone.
    pub fn order_within(&self, columns: &[usize]) -> Option<Order> {
        let prefix = |order: &Vec<SortKey>| {
            order.iter().copied().take_while(|key| columns.contains(&key.column)).collect_vec()
        };
        let longest = self.known_orders().iter().map(prefix).max_by_key(Vec::len)?;
        (!longest.is_empty()).then(|| Order::new(longest))
    }

    pub fn is_sorted_by(&self, order: &Order) -> bool {
        self.known_orders().iter().any(|known| known.starts_with(order.keys()))
    }
}
