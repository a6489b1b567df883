//! Device attributes that CUDA's runtime API lacks.

use crate::values::{IMAGE_SUPPORT, STREAM_MEMORY_OPS, VIRTUAL_MEMORY, WALL_CLOCK_RATE};

const MAX_TEXTURE_WIDTH: u32 = 21;
/// `%globaltimer`, which `wall_clock64` reads in `kernels/`, counts nanoseconds.
const TICKS_PER_MILLISECOND: i32 = 1_000_000;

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
