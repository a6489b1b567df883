//! One call, ready to be made on any thread, and what it returned.

use std::ffi::{CStr, c_void};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use hiptape_api::model::{Expr, Function, Path, Scope, Type};
use hiptape_api::sys::hipErrorNotReady;
use hiptape_trace::{Call, Value};

use super::storage::Storage;
use super::world::Counterparts;
use crate::recorded::parameter;

/// The longest pause between two polls.
const MAX_PAUSE: Duration = Duration::from_millis(20);

/// A function of the runtime, with its frame.
pub(super) struct Invocation {
    pub(super) function: &'static Function,
    pub(super) address: usize,
    pub(super) frame: u64,
    pub(super) result: u64,
    /// All that `frame` and `result` point to.
    pub(super) storage: Storage,
}

impl Invocation {
    /// Makes the call. With `patience`, it is made again while work is not ready; returns how often.
    pub(super) fn run(&self, patience: Option<Duration>) -> u64 {
        self.invoke();
        let is_not_ready = || self.status() == Some(hipErrorNotReady.0.into());
        let Some(patience) = patience.filter(|_| is_not_ready()) else { return 0 };
        let (start, mut retries) = (Instant::now(), 0);
        while is_not_ready() && start.elapsed() < patience {
            thread::sleep(MAX_PAUSE.min(start.elapsed() / 4));
            self.invoke();
            retries += 1;
        }
        retries
    }

    fn invoke(&self) {
        let address = self.address as *const c_void;
        // SAFETY: the frame and the room for the result were built for this function. Whether the
        // runtime survives the arguments is what a replay finds out, in a process of its own.
        unsafe {
            hiptape_api::invoke(self.function.index, address, self.frame as _, self.result as _)
        }
    }

    /// The error code, if the function returns one.
    pub(super) fn status(&self) -> Option<i64> {
        let Type::Enum { bytes, .. } = *self.function.result.ty else { return None };
        Some(read(self.result, bytes) as i64)
    }

    /// The first parameter of a function that starts with a handle.
    pub(super) fn first_argument(&self) -> u64 {
        read(self.frame, size_of::<u64>())
    }

    /// What a successful call returned that later calls may take.
    pub(super) fn counterparts(&self, call: &Call, recorded: &Function) -> Counterparts {
        let mut outputs = Outputs { frame: self.frame, found: Counterparts::default() };
        for member in call.outputs.iter() {
            if let Some(field) = parameter(call, recorded, self.function.params, &member.name) {
                outputs.behind(field.ty, &member.value, self.frame + field.offset as u64);
            }
        }
        if let Some(result) = call.result() {
            outputs.inline(self.function.result.ty, result, self.result);
        }
        outputs.found
    }
}

/// Pairs recorded outputs with what lies at the same place in the replay.
struct Outputs {
    frame: u64,
    found: Counterparts,
}

impl Outputs {
    /// Follows pointers, which are a parameter or what the runtime stored through one.
    fn behind(&mut self, ty: &Type, recorded: &Value, at: u64) {
        if let (Type::TextBuffer { .. }, Value::Text(text), start @ 1..) =
            (ty, recorded, read(at, ty.size()))
        {
            // SAFETY: the buffer is in the call's storage, where a zero follows it.
            let replayed = unsafe { CStr::from_ptr(start as *const _) };
            self.found.opaque.insert(text.clone(), replayed.to_bytes().to_vec());
        }
        let Type::Pointer { to, count, .. } = ty else { return self.inline(ty, recorded, at) };
        match (read(at, ty.size()), count, recorded) {
            (0, ..) | (_, _, Value::Null | Value::Unreadable(_) | Value::Omitted) => {}
            (start, Some(count), Value::List(items)) => {
                for (index, item) in (0..self.length(count)).zip(items) {
                    self.inline(to, item, start + index * to.size() as u64);
                }
            }
            (pointee, None, _) => self.behind(to, recorded, pointee),
            _ => {}
        }
    }

    /// Follows no pointer: in a struct, the replay may have filled another member of a union.
    fn inline(&mut self, ty: &Type, recorded: &Value, at: u64) {
        match (ty, recorded) {
            (
                Type::Handle(..) | Type::Address,
                Value::Handle { value, .. } | Value::Address(value),
            ) => {
                let counterpart = read(at, ty.size());
                if counterpart != 0 {
                    self.found.words.entry(*value).or_insert(counterpart);
                }
            }
            (&Type::Bytes(size), Value::Bytes(bytes)) if bytes.iter().any(|&byte| byte != 0) => {
                let replayed = (at..).take(size).map(|at| read(at, 1) as u8);
                self.found.opaque.insert(bytes.clone(), replayed.collect());
            }
            (Type::Struct(record), Value::Struct(members)) => {
                for member in members.iter() {
                    if let Some(field) = record.field(&member.name) {
                        self.inline(field.ty, &member.value, at + field.offset as u64);
                    }
                }
            }
            _ => {}
        }
    }

    fn length(&mut self, count: &Expr) -> u64 {
        count.eval(self).unwrap_or(0)
    }
}

impl Scope for Outputs {
    fn load(&mut self, path: &Path) -> Option<u64> {
        let pointer = |at: usize| Some(read(at as u64, size_of::<usize>()) as usize);
        Some(read(path.locate(self.frame as usize, 0, pointer)? as u64, path.bytes))
    }
}

/// The number of `size` bytes at an address that a successful call was given, or gave.
fn read(address: u64, size: usize) -> u64 {
    let mut bytes = [0; size_of::<u64>()];
    // SAFETY: the callers reach the address by the model's walk from a frame that is still alive.
    unsafe {
        ptr::copy_nonoverlapping(address as *const u8, bytes.as_mut_ptr(), size.min(bytes.len()))
    };
    u64::from_le_bytes(bytes)
}
