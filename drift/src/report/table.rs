//! Stores each value of the page's data once.

use std::collections::HashMap;
use std::hash::Hash;

use serde::{Serialize, Serializer};

/// Distinct values, each known by its position. It serialises as their list.
pub(super) struct Table<T>(HashMap<T, usize>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table(HashMap::new())
    }
}

impl<T: Eq + Hash> Table<T> {
    pub(super) fn position(&mut self, value: T) -> usize {
        let next = self.0.len();
        *self.0.entry(value).or_insert(next)
    }
}

impl<T: Serialize> Serialize for Table<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_by_key(|&(_, position)| position);
        serializer.collect_seq(entries.into_iter().map(|(value, _)| value))
    }
}

/// Some setups, by their positions, in order.
pub(super) type Set = Vec<usize>;

/// Groups positions by a key, in the order in which the keys first come.
pub(super) fn group<K: Eq + Hash + Clone>(
    items: impl IntoIterator<Item = (K, usize)>,
) -> Vec<(K, Set)> {
    let (mut positions, mut groups) = (Table::default(), Vec::<(K, Set)>::new());
    for (key, item) in items {
        match groups.get_mut(positions.position(key.clone())) {
            Some((_, set)) => set.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}
