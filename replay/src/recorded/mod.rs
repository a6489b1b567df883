//! What a tape's calls tell of the recorded process. Replay, reduction and export all start here.

mod ledger;
mod polls;
mod ranges;
mod survey;

use hiptape_api::model::{Effect, Field, Function, HandleKind, Life, Property, Record};
use hiptape_api::sys;
use hiptape_trace::{Call, Ending, Fields, KernelArgument, Value};

pub(crate) use self::ledger::{Block, BlockInfo, Ledger, Origin, Place, end_of};
pub(crate) use self::polls::Polls;
pub(crate) use self::ranges::{PAGE, Ranges};
pub(crate) use self::survey::{SampledRun, Survey, ThreadKey};

/// Every output gets this much room: runtimes write more than the model reads for some attributes.
pub(crate) const MIN_OUTPUT_BYTES: usize = 64;
/// The room behind a handle that is an address in the program. A `textureReference` is the largest.
pub(crate) const OWN_HANDLE_BYTES: usize = 512;

/// Whether a function has an effect that matches a pattern.
macro_rules! has_effect {
    ($function:expr, $pattern:pat) => {
        $function.effects.iter().any(|effect| matches!(effect, $pattern))
    };
}
pub(crate) use has_effect;

/// Whether a successful call puts work on the device at once.
pub(crate) fn starts_kernels(function: &Function) -> bool {
    has_effect!(function, Effect::Launches | Effect::LaunchesGraph(_))
        && !has_effect!(function, Effect::Defers { .. })
}

/// Whether a call returns only after earlier work is done.
pub(crate) fn waits(function: &Function) -> bool {
    has_effect!(function, Effect::Waits(_))
        || (has_effect!(function, Effect::Writes(_) | Effect::Frees(_))
            && !has_effect!(function, Effect::Enqueues(_) | Effect::Defers { .. }))
}

/// Whether a status tells of a kernel's fault. Any call up to the next wait may be the first to return it.
pub(crate) fn is_kernel_fault(status: i64) -> bool {
    [sys::hipErrorIllegalAddress, sys::hipErrorLaunchFailure]
        .iter()
        .any(|it| status == i64::from(it.0))
}

pub(crate) fn returned_kernel_fault(call: &Call) -> bool {
    matches!(call.result(), Some(&Value::Enum { value, .. }) if is_kernel_fault(value))
}

/// Whether a runtime may use a call's arguments after it has returned. Code is loaded lazily, and
/// graph nodes copy some of their parameters shallowly.
pub(crate) fn may_keep_pointers(function: &Function) -> bool {
    function.has(Property::KeepsPointers) || has_effect!(function, Effect::Loads(_))
}

/// Whether a process ended by a fault of its own, not by a signal from outside.
pub(crate) fn is_crash(ending: Ending) -> bool {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
    matches!(ending, Ending::Signalled(SIGABRT | SIGBUS | SIGFPE | SIGILL | SIGSEGV | SIGTRAP))
}

/// The parameter `name` of `frame`, which is a frame of `recorded` in any ABI. A `void*` that has
/// several readings gives the one that the call's other arguments select.
pub(crate) fn parameter(
    call: &Call,
    recorded: &Function,
    frame: &Record,
    name: &str,
) -> Option<&'static Field> {
    let readings = |record: &Record| record.fields.iter().filter(|field| field.name == name);
    let is_selected = |field: &Field| {
        field.when.as_ref().is_none_or(|when| call.eval(when, 0).is_some_and(|test| test != 0))
    };
    readings(frame).nth(readings(recorded.params).position(is_selected)?)
}

/// Whether a parameter is the function of a profiler, which no tape holds.
pub(crate) fn is_profiler(function: &Function, parameter: &Field) -> bool {
    parameter.offset == 0 && function.has(Property::TakesProfiler)
}

/// Visits each value in `fields`, at any depth.
pub(crate) fn walk<'a>(fields: &'a Fields, mut visit: impl FnMut(&'a Value)) {
    fields.iter().for_each(|member| member.value.walk(&mut visit));
}

/// A handle of the recorded process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Handle {
    pub(crate) kind: HandleKind,
    pub(crate) value: u64,
}

impl Handle {
    /// The handle in a value, unless it means the same in every process, as null does.
    pub(crate) fn of(value: &Value) -> Option<(Handle, Life)> {
        match *value {
            Value::Handle { kind, life, value } if !is_literal(value) => {
                Some((Handle { kind, value }, life))
            }
            _ => None,
        }
    }

    /// Visits the handles that a call returned, if it succeeded.
    pub(crate) fn for_each_returned(call: &Call, mut visit: impl FnMut(Handle, Life)) {
        if call.succeeded() {
            for member in call.outputs.iter().chain(&call.result) {
                member.value.walk(&mut |value| {
                    if let Some((handle, life)) = Handle::of(value) {
                        visit(handle, life);
                    }
                });
            }
        }
    }
}

/// Whether no process has memory at an address, so that it is passed on as it is.
pub(crate) fn is_literal(address: u64) -> bool {
    !(0x1_0000..1 << 47).contains(&address)
}

/// The address in a kernel argument that is declared as a pointer.
pub(crate) fn pointer_argument(argument: &KernelArgument) -> Option<u64> {
    let bytes = argument.value.as_ref().filter(|_| argument.layout.pointer)?.inline()?;
    Some(u64::from_le_bytes(bytes.try_into().ok()?))
}

/// The bytes that kernel arguments take when packed.
pub(crate) fn packed_size(arguments: &[KernelArgument]) -> Result<usize, String> {
    let end =
        |argument: &KernelArgument| argument.layout.offset as usize + argument.layout.size as usize;
    let size = arguments.iter().map(end).max().unwrap_or(0);
    let is_sane = size <= hiptape_codeobj::MAX_ARGUMENT_BYTES;
    is_sane
        .then_some(size)
        .ok_or_else(|| "its kernel takes more than 1 MiB of arguments".to_owned())
}
