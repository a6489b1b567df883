//! The text of a whole tape, the same however its threads were interleaved.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use super::NormalCall;
use super::term::Identities;
use crate::Tape;

/// The lines of the calls that `keep` accepts, thread by thread in the order that the process
/// started them. Names are numbered as they appear in this text. So that it holds on other devices,
/// a number that equals an earlier fact of the device is reduced too.
pub fn snapshot(tape: &Tape, keep: impl FnMut(&NormalCall) -> bool) -> String {
    let order: HashMap<_, _> =
        tape.threads().iter().map(|&thread| (thread.number, tape.start_order(thread))).collect();
    let mut threads: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for call in super::calls(tape).following_facts().filter(keep) {
        threads.entry(order[&call.thread]).or_default().push(call);
    }
    let (mut identities, mut renamed) = (Identities::default(), HashMap::new());
    let mut text = String::new();
    for (position, calls) in threads.into_values().enumerate() {
        if position > 0 {
            writeln!(text, "# thread {position}").expect("a string has room");
        }
        for mut call in calls {
            call.objects_mut(&mut |object| {
                let old = &object.identity;
                let new = (renamed.entry(old.serial))
                    .or_insert_with(|| identities.next(old.kind, old.made_by, old.label.clone()));
                object.identity = new.clone();
            });
            writeln!(text, "{call}").expect("a string has room");
        }
    }
    text
}
