//! Compares what two calls on one device said about it.

use super::FieldDifference;
use crate::{Call, normal};

/// A [fact](normal::Fact) that differs.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct FactDifference {
    /// Which, and its two values.
    #[serde(flatten)]
    pub field: FieldDifference,
    /// As [`Fact::is_member`](normal::Fact::is_member).
    pub is_member: bool,
}

/// The facts that both calls returned, with different values. This means something only if the calls
/// asked the same, of the same device.
pub fn facts(left: &Call, right: &Call) -> Vec<FactDifference> {
    let right = normal::facts(right);
    let differing = normal::facts(left).into_iter().filter_map(|fact| {
        let other = right.iter().find(|it| it.path == fact.path && it.value != fact.value)?;
        let (path, left, right) = (fact.path, fact.value, other.value.clone());
        let field = FieldDifference { path, left, right, detail: None };
        Some(FactDifference { field, is_member: fact.is_member })
    });
    differing.collect()
}
