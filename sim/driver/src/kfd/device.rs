//! Facts about the driver and its GPUs.

use hiptape_gfx1030::{LDS_APERTURE, SCRATCH_APERTURE};

use crate::driver::{Driver, Node};
use crate::memory::ADDRESSES;
use crate::os::{Errno, Result};
use crate::uapi::kfd::*;
use crate::{clock, report};

pub(super) fn version(_: &Driver, version: &mut kfd_ioctl_get_version_args) -> Result {
    (version.major_version, version.minor_version) = (1, 17);
    Ok(())
}

/// All counters come from one reading, so runtimes convert between them without error.
pub(super) fn clock_counters(
    _: &Driver,
    counters: &mut kfd_ioctl_get_clock_counters_args,
) -> Result {
    counters.gpu_clock_counter = clock::now();
    counters.system_clock_counter = counters.gpu_clock_counter * clock::TICK_NS;
    counters.cpu_clock_counter = counters.system_clock_counter;
    counters.system_clock_freq = clock::FREQUENCY * clock::TICK_NS;
    Ok(())
}

pub(super) fn tile_config(driver: &Driver, config: &mut kfd_ioctl_get_tile_config_args) -> Result {
    driver.gpu(config.gpu_id)?;
    config.gb_addr_config = driver.settings.chip.gb_addr_config;
    [config.num_tile_configs, config.num_macro_tile_configs, config.num_banks, config.num_ranks] =
        [0; 4];
    Ok(())
}

pub(super) fn apertures(
    driver: &Driver,
    apertures: &mut kfd_ioctl_get_process_apertures_new_args,
) -> Result {
    // SAFETY: `num_of_nodes` is the array's length.
    let entries =
        unsafe { apertures.kfd_process_device_apertures_ptr.get(apertures.num_of_nodes as usize) };
    for (entry, gpu) in entries.iter_mut().zip(driver.settings.each_gpu()) {
        *entry = kfd_process_device_apertures {
            lds_base: LDS_APERTURE,
            lds_limit: LDS_APERTURE + u64::from(u32::MAX),
            scratch_base: SCRATCH_APERTURE,
            scratch_limit: SCRATCH_APERTURE + u64::from(u32::MAX),
            gpuvm_base: ADDRESSES.start,
            gpuvm_limit: ADDRESSES.end - 1,
            gpu_id: gpu.id(),
            pad: 0,
        };
    }
    let gpus = driver.settings.gpus as u32;
    apertures.num_of_nodes =
        if apertures.num_of_nodes == 0 { gpus } else { gpus.min(apertures.num_of_nodes) };
    Ok(())
}

pub(super) fn acquire_vm(driver: &Driver, arguments: &mut kfd_ioctl_acquire_vm_args) -> Result {
    let expected = Node::Render(driver.gpu(arguments.gpu_id)?);
    if driver.node(arguments.drm_fd) == Some(expected) { Ok(()) } else { Err(Errno::INVAL) }
}

/// With XNACK, a GPU retries an access that faults. A negative value only asks for the mode.
pub(super) fn xnack_mode(driver: &Driver, mode: &mut kfd_ioctl_set_xnack_mode_args) -> Result {
    if mode.xnack_enabled > 0 {
        let real_chip_has_it = driver.settings.chip.compute_unit.has_xnack;
        return Err(if real_chip_has_it {
            report::gap("XNACK (unset HSA_XNACK)")
        } else {
            Errno::PERM
        });
    }
    mode.xnack_enabled = 0;
    Ok(())
}

/// Says that core dumps are the driver's job. Otherwise a runtime that meets a fault attaches a
/// debugger to the GPU to write one.
pub(super) fn enable_runtime(_: &Driver, arguments: &mut kfd_ioctl_runtime_enable_args) -> Result {
    const DRIVER_DUMPS_CORE: u32 = 1 << 31;
    arguments.capabilities_mask = DRIVER_DUMPS_CORE;
    Ok(())
}
