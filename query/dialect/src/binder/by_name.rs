//! A list in which a name is found at once, as a query may name thousands of columns.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

pub(super) trait HasNames {
    fn names(&self) -> impl Iterator<Item = &String>;
}

#[derive(Clone)]
pub(super) struct ByName<T> {
    items: Vec<T>,
    /// Made on the first search, and again after a change.
    index: OnceLock<HashMap<String, Vec<usize>>>,
}

impl<T: HasNames> ByName<T> {
    pub const fn new(items: Vec<T>) -> Self {
        Self { items, index: OnceLock::new() }
    }

    /// Of the items that have this among their names, in order.
    pub fn positions(&self, name: &str) -> &[usize] {
        let index = self.index.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (at, item) in self.items.iter().enumerate() {
                for name in item.names() {
                    let known = index.entry(name.clone()).or_default();
                    known.extend((known.last() != Some(&at)).then_some(at));
                }
            }
            index
        });
        index.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        self.positions(name).iter().map(|at| &self.items[*at])
    }

    pub fn into_vec(self) -> Vec<T> {
        self.items
    }
}

impl<T> Deref for ByName<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<T> DerefMut for ByName<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        self.index.take();
        &mut self.items
    }
}

impl<T: HasNames> FromIterator<T> for ByName<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::new(items.into_iter().collect())
    }
}
