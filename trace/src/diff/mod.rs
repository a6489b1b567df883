//! Compares two tapes in normal form.
//!
//! Threads are paired by what they do, and each pair is aligned on its own, so interleaving makes no
//! difference. Both tapes are read once, side by side.

mod align;
mod bytes;
mod lockstep;
mod matcher;
mod pairing;
mod report;
mod threads;
mod walk;

pub use self::bytes::{Float, Tolerance};
pub use self::lockstep::Lockstep;
pub use self::report::{Difference, FieldDifference, Origin, Report, Verdict, origins};
use crate::Tape;

/// How to compare. By default everything is compared, and exactly.
#[derive(Clone, Copy)]
pub struct Options {
    /// How far uploads and read-backs may differ.
    pub tolerance: Option<Tolerance>,
    /// Whether to leave uploads and read-backs out.
    pub skip_data: bool,
    /// Whether the second tape mapped reserved addresses where the first allocated device memory.
    pub is_memory_placed: bool,
    /// How many differences the report holds; the others are only counted.
    pub keep: usize,
}

impl Default for Options {
    fn default() -> Self {
        Options { tolerance: None, skip_data: false, is_memory_placed: false, keep: 20 }
    }
}

/// Compares two tapes.
pub fn compare(left: &Tape, right: &Tape, options: &Options) -> Report {
    let mut report = walk::compare(left, right, options);
    report.conclude([left, right]);
    report
}
