//! Finds and fetches ROCm runtimes, and starts programs on them.
//!
//! ```no_run
//! use hiptape_runtimes::{Device, Launch, RuntimeSpec};
//!
//! let runtime = "6.4.3".parse::<RuntimeSpec>()?.resolve()?;
//! let outcome = Launch::new(&runtime, &Device::SIM, "./vector_add").output()?;
//! assert!(outcome.status.success() && outcome.gaps.is_empty());
//! # Ok::<(), hiptape_runtimes::Error>(())
//! ```

mod catalogue;
pub mod cli;
mod device;
mod device_code;
mod elf;
mod error;
mod fetch;
mod glibc;
mod gpu;
mod launch;
mod process;
mod runtime;
mod spec;
mod version;

pub use catalogue::{CATALOGUE, Release};
pub use device::{Device, DeviceChoice};
pub use error::{Error, Result};
pub use fetch::fetch_debian_packages;
pub use gpu::{Gpu, SimArch};
pub use hiptape_preloads::cache_dir;
pub use launch::{Launch, Outcome};
pub use process::{DeferredStop, Status};
pub use runtime::Runtime;
pub use spec::RuntimeSpec;
pub use version::Version;
