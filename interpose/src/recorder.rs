//! Writes one thread's calls to one tape, with the memory that belongs to them.

use std::sync::{Arc, MutexGuard};

use hiptape_api::model::{HandleKind, Type};
use hiptape_trace::write::{ImageSlot, Program, ThreadWriter};
use hiptape_trace::{ArgumentLayout, AttachmentKind, CallId};

use crate::code;
use crate::frame::Frame;
use crate::memory::{Memory, Stack};
use crate::plan::Plan;
use crate::registrations::{Registration, Registrations};
use crate::runtime::Runtime;
use crate::session::Session;
use crate::track::{Call, Caller, Entered, Outcome, Tracker, Transfer};

pub(crate) struct Recorder {
    pub(crate) runtime: &'static Runtime,
    pub(crate) session: &'static Session,
    pub(crate) writer: ThreadWriter,
    stack: Stack,
    caller: Caller,
    /// The bytes of the arguments that go to the device with the next launch.
    handed_over: Vec<u8>,
    transfers: Vec<Transfer>,
}

/// What the entry of a call leaves for its return.
pub(crate) struct Started {
    id: CallId,
    entered: Entered,
    code_file: Option<Vec<u8>>,
}

impl Recorder {
    pub(crate) fn new(runtime: &'static Runtime, session: &'static Session) -> Recorder {
        Recorder {
            runtime,
            session,
            writer: session.writer.thread(),
            stack: Stack::of_this_thread(),
            caller: Caller::new(),
            handed_over: Vec::new(),
            transfers: Vec::new(),
        }
    }

    /// Starts a forked child's tape with the registrations of its parent, without which its kernels
    /// could not be replayed.
    pub(crate) fn inherit(&mut self, registrations: Registrations) {
        for Registration { index, frame, result } in registrations.into_calls() {
            let plan = &self.runtime.plans[index];
            if let Some(started) = self.enter(plan, &frame) {
                self.leave(plan, &frame, &result, *started);
            }
        }
    }

    #[inline(always)]
    fn view(&self, frame: &[u8]) -> View<'static> {
        self.view_from(frame.as_ptr() as u64)
    }

    #[inline(always)]
    fn view_from(&self, frame: u64) -> View<'static> {
        View { session: self.session, memory: self.stack.reader(frame), copy: None, shared: false }
    }

    #[inline(always)]
    pub(crate) fn enter_plain(&mut self, plan: &Plan, frame: &[u8]) {
        self.writer.enter(plan.function, frame, &mut self.view(frame));
    }

    #[inline(always)]
    pub(crate) fn leave_plain(&mut self, frame: &[u8], result: &[u8]) {
        self.writer.leave(frame, result, &mut self.view(frame));
    }

    /// Returns `None` if the call's return is plain after all.
    #[inline(never)]
    pub(crate) fn enter(&mut self, plan: &Plan, bytes: &[u8]) -> Option<Box<Started>> {
        let turn = self.take_turn(plan);
        let mut view = self.view(bytes);
        if plan.hands_over_pointers {
            if !plan.has_kernel_arguments {
                self.handed_over.extend(bytes);
            }
            view.copy = Some(&mut self.handed_over);
        }
        let id = self.writer.enter(plan.function, bytes, &mut view);
        let mut memory = view.memory;
        let mut frame = Frame { address: bytes.as_ptr() as u64, memory: &mut memory };
        if plan.only_enqueues && self.session.can_ignore(&self.handed_over) {
            self.handed_over.clear();
            return None;
        }

        let mut started = Box::new(Started { id, entered: Entered::default(), code_file: None });
        if plan.concerns_code {
            self.session.kernels_to_change().before(plan, &mut frame);
            started.code_file = code::file_of(plan, &mut frame).map(code::trimmed);
            if let Some(code) = &started.code_file {
                self.writer.attach_bytes(AttachmentKind::Code, 0, code);
            }
        }
        if plan.is_tracked {
            started.entered = self.track(plan, id, frame, turn, |tracker, call, handed_over| {
                tracker.before(call, handed_over)
            });
        }
        Some(started)
    }

    #[inline(never)]
    pub(crate) fn leave(&mut self, plan: &Plan, bytes: &[u8], result: &[u8], started: Started) {
        let turn = self.take_turn(plan);
        self.writer.returned();
        let mut view = self.view(bytes);
        let mut frame = Frame { address: bytes.as_ptr() as u64, memory: &mut view.memory };
        let outcome = Outcome::of(plan, result);
        if plan.concerns_code
            && outcome != Outcome::Success
            && let Some(image) = code::refused(plan, &mut frame)
        {
            self.writer.attach_bytes(AttachmentKind::Code, 0, &image);
        }
        if plan.concerns_code && outcome == Outcome::Success {
            let handle = result.try_into().map_or(0, u64::from_le_bytes);
            self.session.kernels_to_change().update(
                plan,
                &mut frame,
                handle,
                started.code_file.as_deref(),
            );
            let param = plan.handle(HandleKind::FatBinary).and_then(|param| frame.field(param));
            let registered =
                matches!(plan.function.result.ty, Type::Handle(HandleKind::FatBinary, _))
                    .then_some(handle);
            match param.or(registered) {
                Some(fat_binary) if plan.destroys.is_some() => {
                    self.runtime.registrations().remove(fat_binary)
                }
                Some(fat_binary) => self.runtime.registrations().add(
                    fat_binary,
                    Registration {
                        index: plan.function.index,
                        frame: bytes.into(),
                        result: result.into(),
                    },
                ),
                None => {}
            }
        }
        if plan.is_tracked {
            self.track(plan, started.id, frame, turn, |tracker, call, _| {
                tracker.after(call, started.entered, outcome)
            });
        }
        self.writer.leave(bytes, result, &mut view);
    }

    #[inline(always)]
    fn take_turn(&self, plan: &Plan) -> Option<MutexGuard<'static, ()>> {
        let session: &'static Session = self.session;
        if plan.is_tracked { session.take_turn() } else { None }
    }

    /// Shows the tracker one side of a call, and attaches what it asks for.
    ///
    /// Memory that is not the call's own is read under the tracker's lock: another thread that is told
    /// that its work has been waited for will go on to overwrite it.
    fn track<T>(
        &mut self,
        plan: &Plan,
        id: CallId,
        frame: Frame,
        turn: Option<MutexGuard<'static, ()>>,
        work: impl FnOnce(&mut Tracker, &mut Call, &mut Vec<u8>) -> T,
    ) -> T {
        let (session, address) = (self.session, frame.address);
        let result = session.track(|tracker| {
            drop(turn);
            let Frame { address, memory } = frame;
            let frame = Frame { address, memory };
            let mut call =
                Call { plan, id, frame, caller: &mut self.caller, transfers: &mut self.transfers };
            let result = work(tracker, &mut call, &mut self.handed_over);
            if self.transfers.iter().any(Transfer::is_shared) {
                self.attach_transfers(address);
            }
            result
        });
        self.attach_transfers(address);
        result
    }

    /// Memory that cannot be read is left out: it is the device's, or the program has given it back.
    fn attach_transfers(&mut self, frame: u64) {
        let mut view = self.view_from(frame);
        for transfer in self.transfers.drain(..) {
            view.shared = transfer.is_shared();
            match transfer {
                Transfer::Memory { kind, region, origin } => {
                    self.writer.attach(kind, region, origin, &mut view);
                }
                Transfer::Sample { sample, address, bytes, origin } => {
                    self.writer.attach_sample(sample, address, &bytes, origin);
                }
            }
        }
    }
}

/// The program, as the writer sees it during one side of a call.
struct View<'a> {
    session: &'a Session,
    memory: Memory,
    /// Gets all that is read.
    copy: Option<&'a mut Vec<u8>>,
    /// Whether the memory is not this call's to use, so that another thread may unmap it.
    shared: bool,
}

impl Program for View<'_> {
    #[inline(always)]
    fn read(&mut self, address: u64, into: &mut [u8]) -> bool {
        let readable = if self.shared {
            self.memory.read_shared(address, into)
        } else {
            self.memory.read(address, into)
        };
        if readable && let Some(copy) = &mut self.copy {
            copy.extend_from_slice(into);
        }
        readable
    }

    fn image_size(&mut self, address: u64) -> Option<u64> {
        code::image_size(address, &mut self.memory).map(|size| size as u64)
    }

    fn kernel_layout(&mut self, kernel: u64) -> Option<Arc<[ArgumentLayout]>> {
        self.session.kernels().layout(kernel)
    }

    fn will_use(&mut self, handle: u64) {
        self.session.kernels().will_use(handle, &mut self.memory);
    }

    fn fat_binary(&mut self, wrapper: u64) -> Option<ImageSlot> {
        self.session.kernels().fat_binary(wrapper, &mut self.memory)
    }

    fn trimmed_image(&mut self, address: u64) -> Option<Vec<u8>> {
        code::trimmed_at(address, &mut self.memory)
    }

    #[inline(always)]
    fn kernels_version(&self) -> u64 {
        self.session.kernels_version()
    }
}
