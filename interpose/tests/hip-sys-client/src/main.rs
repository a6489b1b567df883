//! Sends four numbers to the device and back.

use std::ptr;

use hip_sys::hiprt::{hipError_t, hipFree, hipMalloc, hipMemcpy, hipMemcpyKind};

fn main() {
    let (sent, mut received, mut device) = ([1u32, 2, 3, 4], [0u32; 4], ptr::null_mut());
    // SAFETY: each pointer is to 16 bytes.
    let results = unsafe {
        [
            hipMalloc(&mut device, 16),
            hipMemcpy(device, sent.as_ptr().cast(), 16, hipMemcpyKind::hipMemcpyHostToDevice),
            hipMemcpy(
                received.as_mut_ptr().cast(),
                device,
                16,
                hipMemcpyKind::hipMemcpyDeviceToHost,
            ),
            hipFree(device),
        ]
    };
    assert_eq!((results, received), ([hipError_t::hipSuccess; 4], sent));
}
