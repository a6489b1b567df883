//! Which calls a call cannot do without, and which may bear on it.

use std::collections::{BTreeSet, HashMap};

use hiptape_api::model::{Effect, Function, Life, Property};
use hiptape_trace::{AttachmentKind, Call, Tape, Value};

use crate::recorded::{Handle, Ledger, Place, has_effect, pointer_argument, walk};

/// Calls, by index.
pub(super) type Calls = BTreeSet<u64>;

/// The dependencies among a tape's calls, up to one of them.
pub(super) struct Dependencies {
    nodes: Vec<Node>,
}

#[derive(Default)]
struct Node {
    /// The calls that made its handles and addresses.
    makers: Box<[u64]>,
    /// Whether it leaves state that later calls meet without naming it.
    is_ambient: bool,
}

impl Dependencies {
    pub(super) fn up_to(tape: &Tape, last: u64) -> Dependencies {
        let mut makers = Makers {
            tape,
            ledger: Ledger::default(),
            handles: HashMap::new(),
            configurations: HashMap::new(),
        };
        let calls = tape.calls().take_while(|call| call.index <= last);
        let nodes = calls.map(|call| match call.model(tape.abi()) {
            Some(function) => {
                let makers = makers.of(&call, function);
                Node { is_ambient: is_ambient(&call, function, &makers), makers }
            }
            None => Node::default(),
        });
        let mut nodes: Vec<_> = nodes.collect();
        // The end of the process counts as a call after the last, which needs no other.
        nodes.resize_with(last as usize + 1, Node::default);
        Dependencies { nodes }
    }

    fn makers(&self, call: u64) -> &[u64] {
        &self.nodes[call as usize].makers
    }

    /// These calls, and all that they need.
    pub(super) fn closure(&self, calls: impl IntoIterator<Item = u64>) -> Calls {
        let (mut closure, mut pending) = (Calls::new(), Vec::from_iter(calls));
        while let Some(call) = pending.pop() {
            if closure.insert(call) {
                pending.extend(self.makers(call));
            }
        }
        closure
    }

    /// A closed set without `call`, and without all that needs it.
    pub(super) fn without(&self, calls: &Calls, call: u64) -> Calls {
        let mut kept = Calls::new();
        for &other in calls.iter().filter(|&&other| other != call) {
            if self.makers(other).iter().all(|maker| kept.contains(maker)) {
                kept.insert(other);
            }
        }
        kept
    }

    /// Ever larger closed sets of the calls that may bear on the last call. The largest has them all.
    pub(super) fn slices(&self) -> Vec<Calls> {
        let all = || (0..).zip(&self.nodes);
        let with_users = |calls: &Calls| {
            let users = all().filter(|(_, node)| node.makers.iter().any(|it| calls.contains(it)));
            self.closure(users.map(|(index, _)| index).chain(calls.iter().copied()))
        };
        let needed = self.closure([self.nodes.len() as u64 - 1]);
        let ambient = all().filter(|(_, node)| node.is_ambient).map(|(index, _)| index);
        let ambient = self.closure(ambient.chain(needed.iter().copied()));
        let near = &with_users(&needed) | &ambient;
        let far = with_users(&with_users(&near));
        let mut slices = vec![needed, ambient, near, far, all().map(|(index, _)| index).collect()];
        slices.dedup();
        slices
    }
}

/// A failure leaves an error, and a call that neither takes nor returns anything must be a setting.
fn is_ambient(call: &Call, function: &Function, makers: &[u64]) -> bool {
    call.failed()
        || has_effect!(function, Effect::BeginsCapture { .. } | Effect::EndsCapture { .. })
        || (makers.is_empty() && call.outputs.0.is_empty())
}

/// Follows which call made each handle and block.
struct Makers<'a> {
    tape: &'a Tape,
    ledger: Ledger<u64>,
    handles: HashMap<Handle, u64>,
    /// The calls that have set up each thread's next launch.
    configurations: HashMap<u32, Vec<u64>>,
}

impl Makers<'_> {
    fn of(&mut self, call: &Call, function: &Function) -> Box<[u64]> {
        self.ledger.enter(call, function, |_| call.index);
        let mut makers = self.configuration(call, function);
        walk(&call.args, |value| self.add_makers(value, &mut makers));
        for attachment in call.attachments.iter().filter(|it| it.kind == AttachmentKind::Upload) {
            let bytes = self.tape.bytes(&attachment.payload).unwrap_or_default();
            makers.extend(self.ledger.pointers_in(&bytes, 8).map(|(_, block, _)| block.data));
        }

        walk(&call.args, |value| {
            if let Some((handle, Life::Adopt)) = Handle::of(value) {
                self.handles.insert(handle, call.index);
            }
        });
        Handle::for_each_returned(call, |handle, life| {
            if life == Life::Create || !self.handles.contains_key(&handle) {
                self.handles.insert(handle, call.index);
            }
        });
        self.ledger.leave(call, function, |_| call.index);
        makers.remove(&call.index);
        makers.into_iter().collect()
    }

    fn add_makers(&self, value: &Value, makers: &mut Calls) {
        let maker = |address| match self.ledger.place(address) {
            Place::Live(block, _) | Place::Stale(block, _) => Some(block.data),
            Place::Host | Place::Literal => None,
        };
        match value {
            Value::Address(address) => makers.extend(maker(*address)),
            Value::Arguments(arguments) => {
                makers.extend(arguments.iter().filter_map(pointer_argument).filter_map(maker));
                for bytes in arguments.iter().filter_map(|it| it.value.as_ref()?.inline()) {
                    makers
                        .extend(self.ledger.pointers_in(bytes, 1).map(|(_, block, _)| block.data));
                }
            }
            _ => {
                let used = Handle::of(value).filter(|&(_, life)| life != Life::Adopt);
                makers.extend(used.and_then(|(handle, _)| self.handles.get(&handle)));
            }
        }
    }

    /// The older ways to launch pass a configuration from call to call on the side.
    fn configuration(&mut self, call: &Call, function: &Function) -> Calls {
        let pending = self.configurations.entry(call.id.thread).or_default();
        if function.has(Property::PushesLaunch) {
            pending.push(call.index);
        } else if function.has(Property::StagesArgument) {
            return Calls::from_iter(
                pending.last_mut().map(|it| std::mem::replace(it, call.index)),
            );
        } else if function.has(Property::PopsLaunch) {
            return Calls::from_iter(pending.pop());
        }
        Calls::new()
    }
}
