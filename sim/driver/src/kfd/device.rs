//! Facts about the driver and its GPUs.

use hiptape_gfx1030::{LDS_APERTURE, SCRATCH_APERTURE};

use crate::clock;
use crate::driver::{Driver, Node};
use crate::ioctl::{UserArray, plain_structs};
use crate::memory::ADDRESSES;
use crate::os::{Errno, Result};
use crate::settings::Model;

plain_structs! {
    struct Version { major: u32, minor: u32 }
    struct ClockCounters { gpu: u64, cpu: u64, system: u64, system_frequency: u64, gpu_id: u32 }
    struct TileConfig {
        tables: [u64; 2],
        table_lengths: [u32; 2],
        gpu_id: u32,
        address_config: u32,
        banks: u32,
        ranks: u32,
    }
    struct GpuApertures { lds: [u64; 2], scratch: [u64; 2], virtual_memory: [u64; 2], gpu_id: u32 }
    struct Apertures { gpus: UserArray<GpuApertures>, count: u32 }
    struct AcquireVm { render_fd: i32, gpu_id: u32 }
    struct XnackMode { enabled: i32 }
    struct EnableRuntime { debug_info: u64, mode: u32, capabilities: u32 }
}

pub(super) fn version(_: &Driver, version: &mut Version) -> Result {
    *version = Version { major: 1, minor: 17 };
    Ok(())
}

/// All counters come from one reading, so runtimes convert between them without error.
pub(super) fn clock_counters(_: &Driver, counters: &mut ClockCounters) -> Result {
    counters.gpu = clock::now();
    counters.system = counters.gpu * clock::TICK_NS;
    counters.cpu = counters.system;
    counters.system_frequency = clock::FREQUENCY * clock::TICK_NS;
    Ok(())
}

pub(super) fn tile_config(driver: &Driver, config: &mut TileConfig) -> Result {
    driver.gpu(config.gpu_id)?;
    let address_config = Model::ADDRESS_CONFIG;
    *config = TileConfig { table_lengths: [0; 2], address_config, banks: 0, ranks: 0, ..*config };
    Ok(())
}

pub(super) fn apertures(driver: &Driver, apertures: &mut Apertures) -> Result {
    // SAFETY: `count` is the array's length.
    let entries = unsafe { apertures.gpus.get(apertures.count as usize) };
    let window = |base| [base, base + u64::from(u32::MAX)];
    for (entry, gpu) in entries.iter_mut().zip(driver.settings.each_gpu()) {
        *entry = GpuApertures {
            lds: window(LDS_APERTURE),
            scratch: window(SCRATCH_APERTURE),
            virtual_memory: [ADDRESSES.start, ADDRESSES.end - 1],
            gpu_id: gpu.id(),
        };
    }
    let gpus = driver.settings.gpus as u32;
    apertures.count = if apertures.count == 0 { gpus } else { gpus.min(apertures.count) };
    Ok(())
}

pub(super) fn acquire_vm(driver: &Driver, arguments: &mut AcquireVm) -> Result {
    let expected = Node::Render(driver.gpu(arguments.gpu_id)?);
    if driver.node(arguments.render_fd) == Some(expected) { Ok(()) } else { Err(Errno::INVALID) }
}

/// A gfx1030 cannot retry a faulting access. A negative value only asks for the mode.
pub(super) fn xnack_mode(_: &Driver, mode: &mut XnackMode) -> Result {
    if mode.enabled > 0 {
        return Err(Errno::NOT_PERMITTED);
    }
    mode.enabled = 0;
    Ok(())
}

/// Says that core dumps are the driver's job. Otherwise a runtime that meets a fault attaches a
/// debugger to the GPU to write one.
pub(super) fn enable_runtime(_: &Driver, arguments: &mut EnableRuntime) -> Result {
    const DRIVER_DUMPS_CORE: u32 = 1 << 31;
    arguments.capabilities = DRIVER_DUMPS_CORE;
    Ok(())
}
