//! Brings two series of calls back in step after they have diverged.
//!
//! First an anchor is sought: the nearest place from which both go on alike. That takes time in
//! proportion to its distance, however repetitive the calls are. Only the gap before it gets a
//! minimal diff, in blocks, so the whole stays linear.

use std::collections::HashMap;

use similar::{Algorithm, DiffOp};

/// The calls in a row that must agree at an anchor.
const ANCHOR: usize = 4;
/// How far two readings of a divergence are followed, to see which holds longer.
const TRIAL: usize = 256;
/// The longest insertion or removal that is recognised as one.
const MAX_GAP: usize = 1 << 17;
/// The most calls of each side in one minimal diff.
const BLOCK: usize = 256;

/// One step through both series.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Move {
    Both,
    /// A call that only this side has.
    Only(usize),
}

/// The calls of one side that have been read and not yet aligned.
pub(super) trait Series {
    fn len(&self) -> usize;
    /// Whether no more will come.
    fn is_complete(&self) -> bool;
    /// A hash of a call's function and arguments.
    fn key(&self, position: usize) -> u64;
    fn function(&self, position: usize) -> &str;
}

/// A series with its keys, which are worked out as they are needed.
struct Keyed<'a, S> {
    series: &'a S,
    keys: Vec<u64>,
}

impl<S: Series> Keyed<'_, S> {
    /// The key at a position, with 0 past the end; `None` if the call has not been read yet.
    fn key(&mut self, position: usize) -> Option<u64> {
        if position >= self.series.len() {
            return self.series.is_complete().then_some(0);
        }
        let known = self.keys.len();
        self.keys.extend((known..=position).map(|position| self.series.key(position)));
        Some(self.keys[position])
    }

    fn run(&mut self, start: usize) -> Option<[u64; ANCHOR]> {
        let mut run = [0; ANCHOR];
        for (key, position) in run.iter_mut().zip(start..) {
            *key = self.key(position)?;
        }
        Some(run)
    }
}

/// The moves past a divergence at the start of two series, neither empty; `None` if that takes more calls.
pub(super) fn realign<S: Series>(series: &[S; 2]) -> Option<Vec<Move>> {
    let mut sides = series.each_ref().map(|series| Keyed { series, keys: Vec::new() });
    let same_function = series[0].function(0) == series[1].function(0);
    let gap = match find_anchor(&mut sides)? {
        [0, 0] => [1, 1],
        gap @ ([0, _] | [_, 0]) if same_function && !outlasts(&mut sides, gap, [1, 1])? => [1, 1],
        gap => gap,
    };
    Some(align_gap(&mut sides, gap))
}

/// How many calls of each side lie before the nearest anchor. The ends of both are an anchor.
fn find_anchor<S: Series>(sides: &mut [Keyed<S>; 2]) -> Option<[usize; 2]> {
    let mut seen = [HashMap::new(), HashMap::new()];
    for distance in 0..MAX_GAP {
        let runs = [sides[0].run(distance)?, sides[1].run(distance)?];
        for side in 0..2 {
            seen[side].entry(runs[side]).or_insert(distance);
        }
        let anchors = [
            seen[1].get(&runs[0]).map(|&right| [distance, right]),
            seen[0].get(&runs[1]).map(|&left| [left, distance]),
        ];
        let anchors = anchors.into_iter().flatten();
        if let Some(nearest) = anchors.min_by_key(|[left, right]| left + right) {
            return Some(nearest);
        }
    }
    Some(sides.each_ref().map(|side| side.series.len().min(MAX_GAP)))
}

/// Whether the sides agree for longer after `gap` than after `rival`. In a loop, a changed call
/// looks like an inserted one until the loop ends.
fn outlasts<S: Series>(
    [left, right]: &mut [Keyed<S>; 2],
    gap: [usize; 2],
    rival: [usize; 2],
) -> Option<bool> {
    for step in 0..TRIAL {
        let mut agree = |[a, b]: [usize; 2]| Some(left.key(a + step)? == right.key(b + step)?);
        match (agree(gap)?, agree(rival)?) {
            (true, true) => {}
            (holds, _) => return Some(holds),
        }
    }
    Some(false)
}

/// Pairs the calls of a gap: those with equal keys first, and between them those of one function.
fn align_gap<S: Series>(sides: &mut [Keyed<S>; 2], gap: [usize; 2]) -> Vec<Move> {
    for (side, size) in sides.iter_mut().zip(gap) {
        side.key(size.saturating_sub(1));
    }
    let (mut moves, mut done) = (Vec::new(), [0, 0]);
    while done != gap {
        let ends = [0, 1].map(|side| gap[side].min(done[side] + BLOCK));
        let [left, right] = [0, 1].map(|side| &sides[side].keys[done[side]..ends[side]]);
        let mut block = Vec::new();
        let mut at = done;
        for (sizes, is_equal) in stretches(left, right) {
            let names = [0, 1].map(|side| {
                let positions = at[side]..at[side] + sizes[side];
                positions.map(|position| sides[side].series.function(position)).collect::<Vec<_>>()
            });
            let parts =
                if is_equal { vec![(sizes, true)] } else { stretches(&names[0], &names[1]) };
            block.extend(parts.into_iter().flat_map(moves_of));
            at = [at[0] + sizes[0], at[1] + sizes[1]];
        }
        // The end of a block is aligned without what follows, so it is left to the next.
        let kept = if ends == gap { block.len() } else { block.len().min(BLOCK / 2) };
        for &step in &block[..kept] {
            match step {
                Move::Both => done = [done[0] + 1, done[1] + 1],
                Move::Only(side) => done[side] += 1,
            }
            moves.push(step);
        }
    }
    moves
}

/// A minimal diff, as the length of each stretch on both sides and whether it is equal.
fn stretches<T: Ord + std::hash::Hash>(left: &[T], right: &[T]) -> Vec<([usize; 2], bool)> {
    let operations = similar::capture_diff_slices(Algorithm::Myers, left, right);
    let stretch = |operation: DiffOp| {
        let sizes = [operation.old_range().len(), operation.new_range().len()];
        (sizes, matches!(operation, DiffOp::Equal { .. }))
    };
    operations.into_iter().map(stretch).collect()
}

fn moves_of(([left, right], is_equal): ([usize; 2], bool)) -> impl Iterator<Item = Move> {
    let (first, rest) = if is_equal { (Move::Both, 0) } else { (Move::Only(0), right) };
    std::iter::repeat_n(first, left).chain(std::iter::repeat_n(Move::Only(1), rest))
}
