//! Gives a pair of calls the read-backs that are to be compared.
//!
//! The results of asynchronous work arrive with the first call that finds it done, which may be another
//! poll in the replay than on the tape, or another thread's wait. So the player checks those itself,
//! and only what it found to differ is compared here, along with what the tape has nothing for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use hiptape_trace::{Attachment, AttachmentKind, Call, CallId, Payload, Region, Tape};

use crate::Options;
use crate::assumption::Assumption;
use crate::player::Event;

pub(super) struct Arrivals {
    tape: Tape,
    /// The replay's id of each recorded call at which their ordinals cease to run in step.
    ids: BTreeMap<CallId, CallId>,
    /// By call, the position of each attachment that differs, its address in the replay and the file with its bytes.
    differing: HashMap<u64, Vec<(usize, u64, PathBuf)>>,
    /// The attachments whose bytes differ only as their pointers must, by call and position.
    explained: HashSet<(u64, usize)>,
    /// Whether results that the tape lacks are a difference.
    wants_strays: bool,
    missed: u64,
}

impl Arrivals {
    pub(super) fn new(tape: &Tape, events: &[Event], options: &Options) -> Arrivals {
        let (mut differing, mut explained) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for event in events {
            match *event {
                Event::ReadBackDiffers { call, position, address, ref file } => {
                    differing.entry(call).or_default().push((position, address, file.clone()))
                }
                Event::ReadBackExplained { call, position } => {
                    _ = explained.insert((call, position))
                }
                _ => {}
            }
        }
        let wants_strays = !options.assumptions.contains(&Assumption::Overwrites);
        Arrivals {
            tape: tape.clone(),
            ids: BTreeMap::new(),
            differing,
            explained,
            wants_strays,
            missed: 0,
        }
    }

    /// Takes in which call of the replay a recorded one is. It must see every pair.
    pub(super) fn follow(&mut self, recorded: &Call, replayed: &Call) {
        if self.replayed_id(recorded.id) != Some(replayed.id) {
            self.ids.insert(recorded.id, replayed.id);
        }
    }

    /// Leaves a pair of calls with the read-backs to compare, in the same order. With `are_due`, the
    /// replay must have brought no more than the tape.
    pub(super) fn sort(&mut self, recorded: &mut Call, replayed: &mut Call, are_due: bool) {
        if recorded.attachments.is_empty() && replayed.attachments.is_empty() {
            return;
        }
        let differing = self.differing.remove(&recorded.index).unwrap_or_default();
        let pairs: Vec<_> = differing.iter().filter_map(|it| self.pair(recorded, it)).collect();
        self.missed += (differing.len() - pairs.len()) as u64;

        let is_own = |it: &Attachment| it.kind == AttachmentKind::ReadBack && it.origin.is_none();
        let own = recorded.attachments.iter().enumerate().filter(|(_, it)| is_own(it));
        let explained: Vec<bool> =
            own.map(|(at, _)| self.explained.contains(&(recorded.index, at))).collect();
        let [mut left, mut right] = [&mut *recorded, &mut *replayed].map(|call| {
            let mut explained = explained.iter();
            call.attachments.retain(|it| {
                it.sample.is_none() && !(is_own(it) && explained.next() == Some(&true))
            });
            let is_late =
                |it: &mut Attachment| it.kind == AttachmentKind::ReadBack && it.origin.is_some();
            call.attachments.extract_if(.., is_late).collect::<Vec<_>>()
        });

        if pairs.is_empty() && are_due && self.wants_strays {
            let strays = self.origins_with_more(&left, &right);
            left.retain(|it| {
                it.origin.and_then(|id| self.replayed_id(id)).is_some_and(|id| strays.contains(&id))
            });
            right.retain(|it| it.origin.is_some_and(|id| strays.contains(&id)));
        } else {
            (left, right) = pairs.into_iter().unzip();
        }
        recorded.attachments.append(&mut left);
        replayed.attachments.append(&mut right);
    }

    /// How many read-backs that the player found to differ could not be read again.
    pub(super) fn missed(&self) -> u64 {
        self.missed
    }

    fn pair(
        &self,
        call: &Call,
        (position, address, file): &(usize, u64, PathBuf),
    ) -> Option<(Attachment, Attachment)> {
        let mut left = call.attachments.get(*position)?.clone();
        (left.kind, left.sample) = (AttachmentKind::ReadBack, None);
        left.payload = Payload::of(&self.tape.bytes(&left.payload).ok()?);
        let mut right = left.clone();
        right.payload = Payload::of(&fs::read(file).ok()?);
        right.region = Region { address: *address, ..left.region };
        Some((left, right))
    }

    /// The replayed calls whose work changed more memory than on the tape.
    fn origins_with_more(
        &self,
        recorded: &[Attachment],
        replayed: &[Attachment],
    ) -> HashSet<CallId> {
        let mut excess = HashMap::<CallId, i128>::new();
        let recorded =
            recorded.iter().map(|it| (it.origin.and_then(|id| self.replayed_id(id)), -1, it));
        for (origin, sign, attachment) in
            recorded.chain(replayed.iter().map(|it| (it.origin, 1, it)))
        {
            if let Some(origin) = origin {
                *excess.entry(origin).or_default() += sign * i128::from(attachment.payload.size());
            }
        }
        excess.into_iter().filter(|&(_, bytes)| bytes > 0).map(|(origin, _)| origin).collect()
    }

    fn replayed_id(&self, id: CallId) -> Option<CallId> {
        let (from, to) =
            self.ids.range(..=id).next_back().filter(|(from, _)| from.thread == id.thread)?;
        Some(CallId { ordinal: to.ordinal.wrapping_add(id.ordinal - from.ordinal), ..*to })
    }
}
