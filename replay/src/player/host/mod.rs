//! Plays the CPU's part in host memory, and checks the device's.
//!
//! Bytes that changed on the tape while work was running may be either side's. In a replay only the
//! device writes unasked, so a word that the replay's work leaves as it was can be taken for the CPU's.
//! That would also hide a kernel that never ran, so it is an [`Assumption`].

mod check;
mod samples;
mod view;

use std::collections::HashMap;
use std::mem;
use std::path::PathBuf;
use std::rc::Rc;

use hiptape_api::model::{Effect, Function};
use hiptape_protocol::footprint::Simulator;
use hiptape_trace::{Attachment, AttachmentKind, Call, CallId, Moment, Region, Tape};

use self::view::View;
use super::assumed::Assumed;
use super::lookahead::is_unawaited;
use super::world::World;
use super::{Event, Job, Journal, Obstacle};
use crate::assumption::Assumption;
use crate::recorded::{Polls, has_effect, starts_kernels, waits};
use crate::{Kernels, code};

/// The unit in which the CPU's writes are told from the device's.
const WORD: usize = 4;
/// The program's own memory is remembered up to this size. No more of it is sampled to the word.
const MAX_REMEMBERED: usize = 1 << 20;
/// In fewer nanoseconds between two calls, a program has not waited for a flag.
const PAUSE: u64 = 20_000;

pub(super) struct HostMemory {
    tape: Tape,
    journal: &'static Journal,
    folder: PathBuf,
    assumed: Rc<Assumed>,
    /// Whether the kernels are the tape's, so that what they leave means something.
    has_results: bool,
    /// `None` on a real GPU, and once a kernel has been seen to spin.
    simulator: Option<Simulator>,
    /// Memory as the tape last showed it, and as the CPU is known to have left it.
    seen: View,
    written: View,
    /// The words in which the tape showed another result than the replay's, with the replay's.
    displaced: HashMap<u64, Vec<u8>>,
    /// What callbacks that ran sooner than on the tape have written, each with its run.
    ahead: Vec<(u64, u64, Rc<Vec<u8>>)>,
    pauses: Pauses,
    polls: Polls,
    has_uploaded_addresses: bool,
}

/// When the program spent time outside HIP.
#[derive(Default)]
struct Pauses {
    /// When each thread's last call returned.
    returns: HashMap<u32, u64>,
    /// The nanoseconds from the last call that started work to the current one.
    since_work: u64,
    last_work: u64,
    last_launch: u64,
    /// Whether there was a pause since that call, and since the first work after a wait.
    is_since_work: bool,
    is_since_wait: bool,
    has_waited: bool,
}

/// An attachment, with the call that carries it and its place there.
#[derive(Clone)]
pub(super) struct Carried {
    pub(super) call: u64,
    pub(super) position: usize,
    /// The call whose work it comes of.
    origin: CallId,
    pub(super) attachment: Attachment,
}

impl Carried {
    pub(super) fn by(call: &Call, wanted: impl Fn(&Attachment) -> bool) -> Vec<Carried> {
        let attachments = call.attachments.iter().enumerate().filter(|(_, it)| wanted(it));
        let carry = |(position, it): (usize, &Attachment)| Carried {
            call: call.index,
            position,
            origin: it.origin.unwrap_or(call.id),
            attachment: it.clone(),
        };
        attachments.map(carry).collect()
    }

    /// Whether it is not a sample of memory that work may have been writing.
    pub(super) fn is_settled(&self) -> bool {
        self.attachment.sample.is_none_or(|sample| sample.is_settled)
    }

    /// The samples that were taken as a call began.
    pub(super) fn before(call: &Call) -> Vec<Carried> {
        Carried::by(call, |it| {
            it.sample.is_some_and(|it| it.moment == Moment::Call && !it.is_during_call)
        })
    }

    /// What can be checked once a call has returned.
    pub(super) fn results(call: &Call) -> Vec<Carried> {
        Carried::by(call, |it| match it.sample {
            Some(sample) => sample.moment == Moment::Call && sample.is_during_call,
            None => it.kind == AttachmentKind::ReadBack,
        })
    }
}

impl HostMemory {
    pub(super) fn new(job: &Job, assumed: Rc<Assumed>) -> HostMemory {
        HostMemory {
            tape: job.tape.clone(),
            journal: job.journal,
            folder: job.folder.clone(),
            assumed,
            has_results: job.order.options.kernels == Kernels::Recorded,
            simulator: Simulator::find(),
            seen: View::default(),
            written: View::default(),
            displaced: HashMap::new(),
            ahead: Vec::new(),
            pauses: Pauses::default(),
            polls: job.order.survey.polls.clone(),
            has_uploaded_addresses: false,
        }
    }

    fn unchecked(&self, call: u64, what: &str, may_hide: bool) {
        self.journal.write(&Event::Unchecked { call, what: what.to_owned(), may_hide });
    }

    /// Takes in the time before a call. `is_shared` says whether kernels may be using host memory.
    pub(super) fn enter(&mut self, call: &Call, is_shared: bool) {
        let pauses = &mut self.pauses;
        let last = pauses.returns.insert(call.id.thread, call.returned.unwrap_or(call.entered));
        pauses.since_work = call.entered.saturating_sub(pauses.last_work);
        if last.is_some_and(|last| call.entered.saturating_sub(last) >= PAUSE) {
            (pauses.is_since_work, pauses.is_since_wait) = (true, true);
            if is_shared && self.has_results {
                self.assumed.assumes(Assumption::CpuWrites);
                self.assumed.assumes(Assumption::Overwrites);
            }
        }
    }

    /// Takes in that a call was made.
    pub(super) fn leave(&mut self, call: &Call, function: &Function) {
        if has_effect!(function, Effect::Enqueues(_)) {
            let pauses = &mut self.pauses;
            pauses.is_since_wait &= !mem::take(&mut pauses.has_waited);
            (pauses.is_since_work, pauses.last_work) = (false, call.entered);
            if starts_kernels(function) {
                pauses.last_launch = call.entered;
            }
        } else {
            self.pauses.has_waited |= waits(function);
        }
    }

    /// Puts back what the program had in host memory for a call.
    pub(super) fn restore(&mut self, call: &Call, world: &mut World) -> Result<(), Obstacle> {
        if self.has_results && self.polls.is_last(call.id) {
            self.let_polled_work_run(call);
        }
        if call.attachments.is_empty() {
            return Ok(());
        }
        if call.attachments.iter().flat_map(|it| it.sample).any(|it| it.moment == Moment::Skipped) {
            self.journal.write(&Event::SampleSkipped { call: call.index });
        }
        self.take_cpu_writes(&Carried::before(call), world);
        self.check_unawaited(&Carried::by(call, is_unawaited), world);

        for attachment in call.attachments.iter().filter(|it| it.sample.is_none()) {
            if matches!(attachment.kind, AttachmentKind::Upload | AttachmentKind::HostWrite) {
                if attachment.kind == AttachmentKind::HostWrite
                    && world.is_out_of_reach(&attachment.region)
                {
                    let reason =
                        "the program's CPU wrote to device memory, which the replay's cannot reach";
                    return Err(reason.to_owned().into());
                }
                let mut bytes = code::bytes(&self.tape, &attachment.payload)?;
                if world.relocate(&mut bytes)?
                    && !mem::replace(&mut self.has_uploaded_addresses, true)
                {
                    self.journal.write(&Event::UploadedAddresses { call: call.index });
                }
                self.keep_early_writes(&attachment.region, &mut bytes);
                world.write(&attachment.region, &bytes);
                self.remember(&attachment.region, bytes, true, world);
            }
        }
        Ok(())
    }

    /// Whether a callback has written at an address sooner than on the tape, so that what was sampled
    /// at a `moment` has older bytes there. Runs are numbered in the order of the tape.
    fn is_ahead(&self, address: u64, moment: Option<Moment>) -> bool {
        let seen_runs = if let Some(Moment::CallbackEntry(run)) = moment { run.number } else { 0 };
        self.ahead.iter().any(|(run, start, bytes)| {
            *run > seen_runs && address.wrapping_sub(*start) < bytes.len() as u64
        })
    }

    /// An upload may be older than what a callback has written in the replay by now.
    fn keep_early_writes(&self, region: &Region, bytes: &mut [u8]) {
        for (_, start, written) in self.ahead.iter().filter(|_| is_linear(region)) {
            let from = region.address.max(*start);
            let target = bytes.iter_mut().skip((from - region.address) as usize);
            target
                .zip(written.iter().skip((from - start) as usize))
                .for_each(|(to, from)| *to = *from);
        }
    }

    /// Takes in what the tape shows in a region, as the replay would have it.
    fn remember(&mut self, region: &Region, bytes: Vec<u8>, is_cpus: bool, world: &World) {
        if is_linear(region)
            && (bytes.len() <= MAX_REMEMBERED || world.ledger.holder(region.address, 1).is_some())
        {
            let bytes = Rc::new(bytes);
            self.seen.put(region.address, &bytes);
            if is_cpus && self.assumed.has(Assumption::Overwrites) {
                self.written.put(region.address, &bytes);
            }
        }
    }
}

fn is_linear(region: &Region) -> bool {
    region.size() == Some(region.width)
}

/// The offsets of the words that differ.
fn differing_words(left: &[u8], right: &[u8]) -> Vec<usize> {
    const STRIDE: usize = 64 * WORD;
    let mut offsets = Vec::new();
    for (start, (left, right)) in
        (0..).step_by(STRIDE).zip(left.chunks(STRIDE).zip(right.chunks(STRIDE)))
    {
        if left != right {
            let words = (start..).step_by(WORD).zip(left.chunks(WORD).zip(right.chunks(WORD)));
            offsets.extend(words.filter(|(_, (a, b))| a != b).map(|(offset, _)| offset));
        }
    }
    offsets
}

/// The word at an offset, which is shorter at the end.
fn word(bytes: &[u8], offset: usize) -> &[u8] {
    &bytes[offset..bytes.len().min(offset + WORD)]
}

/// What the tape and the replay have in one region.
struct Sides {
    region: Region,
    recorded: Vec<u8>,
    /// The recorded bytes with their pointers translated, where they differ from the replay's at all.
    expected: Vec<u8>,
    now: Vec<u8>,
    /// The offsets of the words in which `now` is not as expected.
    differing: Vec<usize>,
}

impl Sides {
    /// `None` if the tape lacks the bytes, or the CPU cannot read them here.
    fn read(tape: &Tape, attachment: &Attachment, world: &mut World) -> Option<Sides> {
        let (region, recorded) = (attachment.region, tape.bytes(&attachment.payload).ok()?);
        let now = world.read(&region)?;
        let expected = if now == recorded { Vec::new() } else { world.reconcile(&recorded, &now) };
        Some(Sides { region, differing: differing_words(&expected, &now), recorded, expected, now })
    }

    fn address(&self, offset: usize) -> u64 {
        self.region.address_at(offset as u64).unwrap_or(0)
    }

    /// Gives the replay the tape's value of a word.
    fn write(&self, offset: usize, world: &World) {
        let bytes = word(&self.expected, offset);
        world.write(&Region::linear(self.address(offset), bytes.len() as u64), bytes);
    }

    fn into_expected(self) -> Vec<u8> {
        if self.expected.is_empty() { self.recorded } else { self.expected }
    }
}
