//! Copies, managed memory, pointer attributes and waits on memory.

use hiptape_api::frames;
use hiptape_api::model::{self, Abi, Live, Type};
use hiptape_api::sys::*;

use crate::cuda::SUCCESS;
use crate::gap::Gap;

/// Where CUDA 13 takes a location, HIP's first versions take a device ordinal.
fn location(device: i32) -> hipMemLocation {
    if device == hipCpuDeviceId {
        hipMemLocation { type_: hipMemLocationTypeHost, id: 0 }
    } else {
        hipMemLocation { type_: hipMemLocationTypeDevice, id: device }
    }
}

/// The bytes that HIP writes for a pointer attribute. CUDA writes more for some.
fn attribute_size(frame: &frames::hipPointerGetAttribute) -> usize {
    let fields = model::function(Abi::LATEST, "hipPointerGetAttribute")
        .map_or(&[][..], |function| function.params.fields);
    // SAFETY: it is that function's frame.
    let mut frame = unsafe { Live::new((&raw const *frame).cast()) };
    let data = fields.iter().find(|field| frame.has(field));
    if let Some(Type::Pointer { to, .. }) = data.map(|field| field.ty) { to.size() } else { 0 }
}

/// CUDA 13 does not say which copy of a batch failed. HIP's index for "none in particular" is the greatest.
fn blame_no_copy(index: Option<&mut usize>) {
    if let Some(index) = index {
        *index = usize::MAX;
    }
}

fn unmasked(is_unmasked: bool) -> Result<(), Gap> {
    is_unmasked.then_some(()).ok_or_else(|| Gap::new("a wait on masked bits"))
}

translations! {
    hipMemcpyWithStream { dst, src, sizeBytes, kind, stream } => {
        step!(cuda!(cudaMemcpyAsync(dst, src, sizeBytes, kind, stream)));
        Ok(cuda!(cudaStreamSynchronize(stream)))
    },
    hipMemcpyBatchAsync { dsts, srcs, sizes, count, attrs, attrsIdxs, numAttrs, failIdx, stream } => {
        blame_no_copy(failIdx.as_mut());
        Ok(cuda!(cudaMemcpyBatchAsync(dsts, srcs, sizes, count, attrs, attrsIdxs, numAttrs, stream)))
    },
    hipMemcpy3DBatchAsync { numOps, opList, failIdx, flags, stream } => {
        blame_no_copy(failIdx.as_mut());
        Ok(cuda!(cudaMemcpy3DBatchAsync(numOps, opList, flags, stream)))
    },
    hipMemAdvise { dev_ptr, count, advice, device } =>
        Ok(cuda!(cudaMemAdvise(dev_ptr, count, advice, location(device)))),
    hipMemPrefetchAsync { dev_ptr, count, device, stream } =>
        Ok(cuda!(cudaMemPrefetchAsync(dev_ptr, count, location(device), 0u32, stream))),
    hipPointerGetAttribute { data, attribute, ptr } => {
        let mut value = [0u64; 2];
        step!(cuda!(cuPointerGetAttribute((!data.is_null()).then_some(&mut value), attribute, ptr)));
        let size = attribute_size(&frames::hipPointerGetAttribute { data, attribute, ptr });
        data.cast::<u8>().copy_from(value.as_ptr().cast(), size);
        Ok(SUCCESS)
    },
    hipPointerSetAttribute { value, attribute, ptr } => {
        let value = value.cast::<u8>().as_ref().map(|&flag| u32::from(flag));
        Ok(cuda!(cuPointerSetAttribute(value.as_ref(), attribute, ptr)))
    },
    hipStreamWaitValue32 { stream, ptr, value, flags, mask } => {
        unmasked(mask == u32::MAX)?;
        Ok(cuda!(cuStreamWaitValue32_v2(stream, ptr, value, flags)))
    },
    hipStreamWaitValue64 { stream, ptr, value, flags, mask } => {
        unmasked(mask == u64::MAX)?;
        Ok(cuda!(cuStreamWaitValue64_v2(stream, ptr, value, flags)))
    },
}

#[cfg(test)]
mod tests {
    use std::ptr::null_mut;

    use super::*;

    #[test]
    fn a_pointer_attribute_is_cut_to_the_size_that_hip_writes() {
        let size = |attribute| {
            attribute_size(&frames::hipPointerGetAttribute {
                data: null_mut(),
                attribute,
                ptr: null_mut(),
            })
        };
        let attributes = [
            HIP_POINTER_ATTRIBUTE_IS_MANAGED,
            HIP_POINTER_ATTRIBUTE_RANGE_SIZE,
            HIP_POINTER_ATTRIBUTE_HOST_POINTER,
        ];
        assert_eq!(attributes.map(size), [1, 4, 8]);
    }

    #[test]
    fn the_cpus_ordinal_is_the_host() {
        assert_eq!(location(hipCpuDeviceId).type_, hipMemLocationTypeHost);
        assert_eq!(location(1), hipMemLocation { type_: hipMemLocationTypeDevice, id: 1 });
    }
}
