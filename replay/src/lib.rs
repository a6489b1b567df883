//! Replays a tape on any ROCm, finds the versions that behave differently, and cuts the tape down to
//! a reproducer.
//!
//! A replay executes the code in its tape. It runs in a copy of the current executable:
//!
//! ```no_run
//! use hiptape::{Control, Options, Replayer, Target, Verdict};
//! use hiptape_runtimes::{Device, RuntimeSpec};
//!
//! hiptape::play_if_asked();
//! let target = Target { runtime: "7.2.4".parse::<RuntimeSpec>()?.resolve()?, device: Device::SIM };
//! let replayer = Replayer::open("app.tape", Options::default())?;
//! let report = replayer.check(&target, &Control::OwnRelease, None, &|_| {})?;
//! assert_eq!(report.verdict, Verdict::Same, "{report}");
//! # Ok::<(), anyhow::Error>(())
//! ```

mod accept;
mod assumption;
mod bisect;
mod code;
mod contrast;
mod control;
mod cpp;
mod finding;
mod footprint;
mod options;
mod parallel;
mod player;
mod recorded;
mod reduce;
mod replayer;
pub mod support;
mod symptom;

pub use hiptape_trace::diff::{Tolerance, Verdict};

pub use crate::accept::Acceptance;
pub use crate::bisect::{Bisection, Candidate, Change, Layers, PassedOver, Search};
pub use crate::code::trim;
pub use crate::control::Control;
pub use crate::cpp::export_cpp;
pub use crate::finding::{Blame, Contrast, Finding, FindingKind, Gap, Leak, Resource, Unchecked};
pub use crate::options::{Kernels, Options};
pub use crate::player::play_if_asked;
pub use crate::reduce::Reduction;
pub use crate::replayer::{Progress, Replayer, Report, Target};
