//! One recorded call.

use hiptape_api::model::{self, Abi, Expr, Function, Path, Property, Scope, Step};

use crate::{Attachment, CallId, Fields, Member, Name, Value};

/// A call as it was recorded.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// Its position among all the tape's calls, from 0.
    pub index: u64,
    /// Its thread, and its position there. Threads are numbered from 0, by their first call.
    pub id: CallId,
    /// The function's name.
    pub function: Name,
    /// When it was entered, in nanoseconds from the start of the tape.
    pub entered: u64,
    /// When it returned.
    pub returned: Option<u64>,
    /// The arguments, as they were on entry.
    pub args: Fields,
    /// The return value; `None` if the call never returned.
    pub result: Option<Member>,
    /// What it wrote through its arguments. A failed call has only the scalars that it changed.
    pub outputs: Fields,
    /// The memory that goes with it, in the order recorded.
    pub attachments: Vec<Attachment>,
    /// The host callback that made it, if one did.
    pub callback: Option<HostCallback>,
    /// Tells apart the runs of callbacks on its thread; 0 outside any.
    pub callback_run: u64,
    /// The number of calls that were still running on its thread.
    pub depth: u32,
    /// The function's index in this build's model.
    pub(crate) model_index: Option<usize>,
}

/// A run of one of the program's functions, started by HIP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HostCallback {
    /// The function, as in [`Value::Callback`].
    pub function: u64,
    /// Its user data, as in [`Value::Token`].
    pub data: u64,
}

impl Call {
    /// Its function as an ABI declares it; `None` if this build does not know the function.
    pub fn model(&self, abi: Abi) -> Option<&'static Function> {
        self.model_index.map(|index| model::functions(abi)[index])
    }

    /// The return value; `None` if the call never returned.
    pub fn result(&self) -> Option<&Value> {
        self.result.as_ref().map(|result| &result.value)
    }

    /// Whether it returned, and with no error code.
    pub fn succeeded(&self) -> bool {
        self.result.is_some() && !self.failed()
    }

    /// Whether it returned an error code.
    pub fn failed(&self) -> bool {
        matches!(self.result(), Some(Value::Enum { value, .. }) if *value != 0)
    }

    /// Whether it returned the error with this name.
    pub fn gave(&self, error: &str) -> bool {
        matches!(self.result(), Some(Value::Enum { name: Some(name), .. }) if **name == *error)
    }

    /// Whether it found that work was still running.
    pub fn was_not_ready(&self) -> bool {
        self.gave("hipErrorNotReady")
    }

    /// Whether it reads the error that an earlier call left.
    pub fn reads_last_error(&self) -> bool {
        self.model(Abi::LATEST).is_some_and(|function| function.has(Property::ReadsLastError))
    }

    /// The value at the end of a path of the model, as it was after the call. `index` is the
    /// element that [`Step::Index`] selects.
    pub fn at(&self, path: &Path, index: usize) -> Option<&Value> {
        let (Step::Field(name, _), rest) = path.steps.split_first()? else { return None };
        let parameter = self.outputs.get(name).or_else(|| self.args.get(name));
        let start = parameter.or_else(|| self.result().filter(|_| *name == "result"))?;
        rest.iter().try_fold(start, |value, step| match (step, value) {
            (_, Value::Null | Value::Unreadable(_) | Value::Omitted | Value::Out { .. }) => None,
            (Step::Field(name, _), Value::Struct(fields)) => fields.get(name),
            (Step::Index(_), Value::List(items)) => items.get(index),
            (Step::Deref, Value::List(items)) => items.first(),
            (Step::Deref, pointee) => Some(pointee),
            _ => None,
        })
    }

    /// The number at the end of a path, zero-extended from the path's width.
    pub fn load(&self, path: &Path, index: usize) -> Option<u64> {
        let unused_bits = 64 - 8 * path.bytes.clamp(1, 8);
        Some(self.at(path, index)?.bits()? & (u64::MAX >> unused_bits))
    }

    /// The value of an expression of the model, in the tape's ABI, that needs no element size.
    pub fn eval(&self, expr: &Expr, index: usize) -> Option<u64> {
        struct Values<'a>(&'a Call, usize);
        impl Scope for Values<'_> {
            fn load(&mut self, path: &Path) -> Option<u64> {
                self.0.load(path, self.1)
            }
        }
        expr.eval(&mut Values(self, index))
    }
}

/// Whether a function is one that compilers call to register or unregister device code.
pub fn is_registration(function: &str) -> bool {
    function.starts_with("__hipRegister") || function == "__hipUnregisterFatBinary"
}

/// A function or a type as a program spells it, without the revision that HIP's headers append.
pub fn without_revision(name: &str) -> &str {
    ["R0600", "R0000"].iter().find_map(|revision| name.strip_suffix(revision)).unwrap_or(name)
}
