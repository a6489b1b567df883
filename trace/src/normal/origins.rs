//! Moves read-backs to the calls that asked for them.
//!
//! The bytes of an asynchronous copy go on the tape with the first call that waits for it. With
//! several threads, that may be another thread's call in every run.

use std::collections::HashMap;

use crate::{Attachment, AttachmentKind, Call, CallId, Tape};

pub(super) struct LateReadBacks {
    /// By the call that asked for them. The entry stays once they are handed over.
    by_origin: HashMap<CallId, Vec<Attachment>>,
}

impl LateReadBacks {
    pub(super) fn of(tape: &Tape) -> LateReadBacks {
        let (mut found, mut scan) = (HashMap::<_, Vec<_>>::new(), tape.scan());
        while let Some(call) = scan.next_call() {
            let call = call.has_attachments().then(|| call.decode()).flatten();
            for attachment in call.into_iter().flat_map(|call| &call.attachments) {
                origin(attachment)
                    .inspect(|&it| found.entry(it).or_default().push(attachment.clone()));
            }
        }
        // A part of a tape may lack the call that asked. Its read-backs then stay where they are.
        let (mut by_origin, mut scan) = (HashMap::new(), tape.scan());
        while let Some(call) = scan.next_call().filter(|_| !found.is_empty()) {
            by_origin.extend(found.remove_entry(&call.id()));
        }
        LateReadBacks { by_origin }
    }

    pub(super) fn relocate(&mut self, call: &mut Call) {
        call.attachments.retain(|it| origin(it).is_none_or(|it| !self.by_origin.contains_key(&it)));
        if let Some(own) = self.by_origin.get_mut(&call.id) {
            call.attachments.extend(std::mem::take(own));
        }
    }
}

fn origin(attachment: &Attachment) -> Option<CallId> {
    attachment.origin.filter(|_| attachment.kind == AttachmentKind::ReadBack)
}
