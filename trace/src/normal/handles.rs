//! Gives handles their names.

use std::collections::BTreeMap;
use std::sync::Arc;

use hiptape_api::model::HandleKind;

use super::term::{Identity, Object, State};

/// A handle's kind and value.
pub(super) type Key = (HandleKind, u64);

/// How many owners are followed: a node, its graph, the node that embeds that, and so on.
const MAX_OWNERS: usize = 16;

#[derive(Default)]
pub(super) struct Handles {
    entries: BTreeMap<Key, Entry>,
    /// Changes whenever a handle may have got another name, or ended.
    pub(super) version: u64,
}

struct Entry {
    identity: Arc<Identity>,
    destroyed: bool,
    /// The handle that it ends with, and the serial number of that handle's identity.
    owner: Option<(Key, usize)>,
}

impl Handles {
    /// The handle that had this value last.
    pub(super) fn find(&self, key: Key) -> Option<Object> {
        let entry = self.entries.get(&key)?;
        let state = if self.is_live(entry) { State::Live } else { State::Ended };
        Some(Object { identity: entry.identity.clone(), offset: Default::default(), state })
    }

    pub(super) fn insert(&mut self, key: Key, identity: Arc<Identity>) -> Object {
        self.version += 1;
        self.entries
            .insert(key, Entry { identity: identity.clone(), destroyed: false, owner: None });
        Object { identity, offset: Default::default(), state: State::New }
    }

    pub(super) fn destroy(&mut self, key: Key) {
        if let Some(entry) = self.entries.get_mut(&key) {
            entry.destroyed = true;
            self.version += 1;
        }
    }

    /// Learns what a returned handle belongs to from the handles `beside` it in its call. Its value
    /// is reused once its owner is gone, and whether that happens must not show in the names.
    pub(super) fn find_owner(&mut self, key: Key, is_created: bool, beside: &[Key]) {
        let first = |kinds: &[HandleKind]| {
            beside.iter().copied().find(|other| kinds.contains(&other.0) && *other != key)
        };
        let direct = |kinds: &[HandleKind]| {
            first(kinds).and_then(|owner| Some((owner, self.entries.get(&owner)?.identity.serial)))
        };
        let owner = match key.0 {
            HandleKind::Node => direct(&[HandleKind::Graph])
                .or_else(|| self.entries.get(&first(&[HandleKind::Node])?)?.owner),
            HandleKind::Graph if !is_created => direct(&[HandleKind::Node]),
            HandleKind::Array => direct(&[HandleKind::Mipmap]),
            HandleKind::Function | HandleKind::Symbol | HandleKind::TextureRef => {
                direct(&[HandleKind::Module, HandleKind::Library, HandleKind::FatBinary])
            }
            _ => None,
        };
        if let Some(entry @ Entry { owner: None, .. }) = self.entries.get_mut(&key)
            && owner.is_some()
        {
            entry.owner = owner;
            self.version += 1;
        }
    }

    fn is_live<'a>(&'a self, mut entry: &'a Entry) -> bool {
        for _ in 0..MAX_OWNERS {
            let (false, Some((key, serial))) = (entry.destroyed, entry.owner) else { break };
            match self.entries.get(&key) {
                Some(owner) if owner.identity.serial == serial => entry = owner,
                _ => return false,
            }
        }
        !entry.destroyed
    }
}
