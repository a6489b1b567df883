//! The simulator's side of `hiptape_protocol::footprint`: counting what the runtime asks for, and
//! seeing whether a call waits.

pub(crate) mod cost;
mod hold;
mod quiescence;
mod resources;
mod threads;

use hiptape_protocol::footprint::{Entry, Functions};

use crate::report;

const _: Entry = hiptape_sim_footprint_v1;

#[unsafe(no_mangle)]
extern "C" fn hiptape_sim_footprint_v1() -> &'static Functions {
    report::report_panics();
    &Functions {
        resources: resources::resources,
        cost: cost::cost,
        settle: hold::settle,
        hold: hold::hold,
        release: hold::release,
        has_pending_work: hold::has_pending_work,
        begin_call: hold::begin_call,
        end_call: hold::end_call,
    }
}
