//! Memory that the CPU and the GPU share, as it was while work on it had not been waited for.

/// When and how shared memory was sampled. The tape does not say who wrote a sample's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sample {
    /// What the program was doing.
    pub moment: Moment,
    /// Whether the work that writes the memory is taken to have stood still at that moment.
    pub is_settled: bool,
    /// Whether it was taken after the call that carries it was entered.
    pub is_during_call: bool,
}

impl Sample {
    /// A sample that was taken before the call that carries it.
    pub const fn new(moment: Moment, is_settled: bool) -> Sample {
        Sample { moment, is_settled, is_during_call: false }
    }
}

/// The occasion of a [`Sample`].
///
/// A host callback's samples go with the next call that the recorder follows. They begin with one of
/// no bytes, whose origin is the call that enqueued the callback, if that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Moment {
    /// The call was about to start work, or to wait for some.
    Call,
    /// The memory was about to be freed, or the program to end.
    End,
    /// A sample was due, and left out for its cost. It has no bytes.
    Skipped,
    /// A host callback was about to run.
    CallbackEntry(CallbackRun),
    /// A host callback had returned.
    CallbackExit(CallbackRun),
}

/// One run of a host callback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallbackRun {
    /// Counts the sampled runs of the process.
    pub number: u64,
    /// The function's address.
    pub function: u64,
    /// Its user data.
    pub data: u64,
}

impl CallbackRun {
    /// The run with this number.
    pub const fn new(number: u64, function: u64, data: u64) -> CallbackRun {
        CallbackRun { number, function, data }
    }
}
