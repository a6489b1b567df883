//! Copies with which a program watches device memory until a kernel has changed it.
//!
//! What such a copy brings depends on timing, but for the last, which found what the program waited for.

use std::ops::Range;

use hiptape_api::model::{Effect, Function};
use hiptape_trace::{AttachmentKind, Call, CallId, Fields};
use serde::{Deserialize, Serialize};

use super::has_effect;

/// The runs of equal copies whose data changed, with no other work between them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Polls {
    /// In order, each from the thread and ordinal of its first copy to those of its last.
    runs: Vec<Range<(u32, u64)>>,
    #[serde(skip)]
    current: Option<Run>,
}

#[derive(Clone, Debug)]
struct Run {
    args: Fields,
    copies: Range<CallId>,
    first_data: Option<u128>,
    has_changed: bool,
}

impl Polls {
    /// Takes in the tape's next call.
    pub(super) fn follow(&mut self, call: &Call, function: &Function) {
        let is_copy = has_effect!(function, Effect::Reads(_))
            && call.attachments.iter().all(|it| it.kind != AttachmentKind::Upload);
        match &mut self.current {
            Some(run)
                if is_copy && run.copies.end.thread == call.id.thread && run.args == call.args =>
            {
                run.copies.end = call.id
            }
            _ if has_effect!(
                function,
                Effect::Writes(_)
                    | Effect::Launches
                    | Effect::LaunchesGraph(_)
                    | Effect::Awaits { .. }
            ) =>
            {
                self.finish();
                let (copies, args) = (call.id..call.id, || call.args.clone());
                self.current = is_copy.then(|| Run {
                    args: args(),
                    copies,
                    first_data: None,
                    has_changed: false,
                });
            }
            _ => {}
        }
        let Some(run) = &mut self.current else { return };
        for data in call.attachments.iter().filter(|it| it.kind == AttachmentKind::ReadBack) {
            if (run.copies.start..=run.copies.end).contains(&data.origin.unwrap_or(call.id)) {
                let hash = data.payload.hash();
                run.has_changed |= *run.first_data.get_or_insert(hash) != hash;
            }
        }
    }

    /// Ends the current run, as the end of the tape does.
    pub(super) fn finish(&mut self) {
        if let Some(Run { copies, has_changed: true, .. }) = self.current.take() {
            let place = self.runs.partition_point(|it| it.start < key(copies.start));
            self.runs.insert(place, key(copies.start)..key(copies.end));
        }
    }

    /// Whether a copy is a poll that another follows.
    pub(crate) fn is_early(&self, id: CallId) -> bool {
        let place = self.runs.partition_point(|it| it.end <= key(id));
        self.runs.get(place).is_some_and(|it| it.start <= key(id))
    }

    pub(crate) fn is_last(&self, id: CallId) -> bool {
        self.runs.binary_search_by_key(&key(id), |it| it.end).is_ok()
    }
}

fn key(id: CallId) -> (u32, u64) {
    (id.thread, id.ordinal)
}
