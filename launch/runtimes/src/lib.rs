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

mod cache;
mod catalogue;
mod choice;
pub mod cli;
mod device;
mod device_code;
mod digest;
mod elf;
mod error;
mod fetch;
mod glibc;
mod gpu;
mod host;
mod launch;
mod layout;
mod links;
mod mix;
mod own;
mod process;
mod runtime;
mod spec;
mod version;

pub use catalogue::{CATALOGUE, Catalogue, CatalogueError, Release};
pub use device::{Device, DeviceChoice};
pub use elf::glibc_needed_by;
pub use error::{Error, Result};
pub use fetch::fetch_debian_packages;
pub use gpu::{Gpu, SimArch};
pub use hiptape_preloads::cache_dir;
pub use launch::{Launch, Outcome};
pub use layout::Layer;
pub use own::Addition;
pub use process::{DeferredStop, Status};
pub use runtime::{Build, Runtime};
pub use spec::RuntimeSpec;
pub use version::{Place, Version};
