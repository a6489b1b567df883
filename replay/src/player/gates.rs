//! Holds each host callback's stand-in until the player has done what the callback did.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Marks user data that is the number of a run. No address has these bits.
const TOKEN: u64 = 0xca11 << 48;

struct Gates {
    /// The program's user data for each run that was given a token in its place.
    tokens: BTreeMap<u64, u64>,
    /// The runs of host nodes that are to come, by stand-in and user data.
    nodes: BTreeMap<(usize, u64), VecDeque<u64>>,
    /// The runs whose stand-in has been called and not released.
    waiting: BTreeSet<u64>,
    are_open: bool,
}

static GATES: Mutex<Gates> = Mutex::new(Gates {
    tokens: BTreeMap::new(),
    nodes: BTreeMap::new(),
    waiting: BTreeSet::new(),
    are_open: false,
});
static CHANGED: Condvar = Condvar::new();

fn gates() -> MutexGuard<'static, Gates> {
    GATES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The user data by which a stand-in on a stream knows its run.
pub(super) fn token(run: u64, data: u64) -> u64 {
    gates().tokens.insert(TOKEN | run, data);
    TOKEN | run
}

/// Has the next call of a stand-in with this user data count as a run.
pub(super) fn expect_node(slot: usize, data: u64, run: u64) {
    gates().nodes.entry((slot, data)).or_default().push_back(run);
}

/// Takes in that a stand-in was called. Returns its run, if the tape has one, and the program's user data.
pub(super) fn arrive(slot: usize, data: u64) -> (Option<u64>, u64) {
    let mut gates = gates();
    let (run, data) = match gates.tokens.remove(&data) {
        Some(own) => (Some(data & !TOKEN), own),
        None => (gates.nodes.get_mut(&(slot, data)).and_then(VecDeque::pop_front), data),
    };
    gates.waiting.extend(run);
    CHANGED.notify_all();
    (run, data)
}

/// Returns once a run has been released.
pub(super) fn pass(run: u64) {
    drop(CHANGED.wait_while(gates(), |gates| !gates.are_open && gates.waiting.contains(&run)));
}

/// Whether a run's stand-in is waiting, or comes to within `patience`.
pub(super) fn has_arrived(run: u64, patience: Duration) -> bool {
    let waited =
        CHANGED.wait_timeout_while(gates(), patience, |gates| !gates.waiting.contains(&run));
    waited.unwrap_or_else(PoisonError::into_inner).0.waiting.contains(&run)
}

/// The runs whose stand-ins are waiting.
pub(super) fn waiting() -> Vec<u64> {
    gates().waiting.iter().copied().collect()
}

/// Whether any stand-in is waiting, or is enqueued on a stream.
pub(super) fn are_any_ahead() -> bool {
    let gates = gates();
    !(gates.waiting.is_empty() && gates.tokens.is_empty())
}

pub(super) fn release(run: u64) {
    gates().waiting.remove(&run);
    CHANGED.notify_all();
}

/// Lets every stand-in return from now on.
pub(super) fn open() {
    gates().are_open = true;
    CHANGED.notify_all();
}
