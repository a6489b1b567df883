//! The structs that CUDA 13 lays out in another way than HIP.

use hiptape_api::model::{Field, Record, Type};

/// A struct's name in HIP, its size in CUDA, and HIP's members in CUDA's order. `_` is a pointer that
/// only CUDA has. Members that only CUDA has come last, and are zero.
const LAYOUTS: &[(&str, usize, &str)] = &[
    (
        "HIP_MEMCPY3D",
        200,
        "srcXInBytes srcY srcZ srcLOD srcMemoryType srcHost srcDevice srcArray _ srcPitch srcHeight
         dstXInBytes dstY dstZ dstLOD dstMemoryType dstHost dstDevice dstArray _ dstPitch dstHeight
         WidthInBytes Height Depth",
    ),
    ("hipAccessPolicyWindow", 32, "base_ptr num_bytes hitRatio hitProp missProp"),
    (
        "hipDeviceProp_tR0600",
        1008,
        "name uuid luid luidDeviceNodeMask totalGlobalMem sharedMemPerBlock regsPerBlock warpSize
         memPitch maxThreadsPerBlock maxThreadsDim maxGridSize totalConstMem major minor
         textureAlignment texturePitchAlignment multiProcessorCount integrated canMapHostMemory
         maxTexture1D maxTexture1DMipmap maxTexture2D maxTexture2DMipmap maxTexture2DLinear
         maxTexture2DGather maxTexture3D maxTexture3DAlt maxTextureCubemap maxTexture1DLayered
         maxTexture2DLayered maxTextureCubemapLayered maxSurface1D maxSurface2D maxSurface3D
         maxSurface1DLayered maxSurface2DLayered maxSurfaceCubemap maxSurfaceCubemapLayered
         surfaceAlignment concurrentKernels ECCEnabled pciBusID pciDeviceID pciDomainID tccDriver
         asyncEngineCount unifiedAddressing memoryBusWidth l2CacheSize persistingL2CacheMaxSize
         maxThreadsPerMultiProcessor streamPrioritiesSupported globalL1CacheSupported
         localL1CacheSupported sharedMemPerMultiprocessor regsPerMultiprocessor managedMemory
         isMultiGpuBoard multiGpuBoardGroupID hostNativeAtomicSupported pageableMemoryAccess
         concurrentManagedAccess computePreemptionSupported canUseHostPointerForRegisteredMem
         cooperativeLaunch sharedMemPerBlockOptin pageableMemoryAccessUsesHostPageTables
         directManagedMemAccessFromHost maxBlocksPerMultiProcessor accessPolicyMaxWindowSize
         reservedSharedMemPerBlock hostRegisterSupported sparseHipArraySupported
         hostRegisterReadOnlySupported timelineSemaphoreInteropSupported memoryPoolsSupported
         gpuDirectRDMASupported gpuDirectRDMAFlushWritesOptions gpuDirectRDMAWritesOrdering
         memoryPoolSupportedHandleTypes deferredMappingHipArraySupported ipcEventSupported
         clusterLaunch unifiedFunctionPointers",
    ),
    (
        "hipFuncAttributes",
        144,
        "sharedSizeBytes constSizeBytes localSizeBytes maxThreadsPerBlock numRegs ptxVersion
         binaryVersion cacheModeCA maxDynamicSharedSizeBytes preferredShmemCarveout",
    ),
    ("hipGraphEdgeData", 8, "from_port to_port type"),
    ("hipGraphInstantiateParams", 32, "flags uploadStream errNode_out result_out"),
    ("hipKernelNodeParams", 56, "func gridDim blockDim sharedMemBytes kernelParams extra"),
    ("hipMemsetParams", 40, "dst pitch value elementSize width height"),
    ("hipPointerAttribute_t", 88, "type device devicePointer hostPointer"),
];

/// The structs that CUDA only extends, with their sizes there.
const EXTENDED: &[(&str, usize)] =
    &[("hipResourceDesc", 144), ("hipResourceViewDesc", 112), ("hipTextureDesc", 72)];

fn order(record: &Record) -> Option<&'static str> {
    LAYOUTS.iter().find(|(name, ..)| *name == record.name).map(|&(.., order)| order)
}

fn stated_size(record: &Record) -> Option<usize> {
    let mut sizes =
        LAYOUTS.iter().map(|&(name, size, _)| (name, size)).chain(EXTENDED.iter().copied());
    sizes.find(|(name, _)| *name == record.name).map(|(_, size)| size)
}

pub(crate) fn differs(record: &Record) -> bool {
    stated_size(record).is_some()
}

/// The bytes that a value takes in CUDA.
pub(crate) fn size(ty: &Type) -> usize {
    match ty {
        Type::Struct(record) => stated_size(record).unwrap_or(record.size),
        _ => ty.size(),
    }
}

/// The fields that CUDA has too, each with its offset there.
pub(crate) fn fields(record: &'static Record) -> impl Iterator<Item = (&'static Field, usize)> {
    let Some(order) = order(record) else {
        return record
            .fields
            .iter()
            .map(|field| (field, field.offset))
            .collect::<Vec<_>>()
            .into_iter();
    };
    let mut end = 0usize;
    let placed = order.split_whitespace().filter_map(|name| {
        let field = record.field(name);
        let ty = field.map_or(&Type::Token, |field| field.ty);
        let offset = end.next_multiple_of(alignment(ty));
        end = offset + size(ty);
        Some((field?, offset))
    });
    placed.collect::<Vec<_>>().into_iter()
}

fn alignment(ty: &Type) -> usize {
    match ty {
        Type::Bytes(_) | Type::Chars(_) => 1,
        Type::Array { of, .. } => alignment(of),
        Type::Struct(record) => {
            record.fields.iter().map(|field| alignment(field.ty)).max().unwrap_or(1)
        }
        _ => ty.size(),
    }
}

#[cfg(test)]
mod tests {
    use hiptape_api::model::{self, Abi};

    use super::*;

    fn record(name: &str) -> &'static Record {
        let params =
            model::functions(Abi::LATEST).iter().flat_map(|function| function.params.fields);
        let mut records = params.filter_map(|param| match param.ty {
            Type::Pointer { to: Type::Struct(record), .. } => Some(*record),
            _ => None,
        });
        records.find(|record| record.name == name).expect(name)
    }

    #[test]
    fn each_layout_names_hips_members_and_fits_its_size() {
        for &(name, size, order) in LAYOUTS {
            let placed: Vec<_> = fields(record(name)).collect();
            assert_eq!(
                placed.len(),
                order.split_whitespace().filter(|word| *word != "_").count(),
                "{name}"
            );
            assert!(
                placed.iter().all(|(field, offset)| offset + field.ty.size() <= size),
                "{name}"
            );
        }
    }

    /// The offsets are those of CUDA 13.0's headers.
    #[test]
    fn members_lie_where_cuda_has_them() {
        let last = |name| fields(record(name)).last().map(|(_, offset)| offset);
        let names =
            ["HIP_MEMCPY3D", "hipDeviceProp_tR0600", "hipFuncAttributes", "hipKernelNodeParams"];
        assert_eq!(names.map(last), [192, 1008 - 64 * 4, 48, 48].map(Some));
    }
}
