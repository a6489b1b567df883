//! Reads two tapes side by side, and compares each pair of threads as its calls arrive.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::align::{self, Move, Series};
use super::matcher::Matcher;
use super::{Difference, Options, Report, threads};
use crate::Tape;
use crate::normal::{self, NormalCall, SharedCall};

/// Once this many calls of a thread wait, equal ones share their memory.
const LONG_QUEUE: usize = 1024;
/// How far back an equal call is sought: the length of a loop's body.
const LOOP_BODY: usize = 8;

/// A thread of each tape, or a thread that has no partner.
#[derive(Default)]
struct Lane {
    queues: [VecDeque<SharedCall>; 2],
    /// For each side, whether it has no thread.
    absent: [bool; 2],
    /// After a divergence, how many calls must wait before it is worth looking for its end again.
    retry_at: usize,
}

struct Queue<'a> {
    side: usize,
    calls: &'a VecDeque<SharedCall>,
    is_complete: bool,
    matcher: &'a Matcher,
}

impl Series for Queue<'_> {
    fn len(&self) -> usize {
        self.calls.len()
    }

    fn is_complete(&self) -> bool {
        self.is_complete
    }

    fn key(&self, position: usize) -> u64 {
        self.matcher.key(self.side, &self.calls[position].call)
    }

    fn function(&self, position: usize) -> &str {
        self.calls[position].call.name()
    }
}

struct Walk<'a> {
    options: &'a Options,
    matcher: Matcher,
    report: Report,
    /// For each tape, whether all its calls have been read.
    ended: [bool; 2],
    /// For each tape, how many calls wait.
    waiting: [usize; 2],
    /// By the first tape's number for a function, its last pair of calls that agreed and may come again.
    agreed: Vec<Option<[Arc<NormalCall>; 2]>>,
}

pub(super) fn compare(left: &Tape, right: &Tape, options: &Options) -> Report {
    let (mut lanes, lane_of) = lanes(left, right);
    let mut walk = Walk {
        options,
        matcher: Matcher::new(left, right, options),
        report: Report::new(left, right),
        ended: [false; 2],
        waiting: [0; 2],
        agreed: Vec::new(),
    };
    let is_threaded = left.threads().len().max(right.threads().len()) > 1;
    walk.matcher.has_moved_read_backs = is_threaded;
    let mut tapes = [left, right].map(|tape| match is_threaded {
        true => normal::calls(tape).with_read_backs_at_origins(),
        false => normal::calls(tape),
    });
    while walk.ended != [true; 2] {
        let side =
            usize::from(walk.ended[0] || (!walk.ended[1] && walk.waiting[1] < walk.waiting[0]));
        if let Some(call) = tapes[side].next_shared(true) {
            let lane = &mut lanes[if is_threaded { lane_of[side][&call.call.thread] } else { 0 }];
            enqueue(&mut lane.queues[side], call);
            walk.waiting[side] += 1;
            walk.advance(lane);
        } else {
            walk.ended[side] = true;
            for lane in &mut lanes {
                lane.retry_at = 0;
                walk.advance(lane);
            }
        }
    }
    walk.report
}

/// The lanes, and for each tape the lane of each thread.
fn lanes(left: &Tape, right: &Tape) -> (Vec<Lane>, [BTreeMap<u32, usize>; 2]) {
    let pairs = threads::pair(left, right);
    let mut lanes: Vec<Lane> = pairs.iter().map(|_| Lane::default()).collect();
    let lane_of = [(0, left), (1, right)].map(|(side, tape)| {
        let mut lane_of: BTreeMap<_, _> = pairs.iter().map(|pair| pair[side]).zip(0..).collect();
        for thread in tape.threads() {
            lane_of.entry(thread.number).or_insert_with(|| {
                lanes.push(Lane { absent: [side == 1, side == 0], ..Lane::default() });
                lanes.len() - 1
            });
        }
        lane_of
    });
    (lanes, lane_of)
}

fn enqueue(queue: &mut VecDeque<SharedCall>, mut new: SharedCall) {
    if queue.len() >= LONG_QUEUE
        && let Some(call) = Arc::get_mut(&mut new.call)
    {
        let equal = queue.iter().rev().take(LOOP_BODY).find(|earlier| {
            call.index = earlier.call.index;
            earlier.function == new.function && *call == *earlier.call
        });
        if let Some(earlier) = equal {
            new.call = earlier.call.clone();
        }
    }
    queue.push_back(new);
}

impl Walk<'_> {
    /// Compares as many of a lane's calls as can be aligned by now.
    fn advance(&mut self, lane: &mut Lane) {
        let complete = [0, 1].map(|side| self.ended[side] || lane.absent[side]);
        loop {
            let waiting = lane.queues[0].len() + lane.queues[1].len();
            match lane.queues.each_ref().map(VecDeque::front) {
                _ if waiting < lane.retry_at => return,
                [Some(a), Some(b)] if self.plainly_agree(a, b) => {
                    lane.retry_at = 0;
                    self.report.compared += 1;
                    for side in 0..2 {
                        self.waiting[side] -= 1;
                        lane.queues[side].pop_front();
                    }
                }
                [Some(a), Some(b)] if self.matcher.same_request(&a.call, &b.call) => {
                    self.step(lane, Move::Both);
                }
                [Some(_), Some(_)] => {
                    let queues = [0, 1].map(|side| Queue {
                        side,
                        calls: &lane.queues[side],
                        is_complete: complete[side],
                        matcher: &self.matcher,
                    });
                    let Some(moves) = align::realign(&queues) else {
                        lane.retry_at = 2 * waiting;
                        return;
                    };
                    moves.into_iter().for_each(|step| self.step(lane, step));
                }
                [Some(_), None] if complete[1] => self.step(lane, Move::Only(0)),
                [None, Some(_)] if complete[0] => self.step(lane, Move::Only(1)),
                _ => return,
            }
        }
    }

    /// Whether two calls agree in all things, and teach nothing about which object is which.
    fn plainly_agree(&mut self, left: &SharedCall, right: &SharedCall) -> bool {
        let pair = [&left.call, &right.call];
        if let Some(Some(known)) = self.agreed.get(left.function)
            && known.iter().zip(pair).all(|(known, call)| Arc::ptr_eq(known, call))
        {
            return true;
        }
        let agree = self.matcher.plainly_agree(&left.call, &right.call);
        if agree && pair.iter().all(|call| Arc::strong_count(call) > 1) {
            if self.agreed.len() <= left.function {
                self.agreed.resize(left.function + 1, None);
            }
            self.agreed[left.function] = Some(pair.map(Arc::clone));
        }
        agree
    }

    fn step(&mut self, lane: &mut Lane, step: Move) {
        lane.retry_at = 0;
        let calls = [0, 1].map(|side| {
            let is_taken = step == Move::Both || step == Move::Only(side);
            self.waiting[side] -= usize::from(is_taken);
            if is_taken { lane.queues[side].pop_front() } else { None }
        });
        self.report.compared += 1;
        let mismatch = match &calls {
            [Some(a), Some(b)] => {
                let arguments = self.matcher.arguments(&a.call, &b.call);
                let mismatches = [arguments, self.matcher.outcome(&a.call, &b.call)];
                let (hidden, plain): (Vec<_>, Vec<_>) =
                    mismatches.into_iter().flatten().partition(|it| self.matcher.needs_bytes(it));
                self.report.hidden += u64::from(plain.is_empty() && !hidden.is_empty());
                plain.into_iter().chain(hidden).next()
            }
            _ => None,
        };
        for (side, waiting) in calls.iter().enumerate() {
            if let Some(waiting) = waiting {
                self.matcher.note_births(side, &waiting.call, step == Move::Both);
            }
        }
        if step == Move::Both && mismatch.is_none() {
            return;
        }
        let is_kept =
            self.report.would_keep(calls.iter().flatten().map(|it| it.index), self.options);
        if !is_kept {
            self.report.total += 1;
            return;
        }
        let [left, right] =
            calls.each_ref().map(|waiting| waiting.as_ref().map(SharedCall::to_call));
        let field = mismatch.map(|mismatch| {
            let mut field = self.matcher.describe(&mismatch, true);
            if field.detail.is_none() {
                field.detail = self.matcher.locate(&mismatch);
            }
            field
        });
        self.report.add(Difference { left, right, field, origins: Vec::new() }, self.options);
    }
}
