//! The one function that every export passes through.

use std::ffi::c_void;
use std::{mem, slice};

use hiptape_api::invoke;
use hiptape_api::model::Effect;

use crate::callbacks::{self, Substitutes};
use crate::descriptors;
use crate::exports::Arrival;
use crate::frame::Frame;
use crate::link::Route;
use crate::memory::Memory;
use crate::plan::Plan;
use crate::runtime::Runtime;
use crate::thread::{Errno, Thread};
use crate::track::Outcome;
use crate::{settings, stubs};

/// Records a call around the real function.
///
/// # Safety
/// The export with this index must have just been entered. `frame` holds its parameters, and `result`
/// is zeroed room for its result.
#[inline(never)]
pub(crate) unsafe fn intercept(index: usize, frame: *const u8, result: *mut u8) {
    let arrival = Arrival::latest();
    let (target, route) = Route::of_call(arrival, index);
    // SAFETY: the target is this function, and any frame that is passed has the caller's arguments.
    let real = |frame: *const u8| unsafe { invoke(index, target as *const c_void, frame, result) };
    let thread = Thread::current();
    // Runtimes call their own exports, during a call and from their own threads.
    let Some(route) =
        route.filter(|route| !thread.is_in_call.get() && !route.runtime.contains(arrival.caller))
    else {
        return real(frame);
    };

    let runtime = route.runtime;
    let plan = &runtime.plans[index];
    // SAFETY: the frame has the size that the model gives, and nothing writes to it.
    let frame = unsafe { slice::from_raw_parts(frame, plan.function.params.size) };
    // SAFETY: so has the result, which is borrowed only once the real function has returned.
    let result = || unsafe { slice::from_raw_parts(result, plan.function.result.ty.size()) };

    thread.is_in_call.set(true);
    let unwinding = Unwinding { thread, runtime };
    let mut started = None;
    if plan.is_plain {
        thread.record(runtime, |recorder| recorder.enter_plain(plan, frame));
    } else {
        started = thread.record(runtime, |recorder| recorder.enter(plan, frame)).flatten();
    }
    if plan.passes_functions {
        call_with_substitutes(route, plan, frame, &real, &result);
    } else if plan.concerns_code
        && settings::get().stubs
        && let Some(stubbed) = stubs::frame(plan, frame)
    {
        real(stubbed.as_ptr().cast());
    } else if let Some(field) = plan.descriptor {
        descriptors::note_around(runtime, field, frame, || {
            real(frame.as_ptr());
            Outcome::of(plan, result()) == Outcome::Success
        });
    } else {
        real(frame.as_ptr());
    }
    match started {
        None => thread.record(runtime, |recorder| recorder.leave_plain(frame, result())),
        Some(started) => {
            thread.record(runtime, |recorder| recorder.leave(plan, frame, result(), *started))
        }
    };
    mem::forget(unwinding);
    thread.is_in_call.set(false);
}

/// Makes a call that takes or returns the address of a function, so that calls of that pass this way too.
#[inline(never)]
fn call_with_substitutes<'a>(
    route: &Route,
    plan: &Plan,
    frame: &[u8],
    real: &dyn Fn(*const u8),
    result: &dyn Fn() -> &'a [u8],
) {
    let substitutes = Substitutes::new(route.runtime, plan, frame);
    real(substitutes.frame().unwrap_or(frame.as_ptr()));
    if Outcome::of(plan, result()) == Outcome::Success {
        callbacks::restore_outputs(plan, frame);
        lead_back(route, plan, frame);
    }
}

/// Replaces the address of a real function that a call has returned with that of its export.
fn lead_back(route: &Route, plan: &Plan, frame: &[u8]) {
    for effect in plan.function.effects {
        let Effect::FindsFunction { name, address } = effect else { continue };
        let _errno = Errno::keep();
        let mut frame = Frame { address: frame.as_ptr() as u64, memory: &mut Memory::default() };
        if let Some(((found, name), place)) =
            frame.load(address).zip(frame.text(name)).zip(frame.locate(address, 0))
            && let Some(entry) = route.entry_for(found as usize, &name)
        {
            // SAFETY: the runtime has just written an address here.
            unsafe { (place as *mut usize).write_unaligned(entry) };
        }
    }
}

/// Ends a call that a C++ exception or a cancelled thread leaves.
struct Unwinding {
    thread: &'static Thread,
    runtime: &'static Runtime,
}

impl Drop for Unwinding {
    fn drop(&mut self) {
        self.thread.record(self.runtime, |recorder| recorder.writer.unwound());
        self.thread.is_in_call.set(false);
    }
}
