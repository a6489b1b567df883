//! Compares a tape with its replay, where it is known which call is which.

use super::matcher::Matcher;
use super::{Difference, Options};
use crate::normal::term::Form;
use crate::normal::{NormalCall, Normaliser};
use crate::{AttachmentKind, Call, Member, Tape};

/// Read-backs up to this size are searched for pointers before they are said to differ.
const MAX_SEARCHED: u64 = 64 << 20;

/// Compares the answers to calls that the caller has paired. Their arguments, uploads and host
/// writes are the caller's doing, and are not compared.
pub struct Lockstep {
    normalisers: [Normaliser; 2],
    matcher: Matcher,
}

impl Lockstep {
    /// Starts on two tapes. All the options but `keep` apply.
    pub fn new(left: &Tape, right: &Tape, options: &Options) -> Lockstep {
        let matcher = Matcher::new(left, right, options);
        Lockstep { normalisers: [left, right].map(Normaliser::new), matcher }
    }

    /// Takes the next pair. A call with no partner is no difference, but still makes its names.
    ///
    /// The names in the [`field`](Difference::field) have no numbers, so that a difference reads the
    /// same in a shorter tape.
    pub fn step(&mut self, left: Option<&Call>, right: Option<&Call>) -> Option<Difference> {
        let search_limit = match left.zip(right) {
            Some((a, b)) if !read_backs(a).eq(read_backs(b)) => MAX_SEARCHED,
            _ => Normaliser::SEARCH_LIMIT,
        };
        self.normalisers.iter_mut().for_each(|normaliser| normaliser.search_limit = search_limit);
        let [left_names, right_names] = &mut self.normalisers;
        let normal =
            (left.map(|it| left_names.normalise(it)), right.map(|it| right_names.normalise(it)));
        let ((Some(mut a), Some(mut b)), Some(left), Some(right)) = (normal, left, right) else {
            return None;
        };
        drop_unwritten([left, right], [&mut a, &mut b]);
        for call in [&mut a, &mut b] {
            call.data.retain(|transfer| transfer.kind == AttachmentKind::ReadBack);
        }
        // Pairs the handles that the program supplies, such as host stubs.
        self.matcher.arguments(&a, &b);
        let mismatch = self.matcher.outcome(&a, &b)?;
        let mut field = self.matcher.describe(&mismatch, false);
        field.detail = field.detail.or_else(|| self.matcher.locate(&mismatch));
        Some(Difference { left: Some(a), right: Some(b), field: Some(field), origins: Vec::new() })
    }
}

/// Drops the outputs that neither runtime changed, and that differ only because the programs had
/// different things there. Objects stay: they are compared by what made them.
fn drop_unwritten(calls: [&Call; 2], mut normal: [&mut NormalCall; 2]) {
    for output in calls[0].outputs.iter().filter(|output| output.unchanged) {
        let is_leftover = |other: &Member| {
            other.unchanged && other.name == output.name && other.value != output.value
        };
        if calls[1].outputs.iter().any(is_leftover)
            && !normal.iter().all(|call| has_object(call, &output.name))
        {
            for call in &mut normal {
                call.outputs.retain(|(name, _)| *name != output.name);
            }
        }
    }
}

fn read_backs(call: &Call) -> impl Iterator<Item = u128> {
    let attachments = call.attachments.iter().filter(|it| it.kind == AttachmentKind::ReadBack);
    attachments.map(|attachment| attachment.payload.hash())
}

fn has_object(call: &NormalCall, output: &str) -> bool {
    call.outputs.iter().any(|(name, term)| **name == *output && matches!(term.0, Form::Object(_)))
}
