//! AMD's kernel driver and its GPUs, simulated in a library for `LD_PRELOAD`.
//!
//! The library answers the libc calls that lead to `/dev/kfd`, the render nodes and the topology
//! in sysfs. Everything above them, libdrm included, runs unmodified. Nothing starts until a
//! program opens `/dev/kfd`. `docs/simulator.md` says what is modelled.

mod allocator;
mod chip;
mod clock;
mod driver;
mod drm;
mod events;
mod footprint;
mod ioctl;
mod kfd;
mod memory;
mod os;
mod preload;
mod queue;
mod render_node;
mod report;
mod settings;
mod sysfs;
mod uapi;
