//! Turning a stream's work into a graph.

mod dependencies;
mod forbidden;
mod misuse;
mod work;

use crate::prelude::*;

const GLOBAL: hipStreamCaptureMode = hipStreamCaptureModeGlobal;

pub(super) fn cases(area: &mut Area) {
    dependencies::cases(area);
    forbidden::cases(area);
    misuse::cases(area);
    work::cases(area);
}

#[track_caller]
fn status(stream: &Stream) -> hipStreamCaptureStatus {
    out!(|status| hipStreamIsCapturing(stream.0, status))
}

/// Makes the later work of one stream wait for the work that another has so far.
#[track_caller]
fn follow(follower: &Stream, leader: &Stream, event: &Event) {
    event.record(leader.0);
    follower.wait(event);
}
