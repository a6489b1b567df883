//! What must be known of a whole tape before its first call is replayed.

use std::collections::{BTreeMap, HashMap, HashSet};

use hiptape_api::model::{Abi, MemoryKind, Property, Role};
use hiptape_trace::{AttachmentKind, Call, Moment, Name, Payload, Tape, Value};
use serde::{Deserialize, Serialize};

use super::{
    Ledger, Origin, Place, Polls, Ranges, end_of, is_crash, pointer_argument,
    returned_kernel_fault, starts_kernels, walk,
};

/// The most host memory that a copy gets if it failed. Its size may be why it failed.
const MAX_REJECTED_BYTES: u64 = 256 << 20;
/// The most if it did not. Some runtimes accept any size for a copy that is to be done later.
const MAX_ACCEPTED_BYTES: u64 = 1 << 40;

/// A recorded thread, or one run of a host callback on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ThreadKey {
    thread: u32,
    callback_run: Option<u64>,
}

impl ThreadKey {
    pub(crate) fn of(call: &Call) -> ThreadKey {
        ThreadKey { thread: call.id.thread, callback_run: call.callback.map(|_| call.callback_run) }
    }
}

/// The calls with one [`ThreadKey`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ThreadSpan {
    pub(crate) first: u64,
    pub(crate) last: u64,
    /// The callback's function and user data.
    pub(crate) callback: Option<(u64, u64)>,
}

/// A run of a host callback whose samples are on the tape.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SampledRun {
    pub(crate) number: u64,
    pub(crate) function: u64,
    pub(crate) data: u64,
    /// The thread and the ordinal of the call that enqueued it, unless it is a graph's node.
    pub(crate) origin: Option<(u32, u64)>,
    /// The calls that carry the samples of its entry and of its exit.
    pub(crate) entry: u64,
    pub(crate) exit: Option<u64>,
}

/// Device code, and the first call that loaded it.
#[derive(Clone, Debug)]
pub(crate) struct LoadedImage {
    pub(crate) call: u64,
    pub(crate) function: Name,
    pub(crate) payload: Payload,
}

/// The result of one pass over a tape.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Survey {
    pub(crate) calls: u64,
    pub(crate) allocations: u64,
    /// The program's own memory that calls refer to.
    pub(crate) host: Ranges,
    /// The addresses that were ever device memory.
    pub(crate) device: Ranges,
    /// In the order of their first calls.
    pub(crate) threads: Vec<ThreadSpan>,
    /// In the order in which they began.
    pub(crate) callback_runs: Vec<SampledRun>,
    pub(crate) polls: Polls,
    /// Whether it exports or imports a handle that processes share.
    pub(crate) shares_handles: bool,
    /// Whether its kernels reach memory that the CPU can write.
    pub(crate) shares_memory: bool,
    /// Whether a kernel faulted, or the program crashed as it would of that.
    pub(crate) has_fault: bool,
    /// How many GPUs the program counted.
    gpus_counted: Option<u64>,
    /// How many GPUs the program used.
    gpus_used: u64,
    /// Each once.
    #[serde(skip)]
    pub(crate) images: Vec<LoadedImage>,
}

impl Survey {
    pub(crate) fn of(tape: &Tape) -> Survey {
        let mut survey =
            Survey { has_fault: tape.ending().is_some_and(is_crash), ..Survey::default() };
        let mut ledger = Ledger::default();
        let mut threads = HashMap::new();
        let mut images = HashSet::new();
        let (mut runs, mut exits) = (BTreeMap::new(), HashMap::new());
        tape.scan().for_each(|call| {
            survey.calls += 1;
            note_runs(call, &mut runs, &mut exits);
            survey.has_fault |= returned_kernel_fault(call);
            let thread = *threads.entry(ThreadKey::of(call)).or_insert_with(|| {
                let callback = call.callback.map(|run| (run.function, run.data));
                survey.threads.push(ThreadSpan { first: call.index, last: call.index, callback });
                survey.threads.len() - 1
            });
            survey.threads[thread].last = call.index;

            let Some(function) = call.model(tape.abi()) else { return };
            survey.shares_memory |= starts_kernels(function)
                && call.attachments.iter().any(|it| it.kind == AttachmentKind::HostWrite);
            ledger.enter(call, function, |_| ());
            for (address, size) in reach(call, ledger.extents(call, function)) {
                if matches!(ledger.place(address), Place::Host) {
                    survey.host.cover(address, size);
                }
            }
            ledger.leave(call, function, |info| {
                survey.allocations += 1;
                if info.origin == Origin::Memory(MemoryKind::Device) {
                    survey.device.cover(info.anchor, info.size);
                }
            });
            if call.succeeded() {
                survey.polls.follow(call, function);
                survey.count_gpus(call);
                survey.shares_handles |= function.shared_handle().is_some();
                let new = loaded_images(call)
                    .into_iter()
                    .filter(|it| images.insert(it.hash()) && !tape.is_unused(it));
                survey.images.extend(new.map(|image| LoadedImage {
                    call: call.index,
                    function: call.function.clone(),
                    payload: image.clone(),
                }));
            }
        });
        survey.polls.finish();
        let with_exit =
            |run: SampledRun| SampledRun { exit: exits.get(&run.number).copied(), ..run };
        survey.callback_runs = runs.into_values().map(with_exit).collect();
        survey
    }

    /// Whether more than one of the program's own threads made calls. A callback's thread is not its own.
    pub(crate) fn has_several_threads(&self) -> bool {
        self.threads.iter().filter(|it| it.callback.is_none()).count() > 1
    }

    /// How many GPUs the program had, if its calls show that it was not one.
    pub(crate) fn gpus(&self) -> Option<u32> {
        self.gpus_counted.or((self.gpus_used > 1).then_some(self.gpus_used))?.try_into().ok()
    }

    /// For a part of a tape, which may lack the calls that show how many GPUs there were.
    pub(crate) fn with_gpus_of(self, whole: &Survey) -> Survey {
        Survey { gpus_counted: whole.gpus_counted, gpus_used: whole.gpus_used, ..self }
    }

    fn count_gpus(&mut self, call: &Call) {
        if call.model(Abi::LATEST).is_some_and(|it| it.has(Property::CountsDevices)) {
            self.gpus_counted = call.outputs.get("count").and_then(Value::bits);
        }
        walk(&call.args, |value| {
            if let Value::Int { bits: ordinal @ ..64, role: Role::Device, .. } = *value {
                self.gpus_used = self.gpus_used.max(ordinal + 1);
            }
        });
    }
}

fn note_runs(call: &Call, runs: &mut BTreeMap<u64, SampledRun>, exits: &mut HashMap<u64, u64>) {
    for marker in call.attachments.iter().filter(|it| it.payload.size() == 0) {
        match marker.sample.map(|sample| sample.moment) {
            Some(Moment::CallbackEntry(run)) => {
                let (number, function, data) = (run.number, run.function, run.data);
                let origin = marker.origin.map(|id| (id.thread, id.ordinal));
                runs.insert(
                    number,
                    SampledRun { number, function, data, origin, entry: call.index, exit: None },
                );
            }
            Some(Moment::CallbackExit(run)) => _ = exits.insert(run.number, call.index),
            _ => {}
        }
    }
}

/// Every address that a call refers to, with the bytes that must be there.
fn reach(call: &Call, mut extents: Vec<(u64, u64)>) -> Vec<(u64, u64)> {
    let most = if call.succeeded() { MAX_ACCEPTED_BYTES } else { MAX_REJECTED_BYTES };
    extents.iter_mut().for_each(|(_, size)| *size = most.min(*size));
    for attachment in call.attachments.iter().filter(|it| it.kind != AttachmentKind::Code) {
        let start = attachment.region.address;
        extents.extend(end_of(&attachment.region).map(|end| (start, end - start)));
    }
    walk(&call.args, |value| match value {
        Value::Address(address) => extents.push((*address, 0)),
        Value::Arguments(arguments) => {
            extents.extend(arguments.iter().filter_map(pointer_argument).map(|it| (it, 0)));
        }
        _ => {}
    });
    extents
}

fn loaded_images(call: &Call) -> Vec<&Payload> {
    let files = call.attachments.iter().filter(|it| it.kind == AttachmentKind::Code);
    let mut images: Vec<_> = files.map(|attachment| &attachment.payload).collect();
    walk(&call.args, |value| {
        if let Value::Image(image) = value {
            images.push(image);
        }
    });
    images
}
