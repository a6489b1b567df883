//! Host callbacks. The runtime may run one inside a HIP call, and the calls that it makes are the
//! program's all the same. So the runtime is given a stand-in for each function, which says so, and
//! which has the memory that is in use sampled before and after the function.

use std::arch::naked_asm;
use std::mem::transmute;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use hiptape_api::model::{Callback, Direction, Field, HandleKind, Record, Type};
use hiptape_trace::HostCallback;

use crate::frame::Frame;
use crate::memory::Memory;
use crate::notice;
use crate::plan::Plan;
use crate::runtime::Runtime;
use crate::thread::Thread;

const STAND_INS: usize = 8192;
const STAND_IN_BYTES: usize = 10;

/// What each stand-in stands for: an open hash table of leaked boxes.
static TARGETS: [AtomicPtr<Target>; STAND_INS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; STAND_INS];

/// How many of them are taken.
static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// Where a callback was put. Each site has stand-ins of its own, so that the runs of one function on
/// several streams can be told apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Site {
    /// A stream, by its handle; a default stream, by the thread that named it.
    Stream(u64),
    Graph,
    Elsewhere,
}

impl Site {
    fn of(plan: &Plan, frame: &mut Frame) -> Site {
        match plan.handle(HandleKind::Stream).and_then(|param| frame.field(param)) {
            // The rest of the table is kept for other functions.
            _ if !plan.has_callbacks || TAKEN.load(Ordering::Relaxed) > STAND_INS / 2 => {
                Site::Elsewhere
            }
            Some(0..=2) => Site::Stream(ptr::from_ref(Thread::current()) as u64),
            Some(stream) => Site::Stream(stream),
            None => Site::Graph,
        }
    }
}

/// What the runs of a callback that cannot be told apart have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Enqueued {
    pub(crate) function: u64,
    pub(crate) data: u64,
    pub(crate) site: Site,
}

impl Enqueued {
    /// The callback that a call puts on a stream, if it does.
    pub(crate) fn by(plan: &Plan, frame: &mut Frame) -> Option<Enqueued> {
        let params = plan.has_callbacks.then_some(plan.function.params.fields)?;
        let function = params.iter().find(|param| matches!(param.ty, Type::Callback(_)))?;
        let data = params.iter().find(|param| matches!(param.ty, Type::Token))?;
        let (function, data) = (frame.field(function)?, frame.field(data)?);
        Some(Enqueued { function, data, site: Site::of(plan, frame) })
    }
}

#[derive(Clone, Copy)]
struct Target {
    function: usize,
    kind: Callback,
    site: Site,
    runtime: &'static Runtime,
}

/// Callbacks take at most three arguments, so each stand-in passes its number as the fourth.
///
/// # Safety
/// A stand-in is called as the callback that it stands for would be.
#[unsafe(naked)]
unsafe extern "C" fn stand_ins() {
    naked_asm!(
        "2:",
        ".rept {count}",
        // mov ecx, NUMBER; jmp 3f
        ".byte 0xb9",
        ".long (. - 2b) / {bytes}",
        ".byte 0xe9",
        ".long 3f - . - 4",
        ".endr",
        "3: jmp {run}",
        count = const STAND_INS,
        bytes = const STAND_IN_BYTES,
        run = sym run,
    )
}

/// # Safety
/// Only the stand-in with this `number` may jump here, with the registers that the runtime set.
unsafe extern "C-unwind" fn run(first: usize, second: usize, third: usize, number: usize) {
    let Target { function, kind, site, runtime } =
        target(number).expect("a stand-in is handed out with its target");
    let data = if kind == Callback::Host { first } else { third };
    let thread = Thread::current();
    let was_in_call = thread.is_in_call.replace(false);
    let callback = HostCallback { function: function as u64, data: data as u64 };
    let enqueued = Enqueued { function: callback.function, data: callback.data, site };
    let running = thread.record(runtime, |recorder| {
        recorder.writer.begin_callback(callback);
        recorder.session.track(|tracker| tracker.begin_callback(enqueued))
    });
    // SAFETY: this is the call that the runtime would have made, with its registers unchanged.
    unsafe {
        transmute::<usize, unsafe extern "C-unwind" fn(usize, usize, usize)>(function)(
            first, second, third,
        )
    };
    thread.record(runtime, |recorder| {
        if let Some(running) = running.flatten() {
            recorder.session.track(|tracker| tracker.end_callback(running));
        }
        recorder.writer.end_callback();
    });
    thread.is_in_call.set(was_in_call);
}

fn target(number: usize) -> Option<Target> {
    // SAFETY: the table holds only leaked boxes.
    unsafe { TARGETS.get(number)?.load(Ordering::Acquire).as_ref() }.copied()
}

impl Target {
    fn stand_in(self) -> Option<usize> {
        let stream = if let Site::Stream(stream) = self.site { stream as usize } else { 0 };
        let first = (self.function ^ stream) / 16;
        let number = (first..first + STAND_INS).map(|number| number % STAND_INS).find(|&number| {
            if target(number).is_none() {
                let new = Box::into_raw(Box::new(self));
                TAKEN.fetch_add(1, Ordering::Relaxed);
                // If another thread was first, the comparison below sees its target.
                let _ = TARGETS[number].compare_exchange(
                    ptr::null_mut(),
                    new,
                    Ordering::AcqRel,
                    Ordering::Acquire,
                );
            }
            target(number).is_some_and(|found| {
                (found.function, found.kind, found.site) == (self.function, self.kind, self.site)
                    && ptr::eq(found.runtime, self.runtime)
            })
        });
        if number.is_none() {
            notice::loss(format!(
                "with more than {STAND_INS} callback functions, calls that they make may be missing"
            ));
        }
        Some(stand_ins as *const () as usize + number? * STAND_IN_BYTES)
    }

    fn behind(stand_in: u64) -> Option<Target> {
        target((stand_in as usize).checked_sub(stand_ins as *const () as usize)? / STAND_IN_BYTES)
    }
}

/// A copy of a frame, and of the structs that it points to, with stand-ins for the callbacks.
pub(crate) struct Substitutes {
    /// The frame comes last. They are words, to be aligned as the originals are.
    records: Vec<Vec<u64>>,
    site: Site,
}

impl Substitutes {
    pub(crate) fn new(runtime: &'static Runtime, plan: &Plan, frame: &[u8]) -> Substitutes {
        let memory = &mut Memory::default();
        let site = Site::of(plan, &mut Frame { address: frame.as_ptr() as u64, memory });
        let mut substitutes = Substitutes { records: Vec::new(), site };
        substitutes.copy(runtime, plan.function.params, frame.as_ptr() as u64);
        substitutes
    }

    /// The frame to call with, unless it has no callback.
    pub(crate) fn frame(&self) -> Option<*const u8> {
        self.records.last().map(|frame| frame.as_ptr().cast())
    }

    /// The address of a record's copy, if it is readable and needs one.
    fn copy(&mut self, runtime: &'static Runtime, record: &Record, address: u64) -> Option<u64> {
        let mut memory = Memory::default();
        let places = (0..record.size)
            .step_by(8)
            .map(|at| (address.wrapping_add(at as u64), (record.size - at).min(8)));
        let mut words: Vec<u64> =
            places.map(|(place, bytes)| memory.integer(place, bytes)).collect::<Option<_>>()?;
        let original = words.clone();
        visit(record, address, &mut memory, &mut |field, place, value| {
            let substitute = match *field.ty {
                Type::Callback(kind) => {
                    Target { function: value as usize, kind, site: self.site, runtime }
                        .stand_in()
                        .map(|it| it as u64)
                }
                Type::Pointer {
                    to: &Type::Struct(inner),
                    direction: Direction::In,
                    count: None,
                } => self.copy(runtime, inner, value),
                _ => None,
            };
            words[(place - address) as usize / 8] = substitute.unwrap_or(value);
        });
        (words != original).then(|| {
            let address = words.as_ptr() as u64;
            self.records.push(words);
            address
        })
    }
}

/// Puts the program's functions back where a successful call has returned their stand-ins.
pub(crate) fn restore_outputs(plan: &Plan, frame: &[u8]) {
    visit(
        plan.function.params,
        frame.as_ptr() as u64,
        &mut Memory::default(),
        &mut |param, _, address| {
            let Type::Pointer { to: Type::Struct(record), direction: Direction::Out, .. } =
                param.ty
            else {
                return;
            };
            visit(record, address, &mut Memory::default(), &mut |field, place, value| {
                if let (Type::Callback(_), Some(target)) = (field.ty, Target::behind(value)) {
                    // SAFETY: the runtime has just written the stand-in here.
                    unsafe { (place as *mut usize).write_unaligned(target.function) };
                }
            });
        },
    );
}

/// Calls `found` with each callback or pointer in a record that is not null, its address and its value.
fn visit(
    record: &Record,
    address: u64,
    memory: &mut Memory,
    found: &mut dyn FnMut(&Field, u64, u64),
) {
    for field in record.fields {
        let mut frame = Frame { address, memory };
        if !frame.has(field) {
            continue;
        }
        let place = address.wrapping_add(field.offset as u64);
        match field.ty {
            Type::Struct(inner) => visit(inner, place, memory, found),
            Type::Callback(_) | Type::Pointer { .. } => {
                if let Some(value @ 1..) = frame.field(field) {
                    found(field, place, value);
                }
            }
            _ => {}
        }
    }
}
