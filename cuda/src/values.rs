//! The enumerators and flags that CUDA 13 numbers in another way than HIP, or lacks.

use hiptape_api::model::Enum;
use hiptape_api::sys::*;

use crate::cuda::Code;
use crate::gap::Gap;

/// Which of CUDA's two APIs a value is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Api {
    Runtime,
    Driver,
}

/// Enumerators with CUDA's number for each; `None` where it has none. Those not listed are the same.
type Exceptions = &'static [(&'static str, Option<u32>)];

const ENUMS: &[(&str, Exceptions)] = &[
    (
        "hipDeviceP2PAttr",
        &[
            ("hipDevP2PAttrPerformanceRank", Some(1)),
            ("hipDevP2PAttrAccessSupported", Some(2)),
            ("hipDevP2PAttrNativeAtomicSupported", Some(3)),
            ("hipDevP2PAttrHipArrayAccessSupported", Some(4)),
        ],
    ),
    (
        "hipError_t",
        &[("hipErrorInvalidChannelDescriptor", Some(20)), ("hipErrorInvalidTexture", Some(18))],
    ),
    (
        "hipGraphNodeType",
        &[
            ("hipGraphNodeTypeBatchMemOp", Some(12)),
            ("hipGraphNodeTypeMemcpyFromSymbol", None),
            ("hipGraphNodeTypeMemcpyToSymbol", None),
        ],
    ),
    (
        "hipLimit_t",
        &[
            ("hipExtLimitScratchMin", None),
            ("hipExtLimitScratchMax", None),
            ("hipExtLimitScratchCurrent", None),
        ],
    ),
    ("hipMemAllocationType", &[("hipMemAllocationTypeUncached", None)]),
    ("hipMemRangeAttribute", &[("hipMemRangeAttributeCoherencyMode", None)]),
    ("hipMemcpyKind", &[("hipMemcpyDeviceToDeviceNoCU", None)]),
    (
        "hipMemoryAdvise",
        &[("hipMemAdviseSetCoarseGrain", None), ("hipMemAdviseUnsetCoarseGrain", None)],
    ),
];

/// The runtime API numbers `hipMemoryType` as HIP does.
const DRIVER_MEMORY_TYPES: Exceptions =
    &[("hipMemoryTypeArray", Some(3)), ("hipMemoryTypeUnified", Some(4))];

/// Per family: the flags that only tune AMD's caches, which are dropped, and the others that CUDA lacks.
const FLAGS: &[(&str, u32, u32)] = &[
    (
        "EventFlags",
        hipEventDisableSystemFence | hipEventReleaseToDevice | hipEventReleaseToSystem,
        0,
    ),
    (
        "HostMallocFlags",
        hipHostMallocCoherent | hipHostMallocNonCoherent,
        hipHostMallocNumaUser | hipHostMallocUncached,
    ),
    ("HostRegisterFlags", 0, hipExtHostRegisterUncached),
];

/// Each `hipDeviceAttributeX` that CUDA has, and its number in both of CUDA's APIs.
#[rustfmt::skip]
const DEVICE_ATTRIBUTES: &[(&str, u32)] = &[
    ("EccEnabled", 32), ("AccessPolicyMaxWindowSize", 109), ("AsyncEngineCount", 40),
    ("CanMapHostMemory", 19), ("CanUseHostPointerForRegisteredMem", 91), ("ClockRate", 13),
    ("ComputeMode", 20), ("ComputePreemptionSupported", 90), ("ConcurrentKernels", 31),
    ("ConcurrentManagedAccess", 89), ("CooperativeLaunch", 95), ("DeviceOverlap", 15),
    ("DirectManagedMemAccessFromHost", 101), ("GlobalL1CacheSupported", 79),
    ("HostNativeAtomicSupported", 86), ("Integrated", 18), ("IsMultiGpuBoard", 84),
    ("KernelExecTimeout", 17), ("L2CacheSize", 38), ("LocalL1CacheSupported", 80),
    ("ComputeCapabilityMajor", 75), ("ManagedMemory", 83), ("MaxBlocksPerMultiProcessor", 106),
    ("MaxBlockDimX", 2), ("MaxBlockDimY", 3), ("MaxBlockDimZ", 4), ("MaxGridDimX", 5),
    ("MaxGridDimY", 6), ("MaxGridDimZ", 7), ("MaxSurface1D", 55), ("MaxSurface2D", 56),
    ("MaxSurface3D", 58), ("MaxSurfaceCubemap", 66), ("MaxTexture1DWidth", 21),
    ("MaxTexture1DLinear", 69), ("MaxTexture1DMipmap", 77), ("MaxTexture2DWidth", 22),
    ("MaxTexture2DHeight", 23), ("MaxTexture3DWidth", 24), ("MaxTexture3DHeight", 25),
    ("MaxTexture3DDepth", 26), ("MaxTextureCubemap", 52), ("MaxThreadsPerBlock", 1),
    ("MaxThreadsPerMultiProcessor", 39), ("MaxPitch", 11), ("MemoryBusWidth", 37),
    ("MemoryClockRate", 36), ("ComputeCapabilityMinor", 76), ("MultiGpuBoardGroupID", 85),
    ("MultiprocessorCount", 16), ("PageableMemoryAccess", 88),
    ("PageableMemoryAccessUsesHostPageTables", 100), ("PciBusId", 33), ("PciDeviceId", 34),
    ("PciDomainId", 50), ("PersistingL2CacheMaxSize", 108), ("MaxRegistersPerBlock", 12),
    ("MaxRegistersPerMultiprocessor", 82), ("ReservedSharedMemPerBlock", 111),
    ("MaxSharedMemoryPerBlock", 8), ("SharedMemPerBlockOptin", 97),
    ("SharedMemPerMultiprocessor", 81), ("SingleToDoublePrecisionPerfRatio", 87),
    ("StreamPrioritiesSupported", 78), ("SurfaceAlignment", 30), ("TccDriver", 35),
    ("TextureAlignment", 14), ("TexturePitchAlignment", 51), ("TotalConstantMemory", 9),
    ("UnifiedAddressing", 41), ("WarpSize", 10), ("MemoryPoolsSupported", 115),
    ("HostRegisterSupported", 99), ("MemoryPoolSupportedHandleTypes", 119), ("HostNumaId", 134),
    ("MaxSharedMemoryPerMultiprocessor", 81), ("PhysicalMultiProcessorCount", 16),
    ("VirtualMemoryManagementSupported", VIRTUAL_MEMORY), ("CanUseStreamWaitValue", STREAM_MEMORY_OPS),
    ("ImageSupport", IMAGE_SUPPORT), ("WallClockRate", WALL_CLOCK_RATE),
];
/// A device attribute that only the driver API has.
pub(crate) const VIRTUAL_MEMORY: u32 = 102;
/// A device attribute that only the driver API has.
pub(crate) const STREAM_MEMORY_OPS: u32 = 122;
/// A device attribute that the bridge works out; CUDA has no such number.
pub(crate) const IMAGE_SUPPORT: u32 = 0x4849_0001;
/// A device attribute that the bridge works out; CUDA has no such number.
pub(crate) const WALL_CLOCK_RATE: u32 = 0x4849_0002;

/// CUDA's number for `hipDeviceAttribute{stem}`.
pub(crate) fn device_attribute(stem: &str) -> Option<u32> {
    DEVICE_ATTRIBUTES.iter().find(|(known, _)| *known == stem).map(|&(_, number)| number)
}

fn exceptions(of: &Enum, api: Api) -> Exceptions {
    match ENUMS.iter().find(|(name, _)| *name == of.name) {
        Some((_, exceptions)) => exceptions,
        None if of.name == "hipMemoryType" && api == Api::Driver => DRIVER_MEMORY_TYPES,
        None => &[],
    }
}

pub(crate) fn differs(of: &Enum) -> bool {
    of.name == "hipDeviceAttribute_t"
        || !exceptions(of, Api::Driver).is_empty()
        || FLAGS.iter().any(|(name, ..)| *name == of.name)
}

/// A value that HIP has no name for is left for CUDA to judge.
pub(crate) fn enum_to_cuda(of: &Enum, value: u32, api: Api) -> Result<u32, Gap> {
    let Some(name) = of.name_of(value.into()) else { return Ok(value) };
    let number = match name.strip_prefix("hipDeviceAttribute") {
        Some(stem) => device_attribute(stem),
        None => exceptions(of, api)
            .iter()
            .find(|(known, _)| *known == name)
            .map_or(Some(value), |&(_, number)| number),
    };
    number.ok_or_else(|| Gap::new(name))
}

pub(crate) fn enum_from_cuda(of: &Enum, value: u32, api: Api) -> u32 {
    let name = exceptions(of, api).iter().find(|(_, number)| *number == Some(value));
    name.and_then(|(name, _)| of.value_of(name)).map_or(value, |value| value as u32)
}

/// Flags with a bit that HIP has no name for are left for CUDA to judge.
pub(crate) fn flags_to_cuda(of: &Enum, value: u32) -> Result<u32, Gap> {
    let named = of.values.iter().fold(0, |all, &(_, bits)| all | bits as u32);
    match FLAGS.iter().find(|(name, ..)| *name == of.name) {
        Some(&(_, hints, lacking)) if value & !named == 0 => match value & lacking {
            0 => Ok(value & !hints),
            bits => Err(Gap::new(of.name_of(1 << bits.trailing_zeros()).unwrap_or(of.name))),
        },
        _ => Ok(value),
    }
}

/// A code that HIP has no name for keeps its number, unless HIP uses that number for something else.
pub(crate) fn error_from_cuda(code: Code) -> hipError_t {
    match code {
        18 => hipErrorInvalidTexture,
        20 => hipErrorInvalidChannelDescriptor,
        911 | 912 => hipErrorUnknown,
        _ => hipError_t(code),
    }
}

#[cfg(test)]
mod tests {
    use hiptape_api::model::{self, Abi, Type};

    use super::*;

    fn names(function: &str, param: &str) -> &'static Enum {
        match model::function(Abi::LATEST, function).unwrap().params.field(param).unwrap().ty {
            Type::Enum { of, .. } | Type::Flags { of, .. } => of,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn device_attributes_are_renumbered() {
        let of = names("hipDeviceGetAttribute", "attr");
        for (stem, _) in DEVICE_ATTRIBUTES {
            let name = format!("hipDeviceAttribute{stem}");
            assert_eq!(of.value_of(&name).and_then(|value| of.name_of(value)), Some(&*name));
        }
        assert_eq!(enum_to_cuda(of, hipDeviceAttributeWarpSize.0, Api::Runtime), Ok(10));
        assert!(enum_to_cuda(of, hipDeviceAttributeIsLargeBar.0, Api::Runtime).is_err());
    }

    #[test]
    fn a_node_type_that_only_hip_has_is_a_gap() {
        let node = model::function(Abi::LATEST, "hipGraphNodeGetType").unwrap().params.fields[1].ty;
        let Type::Pointer { to: Type::Enum { of, .. }, .. } = node else { panic!("{node:?}") };
        for kind in [hipGraphNodeTypeMemcpyFromSymbol, hipGraphNodeTypeMemcpyToSymbol] {
            assert!(enum_to_cuda(of, kind.0, Api::Runtime).is_err());
        }
    }

    #[test]
    fn an_error_code_comes_back_as_it_went() {
        let of = names("hipGetErrorName", "hip_error");
        for &(name, value) in of.values {
            let code = enum_to_cuda(of, value as u32, Api::Runtime).unwrap();
            assert_eq!(i64::from(error_from_cuda(code).0), value, "{name}");
        }
    }

    #[test]
    fn release_flags_are_dropped_and_unknown_bits_are_kept() {
        let of = names("hipEventCreateWithFlags", "flags");
        assert_eq!(flags_to_cuda(of, hipEventReleaseToSystem | hipEventDisableTiming), Ok(2));
        assert_eq!(flags_to_cuda(of, u32::MAX), Ok(u32::MAX));
    }

    #[test]
    fn a_flag_that_cuda_lacks_is_a_gap() {
        let gap = flags_to_cuda(names("hipHostMalloc", "flags"), hipHostMallocNumaUser);
        assert_eq!(gap, Err(Gap::new("hipHostMallocNumaUser")));
    }
}
