//! What the tracker is told about a call, and what it answers.

use hiptape_api::model::{HandleKind, Type};
use hiptape_api::sys;
use hiptape_trace::{AttachmentKind, CallId, Region, Sample};

use super::next_serial;
use crate::frame::Frame;
use crate::plan::Plan;

/// One side of a call.
pub(crate) struct Call<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) id: CallId,
    pub(crate) frame: Frame<'a>,
    pub(crate) caller: &'a mut Caller,
    /// Gets the host memory to attach to it.
    pub(crate) transfers: &'a mut Vec<Transfer>,
}

impl Call<'_> {
    /// The first handle of this kind among its arguments.
    pub(super) fn handle(&mut self, kind: HandleKind) -> Option<u64> {
        self.frame.field(self.plan.handle(kind)?)
    }

    pub(super) fn attach(&mut self, kind: AttachmentKind, region: Region, origin: Option<CallId>) {
        self.transfers.push(Transfer::Memory { kind, region, origin });
    }
}

/// Something to attach to a call.
pub(crate) enum Transfer {
    /// Memory that is still to be read.
    Memory {
        kind: AttachmentKind,
        region: Region,
        origin: Option<CallId>,
    },
    Sample {
        sample: Sample,
        address: u64,
        bytes: Vec<u8>,
        origin: Option<CallId>,
    },
}

impl Transfer {
    /// Whether it is memory that is not the call's own to use, so that another thread may change it
    /// or unmap it.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self, Transfer::Memory { kind, origin, .. }
            if origin.is_some() || *kind == AttachmentKind::HostWrite)
    }
}

/// The state that HIP keeps for a thread.
pub(crate) struct Caller {
    pub(super) device: u32,
    /// Names its own stream.
    pub(super) serial: u64,
    /// Its page faults when device memory was last searched for touches.
    pub(super) page_faults: i64,
}

impl Caller {
    pub(crate) fn new() -> Caller {
        Caller { device: 0, serial: next_serial(), page_faults: 0 }
    }
}

/// What a call's result says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Success,
    /// An error that still ends a capture.
    BrokenCapture,
    Failure,
}

impl Outcome {
    pub(crate) fn of(plan: &Plan, result: &[u8]) -> Outcome {
        let (Type::Enum { .. }, Ok(code)) = (plan.function.result.ty, result.try_into()) else {
            return Outcome::Success;
        };
        match sys::hipError_t(u32::from_le_bytes(code)) {
            sys::hipSuccess => Outcome::Success,
            sys::hipErrorStreamCaptureInvalidated | sys::hipErrorStreamCaptureUnjoined => {
                Outcome::BrokenCapture
            }
            _ => Outcome::Failure,
        }
    }
}
