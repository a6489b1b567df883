//! Replays a tape on any ROCm, finds the versions that behave differently, and cuts the tape down to
//! a reproducer.
//!
//! A replay executes the code in its tape. It runs in a copy of the current executable:
//!
//! ```no_run
//! use hiptape::{Options, Replayer, Target, Verdict};
//! use hiptape_runtimes::{Device, RuntimeSpec};
//!
//! hiptape::play_if_asked();
//! let target = Target { runtime: "7.2.4".parse::<RuntimeSpec>()?.resolve()?, device: Device::SIM };
//! let report = Replayer::open("app.tape", Options::default())?.replay(&target, None, &|_| {})?;
//! assert_eq!(report.verdict, Verdict::Same, "{report}");
//! # Ok::<(), anyhow::Error>(())
//! ```

mod bisect;
mod code;
mod contrast;
mod cpp;
#[allow(dead_code)]
mod footprint;
mod options;
mod player;
mod recorded;
mod reduce;
mod replayer;
pub mod support;

pub use hiptape_trace::diff::{Tolerance, Verdict};

pub use crate::bisect::{Bisection, Change};
pub use crate::contrast::Contrast;
pub use crate::cpp::export_cpp;
pub use crate::options::{Kernels, Options};
pub use crate::player::play_if_asked;
pub use crate::reduce::Reduction;
pub use crate::replayer::{Finding, FindingKind, Gap, Progress, Replayer, Report, Target};
