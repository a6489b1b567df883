//! The other processes of a recording, which a replay needs beside it if they share handles.

use std::path::{self, Path};
use std::thread;

use anyhow::{Context, Result};
use hiptape_record::Recorded;
use hiptape_trace::{Tape, TapeSet};
use tempfile::TempDir;

use super::{Progress, Replayer, Target};
use crate::assumption::Assumptions;
use crate::footprint::Probing;
use crate::player::{Board, Journal, Seat};
use crate::recorded::Survey;

/// The tapes of one recording that export or import handles. The one that is compared comes first.
#[derive(Default)]
pub(super) struct Peers(Vec<Peer>);

struct Peer {
    tape: Tape,
    survey: Survey,
    clock: (u64, f64),
}

impl Peers {
    /// None but for a tape that shares handles, and has companions in its folder that do.
    pub(super) fn of(own: &Tape, survey: &Survey) -> Result<Peers> {
        /// The nanoseconds over which two clocks are compared.
        const SPAN: u64 = 1_000_000_000_000;

        if !survey.shares_handles {
            return Ok(Peers::default());
        }
        let set = TapeSet::around(own)?;
        let peer = |(position, tape): (usize, &Tape)| {
            let [start, later] = [0, SPAN].map(|time| set.time(position, time));
            let survey = if tape.path() == own.path() { survey.clone() } else { Survey::of(tape) };
            Peer {
                tape: tape.clone(),
                survey,
                clock: (start, (later - start) as f64 / SPAN as f64),
            }
        };
        let peers = set.tapes().iter().enumerate().map(peer);
        let mut peers = Vec::from_iter(peers.filter(|peer| peer.survey.shares_handles));
        peers.sort_by_key(|peer| peer.tape.path() != own.path());
        Ok(Peers(if peers.len() > 1 { peers } else { Vec::new() }))
    }
}

impl Replayer {
    /// Whether other processes are replayed beside the tape's own.
    pub(crate) fn has_peers(&self) -> bool {
        !self.peers.0.is_empty()
    }

    /// Plays the tape, with a player beside it for each process that it shares handles with. Only
    /// their gaps count: their own calls are compared when their own tapes are replayed.
    pub(super) fn play_with_peers(
        &self,
        target: &Target,
        folder: &Path,
        journal: &Journal,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Recorded> {
        let peers = &self.peers.0;
        if peers.is_empty() {
            return self.play(target, folder, journal, None, progress);
        }
        let board = &Board::open(folder, peers.len())?;
        let seat = |index: usize| {
            let (players, clock) = (peers.len(), peers[index].clock);
            Some(Seat { folder: folder.to_owned(), index, players, clock })
        };
        let play_peer = |index: usize| {
            let Peer { tape, survey, .. } = &peers[index];
            let mut peer = Replayer { tape: tape.clone(), survey: survey.clone(), ..self.clone() };
            (peer.options.keep_going, peer.options.stop_at) = (true, None);
            (peer.probing, peer.options.assumptions) = (Probing::Nothing, Assumptions::new());
            let own_folder = TempDir::new_in(folder)?;
            let own_folder = &path::absolute(own_folder.path())?;
            let played =
                peer.play(target, own_folder, &Journal::open(own_folder)?, seat(index), &|_| {});
            played.with_context(|| format!("cannot replay {}", tape.path().display()))
        };
        let ended = |index: usize, played: Result<Recorded>| {
            board.end(index);
            played
        };
        thread::scope(|scope| {
            let start = |index| scope.spawn(move || ended(index, play_peer(index)));
            let others = Vec::from_iter((1..peers.len()).map(start));
            let mut own = ended(0, self.play(target, folder, journal, seat(0), progress))?;
            for other in others {
                own.outcome
                    .gaps
                    .extend(other.join().expect("a replay does not panic")?.outcome.gaps);
            }
            Ok(own)
        })
    }
}
