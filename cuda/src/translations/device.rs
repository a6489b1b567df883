//! Device attributes and properties that CUDA's runtime API lacks.

use hiptape_api::frames;

use crate::gap::Gap;
use crate::values::{
    IMAGE_SUPPORT, STREAM_MEMORY_OPS, VIRTUAL_MEMORY, WALL_CLOCK_RATE, device_attribute,
};

const MAX_TEXTURE_WIDTH: u32 = 21;
/// `%globaltimer`, which `wall_clock64` reads in `kernels/`, counts nanoseconds.
const TICKS_PER_MILLISECOND: i32 = 1_000_000;

/// Fills in the properties that CUDA 13 gives only as attributes, or under another name.
///
/// # Safety
///
/// The call with this frame has succeeded.
pub(crate) unsafe fn complete_properties(
    frames::hipGetDevicePropertiesR0600 { prop, deviceId }: frames::hipGetDevicePropertiesR0600,
) -> Result<(), Gap> {
    // SAFETY: CUDA has just written the struct.
    let properties = unsafe { &mut *prop };
    properties.maxSharedMemoryPerMultiProcessor = properties.sharedMemPerMultiprocessor;
    for (member, attribute) in [
        (&mut properties.clockRate, "ClockRate"),
        (&mut properties.memoryClockRate, "MemoryClockRate"),
        (&mut properties.computeMode, "ComputeMode"),
        (&mut properties.deviceOverlap, "DeviceOverlap"),
        (&mut properties.kernelExecTimeoutEnabled, "KernelExecTimeout"),
        (&mut properties.maxTexture1DLinear, "MaxTexture1DLinear"),
        (&mut properties.singleToDoublePrecisionPerfRatio, "SingleToDoublePrecisionPerfRatio"),
    ] {
        let number = device_attribute(attribute).ok_or_else(|| Gap::new(attribute))?;
        // SAFETY: the member is an `int`. The driver API leaves the program's last error alone.
        unsafe { cuda!(cuDeviceGetAttribute(member, number, deviceId)) };
    }
    Ok(())
}

translations! {
    hipDeviceGetAttribute { pi, attr, deviceId } => match attr.0 {
        VIRTUAL_MEMORY | STREAM_MEMORY_OPS => Ok(cuda!(cuDeviceGetAttribute(pi, attr, deviceId))),
        IMAGE_SUPPORT | WALL_CLOCK_RATE => {
            step!(cuda!(cudaDeviceGetAttribute(pi, MAX_TEXTURE_WIDTH, deviceId)));
            *pi = if attr.0 == IMAGE_SUPPORT { (*pi > 0).into() } else { TICKS_PER_MILLISECOND };
            Ok(crate::cuda::SUCCESS)
        }
        _ => Ok(cuda!(cudaDeviceGetAttribute(pi, attr, deviceId))),
    },
}
