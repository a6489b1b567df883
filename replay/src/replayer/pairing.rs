//! Finds the replayed call that belongs to each recorded one.

use std::collections::{HashMap, HashSet, VecDeque};

use hiptape_trace::{Call, Calls, Tape};

use crate::player::Event;

/// Each of the player's threads made its calls in the order of the original tape.
pub(super) struct Pairing {
    calls: Calls,
    /// The id that the system gave each of the replay's threads, by number.
    os_threads: Vec<u32>,
    /// Calls that were read ahead, by the thread that made them. The helper's thread has no entry.
    waiting: HashMap<u32, VecDeque<Call>>,
    /// The thread that plays each recorded thread now.
    players: HashMap<u32, u32>,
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
        let players: HashSet<_> = moves.values().copied().collect();
        Pairing {
            calls: replay.calls(),
            os_threads: replay.threads().iter().map(|thread| thread.os_id).collect(),
            waiting: players.into_iter().map(|thread| (thread, VecDeque::new())).collect(),
            players: HashMap::new(),
            moves,
            retries,
        }
    }

    /// The replay of a call that the player was to issue, unless it did not get that far.
    /// `unpaired` is shown the calls on the way that belong to no recorded one.
    pub(super) fn partner(
        &mut self,
        recorded: &Call,
        mut unpaired: impl FnMut(&Call),
    ) -> Option<Call> {
        if let Some(&player) = self.moves.get(&recorded.index) {
            self.players.insert(recorded.id.thread, player);
        }
        let player = *self.players.get(&recorded.id.thread)?;
        // A poll that was made again may have brought what finished meanwhile.
        let mut brought = Vec::new();
        for _ in 0..self.retries.get(&recorded.index).copied().unwrap_or(0) {
            brought.append(&mut self.next_of(player, &mut unpaired)?.attachments);
        }
        let mut partner = self.next_of(player, &mut unpaired)?;
        partner.attachments.splice(..0, brought);
        Some(partner)
    }

    fn next_of(&mut self, player: u32, unpaired: &mut impl FnMut(&Call)) -> Option<Call> {
        if let Some(call) = self.waiting.get_mut(&player)?.pop_front() {
            return Some(call);
        }
        loop {
            let call = self.calls.next()?;
            let thread = *self.os_threads.get(call.id.thread as usize)?;
            match self.waiting.get_mut(&thread) {
                _ if thread == player => return Some(call),
                Some(waiting) => waiting.push_back(call),
                None => unpaired(&call),
            }
        }
    }
}
