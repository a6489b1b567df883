//! Finds the replayed call that belongs to each recorded one.

use std::collections::{BTreeMap, HashMap, VecDeque};

use hiptape_trace::{Call, Scan, Tape};

use crate::player::Event;

/// A call of the replay.
pub(super) enum Replayed<'a> {
    /// It belongs to no recorded call.
    Unpaired(&'a Call),
    /// It is the one that was asked for.
    Partner(&'a Call),
}

/// Each of the player's threads made its calls in the order of the original tape.
pub(super) struct Pairing {
    calls: Scan,
    /// The id that the system gave each of the replay's threads, by number.
    os_threads: Vec<u32>,
    /// Calls that were read ahead, by the thread that made them. The helper's thread has no entry.
    waiting: BTreeMap<u32, VecDeque<Call>>,
    /// The thread that plays each recorded thread now.
    players: BTreeMap<u32, u32>,
    moves: HashMap<u64, u32>,
    retries: HashMap<u64, u64>,
}

impl Pairing {
    pub(super) fn new(replay: &Tape, events: &[Event]) -> Pairing {
        let (mut moves, mut retries) = (HashMap::new(), HashMap::new());
        for event in events {
            match *event {
                Event::Moved { call, os_thread } => _ = moves.insert(call, os_thread),
                Event::Retried { call, times } => _ = retries.insert(call, times),
                _ => {}
            }
        }
        Pairing {
            calls: replay.scan(),
            os_threads: replay.threads().iter().map(|thread| thread.os_id).collect(),
            waiting: moves.values().map(|&thread| (thread, VecDeque::new())).collect(),
            players: BTreeMap::new(),
            moves,
            retries,
        }
    }

    /// Lends the replay of a call that the player was to issue, after any on the way to it that belong
    /// to no recorded one. `None` if the player did not get that far.
    pub(super) fn lend(
        &mut self,
        recorded: &Call,
        visit: &mut impl FnMut(Replayed<'_>),
    ) -> Option<()> {
        if let Some(&player) = self.moves.get(&recorded.index) {
            self.players.insert(recorded.id.thread, player);
        }
        let player = *self.players.get(&recorded.id.thread)?;
        // A poll that was made again may have brought what finished meanwhile.
        let mut brought = Vec::new();
        for _ in 0..self.retries.get(&recorded.index).copied().unwrap_or(0) {
            self.next_of(player, &mut |call| match call {
                Replayed::Partner(poll) => brought.extend_from_slice(&poll.attachments),
                unpaired => visit(unpaired),
            })?;
        }
        self.next_of(player, &mut |call| match call {
            Replayed::Partner(partner) if !brought.is_empty() => {
                let mut partner = partner.clone();
                partner.attachments.splice(..0, brought.drain(..));
                visit(Replayed::Partner(&partner));
            }
            call => visit(call),
        })
    }

    fn next_of(&mut self, player: u32, visit: &mut impl FnMut(Replayed<'_>)) -> Option<()> {
        if let Some(call) = self.waiting.get_mut(&player)?.pop_front() {
            visit(Replayed::Partner(&call));
            return Some(());
        }
        loop {
            let Some(call) = self.calls.next_call()?.decode() else { continue };
            let thread = *self.os_threads.get(call.id.thread as usize)?;
            match self.waiting.get_mut(&thread) {
                _ if thread == player => {
                    visit(Replayed::Partner(call));
                    return Some(());
                }
                Some(waiting) => waiting.push_back(call.clone()),
                None => visit(Replayed::Unpaired(call)),
            }
        }
    }
}
