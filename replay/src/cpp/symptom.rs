//! The lines that make a reproducer show a leak or a wait, with no simulator under it.

use std::collections::HashMap;

use hiptape_api::model::HandleKind;
use hiptape_trace::{Call, Tape, without_revision};

use super::globals::{self, Globals};
use super::syntax;
use crate::finding::Resource;
use crate::footprint::HoldPlan;
use crate::recorded::{Handle, is_literal};
use crate::symptom::Symptom;

/// Surrounds a reduced tape's calls with what shows its symptom.
pub(super) struct Witness {
    pub(super) symptom: Symptom,
    last: u64,
    /// The stream of each call whose work must still be pending at the last call.
    pending: HashMap<u64, u64>,
}

impl Witness {
    pub(super) fn of(tape: &Tape, last: u64) -> Option<Witness> {
        let symptom = Symptom::of(tape)?;
        let is_held = matches!(symptom, Symptom::Wait | Symptom::Query(_) | Symptom::Pool);
        let outstanding = is_held.then(|| HoldPlan::of(tape).tested.remove(&last)).flatten();
        let pending = outstanding.iter().flatten().map(|work| (work.call, work.stream)).collect();
        Some(Witness { symptom, last, pending })
    }

    /// The lines that go before a call's own, and those that go after them.
    pub(super) fn around(&self, call: &Call, globals: &mut Globals) -> [Vec<String>; 2] {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        if let Some(&value) = self.pending.get(&call.index) {
            let stream = match is_literal(value) {
                true => globals::literal(value, "hipStream_t"),
                false => globals.handle(Handle { kind: HandleKind::Stream, value }, "hipStream_t"),
            };
            before.push(format!("Gate::hold({stream});"));
        }
        if call.index == self.last && !self.pending.is_empty() {
            before.push("Gate::open_in_two_seconds();".to_owned());
            if self.symptom == Symptom::Wait {
                let waits = r#"Gate::is_open() ? "yes" : "no""#;
                after.push(format!(
                    r#"announce("it waits for earlier work"), report("it waits", {waits}, "no");"#
                ));
            }
            after.push("Gate::open();".to_owned());
        }
        if let Symptom::Leak { function, resource, totals: [usual, leaking] } = &self.symptom {
            let (gauge, unit) = match resource {
                Resource::DeviceMemory => ("device_bytes_in_use", "bytes of device memory"),
                Resource::PinnedMemory => ("host_bytes_mapped", "bytes of host memory"),
                Resource::Descriptors => ("descriptors_open", "descriptors"),
            };
            if without_revision(&call.function) == without_revision(function) {
                before.push(format!("Leak::taken -= {gauge}();"));
                after.push(format!("Leak::taken += {gauge}();"));
            }
            if call.index == self.last {
                let what = syntax::string(format!("{unit} that {function} leaks").as_bytes());
                after.push(format!("Leak::check({what}, {usual}, {leaking});"));
            }
        }
        [before, after]
    }
}
