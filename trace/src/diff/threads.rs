//! Which thread of one tape is which of the other. Their numbers depend on who called HIP first.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use hiptape_api::model::Nature;

use crate::{Call, Tape, Value, normal};

/// Threads are told apart by this many of their first calls.
const SAMPLE: usize = 256;
/// With more possible pairs than this, threads that differ are paired in order.
const MAX_CANDIDATES: usize = 10_000;

/// The start of a thread's work.
struct Profile {
    number: u32,
    /// For each call, a hash of its function and another of its numbers too; sorted.
    features: Vec<u64>,
}

/// Pairs of thread numbers. Threads that start alike are paired in the order that they were started.
pub(super) fn pair(left: &Tape, right: &Tape) -> Vec<[u32; 2]> {
    if let ([a], [b]) = (left.threads(), right.threads()) {
        return vec![[a.number, b.number]];
    }
    let (left, right) = (profiles(left), profiles(right));
    let mut alike: HashMap<_, VecDeque<_>> = HashMap::new();
    for (position, profile) in right.iter().enumerate() {
        alike.entry(&profile.features).or_default().push_back(position);
    }
    let mut partners: Vec<_> =
        left.iter().map(|profile| alike.get_mut(&profile.features)?.pop_front()).collect();
    let mut is_taken = vec![false; right.len()];
    partners.iter().flatten().for_each(|&position| is_taken[position] = true);

    let spare_left: Vec<_> = (0..left.len()).filter(|&a| partners[a].is_none()).collect();
    let spare_right: Vec<_> = (0..right.len()).filter(|&b| !is_taken[b]).collect();
    let mut candidates: Vec<_> = if spare_left.len() * spare_right.len() <= MAX_CANDIDATES {
        spare_left.iter().flat_map(|&a| spare_right.iter().map(move |&b| (a, b))).collect()
    } else {
        spare_left.into_iter().zip(spare_right).collect()
    };
    candidates.sort_by_cached_key(|&(a, b)| Reverse(shared(&left[a].features, &right[b].features)));
    for (a, b) in candidates {
        if partners[a].is_none() && !std::mem::replace(&mut is_taken[b], true) {
            partners[a] = Some(b);
        }
    }
    left.iter().zip(partners).filter_map(|(a, b)| Some([a.number, right[b?].number])).collect()
}

fn profiles(tape: &Tape) -> Vec<Profile> {
    let mut threads: Vec<_> = tape.threads().iter().copied().enumerate().collect();
    threads.sort_by_key(|&(_, thread)| tape.start_order(thread));
    let profile = |(position, thread): (usize, crate::Thread)| {
        let calls =
            tape.thread_calls(position).filter(|it| normal::polled(it, tape.abi()).is_none());
        let mut features: Vec<_> = calls.take(SAMPLE).flat_map(|call| features(&call)).collect();
        features.sort_unstable();
        Profile { number: thread.number, features }
    };
    threads.into_iter().map(profile).collect()
}

fn features(call: &Call) -> [u64; 2] {
    let mut hasher = DefaultHasher::new();
    call.function.hash(&mut hasher);
    let function = hasher.finish();
    for argument in call.args.iter().filter(|argument| argument.nature == Nature::Exact) {
        argument.value.walk(&mut |value| match value {
            Value::Int { bits, .. } | Value::Flags { bits, .. } => bits.hash(&mut hasher),
            Value::Enum { name, .. } => name.hash(&mut hasher),
            Value::Text(text) => text.hash(&mut hasher),
            Value::Arguments(arguments) => {
                // Anything larger may be a pointer, which is different in each run.
                let numbers = arguments.iter().filter(|argument| argument.layout.size < 8);
                numbers.flat_map(|it| &it.value).for_each(|it| it.hash().hash(&mut hasher));
            }
            _ => {}
        });
    }
    [function, hasher.finish()]
}

/// How many items two sorted lists have in common.
fn shared(left: &[u64], right: &[u64]) -> usize {
    let count = |item: u64| {
        right.partition_point(|&other| other <= item) - right.partition_point(|&other| other < item)
    };
    left.chunk_by(PartialEq::eq).map(|run| run.len().min(count(run[0]))).sum()
}
