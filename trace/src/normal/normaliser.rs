//! Follows what each call does to handles and memory, and puts the call in normal form.

use std::collections::HashMap;
use std::sync::Arc;

use hiptape_api::model::{Effect, Function, Life, MemoryKind, Nature, Property, Role};

use super::handles::{Handles, Key};
use super::memory::{Block, Memory};
use super::reduce::Reducer;
use super::term::{Identities, Unit};
use super::{NormalCall, PITCH};
use crate::{Call, Payload, Tape, Value};

/// A smaller fact, such as a wave size, equals an argument too often by chance.
const MIN_TRACKED_FACT: u64 = 1024;
/// The most facts that are tracked.
const MAX_FACTS: usize = 64;

/// Puts calls in normal form. It must see all of a tape's calls, in order.
pub(crate) struct Normaliser {
    pub(super) tape: Tape,
    /// Pointers are sought in payloads up to this size.
    pub(crate) search_limit: u64,
    pub(super) recent_payloads: HashMap<Payload, Arc<[u8]>>,
    pub(super) identities: Identities,
    pub(super) handles: Handles,
    pub(super) memory: Memory,
    /// Whether numbers that equal a fact of the device are reduced too. That hides equal numbers of
    /// the program's own, so only a snapshot, which must hold on other devices, asks for it.
    pub(super) follows_facts: bool,
    /// Whether times, paths and device facts stay as they were recorded.
    pub(crate) keeps_machine_values: bool,
    /// Facts of the device that the program has asked for one by one, and so may pass on.
    pub(super) facts: Vec<u64>,
    /// The granularity of virtual memory, once the program has asked for it.
    pub(super) granularity: Option<Unit>,
    /// The handles in the current call.
    pub(super) mentions: Vec<Mention>,
    /// Whether the current call has anything that may be an address.
    pub(super) has_addresses: bool,
}

impl Normaliser {
    /// Covers the pointer tables of most batched calls, and spares reading every large payload.
    pub(crate) const SEARCH_LIMIT: u64 = 16 << 10;

    pub(crate) fn new(tape: &Tape) -> Normaliser {
        Normaliser {
            tape: tape.clone(),
            search_limit: Self::SEARCH_LIMIT,
            recent_payloads: HashMap::new(),
            identities: Identities::default(),
            handles: Handles::default(),
            memory: Memory::default(),
            follows_facts: false,
            keeps_machine_values: false,
            facts: Vec::new(),
            granularity: None,
            mentions: Vec::new(),
            has_addresses: false,
        }
    }

    pub(crate) fn normalise(&mut self, call: &Call) -> NormalCall {
        let model = call.model(self.tape.abi());
        let effects = model.filter(|_| call.succeeded()).map_or(&[][..], |model| model.effects);
        for attachment in &call.attachments {
            self.memory.seen_in_use(attachment.region.address);
        }
        effects.iter().for_each(|effect| self.begin(call, effect));
        self.mentions.clear();
        self.has_addresses = false;
        let normal = Reducer::new(self, call, model).call();
        if call.succeeded() {
            self.settle_handles();
        }
        if call.succeeded() && self.follows_facts {
            self.learn_facts(call, model);
        }
        for effect in effects {
            if let Effect::Frees(address) = effect
                && let Some(start) = call.load(address, 0)
            {
                self.memory.change().free(start, |block| block.kind == MemoryKind::Registered);
            }
        }
        normal
    }

    /// Numbers that change with the names of handles, and with those of addresses.
    pub(super) fn versions(&self) -> [u64; 2] {
        [self.handles.version, self.memory.version]
    }

    /// Applies an effect that makes addresses usable, so that the call's own outputs have names.
    fn begin(&mut self, call: &Call, effect: &Effect) {
        match effect {
            Effect::Allocates { kind, address, size } => {
                let size = size.as_ref().and_then(|size| call.eval(size, 0));
                if let Some(start @ 1..) = call.load(address, 0)
                    && size != Some(0)
                {
                    self.allocate(call, *kind, start, size.unwrap_or(0));
                }
            }
            Effect::Aliases { address, of } => {
                if let (Some(device @ 1..), Some(host)) = (call.load(address, 0), call.load(of, 0))
                {
                    self.memory.change().alias(device, host, |original| original.data.clone());
                }
            }
            _ => {}
        }
    }

    fn allocate(&mut self, call: &Call, kind: MemoryKind, start: u64, size: u64) {
        let known = self.memory.live().find(start).filter(|known| known.start == start);
        if let Some(known) = known.filter(|_| kind == MemoryKind::Global) {
            let (size, block) = (size.max(known.size), known.data.clone());
            return self.memory.change().allocate(start, size, block);
        }
        let mut unit = self.granularity.filter(|_| kind == MemoryKind::Reserved);
        for output in call.outputs.iter() {
            output.value.walk(&mut |value| {
                if let &Value::Int { bits: size @ 1.., role: Role::Pitch, .. } = value {
                    unit = Some(Unit { name: PITCH, size });
                }
            });
        }
        let identity = self.identities.next(kind.name(), call.index, None);
        self.memory.change().allocate(start, size, Block { identity, kind, unit });
    }

    fn settle_handles(&mut self) {
        let handles = &self.mentions;
        if handles.iter().any(|mention| mention.is_returned) {
            // A call has one container of each kind at most, and many handles only in its arrays.
            let mut beside: Vec<Key> = Vec::new();
            for mention in handles {
                if beside.iter().all(|other| other.0 != mention.key.0) {
                    beside.push(mention.key);
                }
            }
            for mention in handles.iter().filter(|mention| mention.is_returned) {
                self.handles.find_owner(mention.key, mention.life == Life::Create, &beside);
            }
        }
        for mention in handles.iter().filter(|mention| mention.life == Life::Destroy) {
            self.handles.destroy(mention.key);
        }
    }

    fn learn_facts(&mut self, call: &Call, model: Option<&Function>) {
        for output in call.outputs.iter().filter(|output| output.nature == Nature::Fact) {
            let Value::Int { bits: size @ MIN_TRACKED_FACT.., .. } = output.value else { continue };
            if model.is_some_and(|model| model.has(Property::GivesGranularity)) {
                self.granularity = Some(Unit { name: "<granularity>", size });
            } else if self.facts.len() < MAX_FACTS && !self.facts.contains(&size) {
                self.facts.push(size);
            }
        }
    }
}

/// A handle in a call.
pub(super) struct Mention {
    pub(super) key: Key,
    pub(super) life: Life,
    /// Whether the call returns or adopts it.
    pub(super) is_returned: bool,
}
