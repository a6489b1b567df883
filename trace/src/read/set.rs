//! The tapes of one recording, and the clock that they share.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::frames::FrameFile;
use super::{Cause, Error, Tape};
use crate::Membership;
use crate::wire::frame::{Kind, Preamble};
use crate::wire::records::{self, Heading};

/// The tapes that one `hiptape record` wrote, with those of the other ranks of its job.
#[derive(Clone)]
pub struct TapeSet {
    /// Not empty.
    tapes: Vec<Tape>,
}

/// A tape in a folder, by its header alone.
struct Candidate {
    path: PathBuf,
    size: u64,
    heading: Heading,
}

impl TapeSet {
    /// Opens a tape and the others of its recording that lie in the same folder.
    pub fn open(path: impl AsRef<Path>) -> Result<TapeSet, Error> {
        TapeSet::around(&Tape::open(path)?)
    }

    /// A tape, and the others of its recording that lie in the same folder.
    pub fn around(tape: &Tape) -> Result<TapeSet, Error> {
        let others = tape.companions().into_iter().map(Tape::open);
        let mut tapes = others.chain([Ok(tape.clone())]).collect::<Result<Vec<_>, _>>()?;
        tapes.sort_by_key(|tape| order(&tape.index().heading));
        Ok(TapeSet { tapes })
    }

    /// The set of one tape.
    pub fn single(tape: &Tape) -> TapeSet {
        TapeSet { tapes: vec![tape.clone()] }
    }

    /// The tapes, by rank and then by the time of their first call. There is at least one.
    pub fn tapes(&self) -> &[Tape] {
        &self.tapes
    }

    /// Puts a time of the tape at `position`, such as [`Call::entered`](crate::Call::entered), on
    /// the set's clock: `CLOCK_BOOTTIME` of the first tape's machine, in nanoseconds.
    ///
    /// Times of one machine keep their order exactly. Across machines they are as good as the wall clocks.
    pub fn time(&self, position: usize, nanoseconds: u64) -> u64 {
        let (first, tape) = (&self.tapes[0], &self.tapes[position]);
        let [base, own] = [first, tape].map(|tape| &tape.index().heading.timing);
        let since = |start: u64, base: u64| start.wrapping_sub(base) as i64;
        let is_one_boot = !base.boot_id.is_empty() && base.boot_id == own.boot_id;
        let measured = base.measured_rate.filter(|&rate| rate > 0).map(|rate| 1e9 / rate as f64);
        let per_tick = measured.unwrap_or(first.shared.nanoseconds_per_tick);
        let elapsed = match (base.counter, own.counter) {
            // Each tape has its own estimate of the counter's rate, so only the first one's is used.
            (Some(base), Some(start)) if is_one_boot => {
                let ticks = nanoseconds as f64 / tape.shared.nanoseconds_per_tick;
                ((since(start, base) as f64 + ticks) * per_tick) as i64
            }
            _ if is_one_boot => {
                since(own.boot_time, base.boot_time).saturating_add_unsigned(nanoseconds)
            }
            _ => since(own.started, base.started).saturating_add_unsigned(nanoseconds),
        };
        base.boot_time.saturating_add_signed(elapsed)
    }
}

impl Membership {
    /// That of the tape at `path`, for which only its header is read.
    pub fn of_tape(path: impl AsRef<Path>) -> Result<Membership, Error> {
        let path = path.as_ref();
        Ok(Candidate::read(path).map_err(|cause| Error::new(path, cause))?.heading.membership)
    }
}

impl Tape {
    /// The paths of the other tapes of its recording in its folder, in the order of a [`TapeSet`].
    ///
    /// Where each rank of a job had a `record` of its own, it takes for each other rank the recording
    /// that started nearest to this one. Of a tape and its copies it takes the largest.
    pub fn companions(&self) -> Vec<PathBuf> {
        let own = &self.index().heading;
        if own.membership.recording.is_none() && own.membership.job.is_none() {
            return Vec::new();
        }
        let mut found = self.neighbours();
        found.sort_by_key(|it| it.heading.timing.started.abs_diff(own.timing.started));
        let mut nearest = BTreeMap::new();
        for other in found.iter().map(|it| &it.heading.membership) {
            if own.membership.is_peer_of(other) {
                nearest.entry(other.rank).or_insert_with(|| other.clone());
            }
        }
        let shares_recording = |other: &Membership| {
            other.recording.is_some() && other.recording == own.membership.recording
        };
        // One `record` around the whole job has every rank already.
        let has_ranks = (found.iter().map(|it| &it.heading.membership))
            .any(|it| shares_recording(it) && own.membership.is_peer_of(it));
        found.retain(|Candidate { heading, .. }| {
            let other = &heading.membership;
            let is_peer = own.membership.is_peer_of(other) && nearest[&other.rank] == *other;
            order(heading) != order(own) && (shares_recording(other) || (is_peer && !has_ranks))
        });
        found.sort_by_key(|it| (order(&it.heading), Reverse(it.size)));
        found.dedup_by_key(|it| order(&it.heading));
        found.into_iter().map(|it| it.path).collect()
    }

    /// The tapes in its folder that are named like it.
    fn neighbours(&self) -> Vec<Candidate> {
        let folder = self.path().parent().filter(|it| !it.as_os_str().is_empty());
        let entries = fs::read_dir(folder.unwrap_or(".".as_ref())).into_iter().flatten().flatten();
        let paths = entries.map(|entry| self.path().with_file_name(entry.file_name()));
        let alike = paths.filter(|path| suffix(path) == suffix(self.path()));
        alike.filter_map(|path| Candidate::read(&path).ok()).collect()
    }
}

impl Candidate {
    fn read(path: &Path) -> Result<Candidate, Cause> {
        let file = FrameFile::open(path)?;
        let first = file.frame_at(Preamble::SIZE as u64)?;
        let heading = (first.filter(|frame| frame.header.kind == Kind::HEADER))
            .and_then(|frame| records::decode(&file.body(&frame).ok()?).ok())
            .and_then(|facts| Heading::from_facts(facts).ok())
            .ok_or_else(|| Cause::Damaged("its header is lost".into()))?;
        Ok(Candidate { path: path.into(), size: file.size, heading })
    }
}

/// Sorts tapes, and is equal for a tape and its copies.
fn order(heading: &Heading) -> (Option<u32>, u64, u32) {
    (heading.membership.rank, heading.timing.started, heading.header.pid)
}

/// The extension that a recording's tapes share. One with a digit may be a rank or a process id.
fn suffix(path: &Path) -> Option<&OsStr> {
    path.extension().filter(|it| !it.as_encoded_bytes().iter().any(u8::is_ascii_digit))
}
