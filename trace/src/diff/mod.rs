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
pub struct Options<'a> {
    /// How far uploads and read-backs may differ.
    pub tolerance: Option<Tolerance>,
    /// Whether to leave uploads and read-backs out.
    pub skip_data: bool,
    /// Whether to pair threads by their numbers, and not by what they do.
    pub threads_by_number: bool,
    /// How many differences the report holds; the others are only counted.
    pub keep: usize,
    /// Picks the differences that do not count.
    pub ignore: Option<&'a dyn Fn(&Difference) -> bool>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Options {
            tolerance: None,
            skip_data: false,
            threads_by_number: false,
            keep: 20,
            ignore: None,
        }
    }
}

/// Compares two tapes.
pub fn compare(left: &Tape, right: &Tape, options: &Options) -> Report {
    let mut report = walk::compare(left, right, options);
    report.conclude([left, right]);
    report
}
