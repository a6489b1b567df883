//! Whether a call waits for earlier work, and what it asks of the driver. Both are seen with the
//! queues held, so neither depends on how fast anything runs.

use hiptape_protocol::footprint::Wait;

use super::calls::{Bench, Prepare};
use super::{listing, simulator};
use crate::check::unsupported;
use crate::prelude::*;

/// A bench on which the call has been made once, so that what a runtime does only once is done.
fn warmed_up(prepare: Prepare) -> &'static Bench {
    let bench = Bench::create();
    for stream in [NULL_STREAM, bench.stream, bench.unrelated] {
        bench.work(stream);
    }
    come_to_rest();
    let call = prepare(bench);
    come_to_rest();
    call();
    come_to_rest();
    bench
}

fn come_to_rest() {
    ok!(hipDeviceSynchronize());
    settle();
}

/// Notes what a call does while a kernel is pending on its stream, and on an unrelated one.
pub(super) fn waits(prepare: Prepare) {
    let bench = warmed_up(prepare);
    for (place, stream) in [("its", bench.stream), ("an unrelated", bench.unrelated)] {
        let call = prepare(bench);
        come_to_rest();
        let hold = simulator().hold();
        hold.watch(|| bench.work(stream));
        let (result, watched) = hold.watch(call);
        drop(hold);
        let what = match watched.wait {
            _ if !watched.work_was_pending => unsupported("the kernel could not be held"),
            Wait::Unknown => unsupported("the process stayed busy, and was never seen to wait"),
            Wait::Nothing => "returns at once",
            Wait::OwnWork => "waits for its own work",
            Wait::EarlierWork => "waits for the kernel",
        };
        note!("with a kernel pending on {place} stream: {what}, {result:?}");
        come_to_rest();
    }
}

/// Notes the packets and ioctls of a call on an idle device, and of the same call straight after it.
pub(super) fn cost(prepare: Prepare) {
    let bench = warmed_up(prepare);
    let calls = [("on an idle device", prepare(bench)), ("made again", prepare(bench))];
    come_to_rest();
    let hold = simulator().hold();
    for (when, call) in calls {
        let before = simulator().cost();
        let (result, _) = hold.watch(call);
        settle();
        if result != hipSuccess {
            skip(&format!("the call gives {result:?}"));
        }
        note!("{when}: {}", listing((simulator().cost() - before).named()));
    }
}
