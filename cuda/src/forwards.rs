//! The HIP functions that are a CUDA function under another name, once their arguments are converted.

/// `hipX` is `cudaX`.
const RUNTIME: &str = "
    ArrayGetInfo CreateChannelDesc CreateSurfaceObject CreateTextureObject DestroySurfaceObject
    DestroyTextureObject DeviceCanAccessPeer DeviceDisablePeerAccess DeviceEnablePeerAccess
    DeviceGetByPCIBusId DeviceGetCacheConfig DeviceGetDefaultMemPool DeviceGetGraphMemAttribute
    DeviceGetLimit DeviceGetMemPool DeviceGetP2PAttribute DeviceGetPCIBusId
    DeviceGetSharedMemConfig DeviceGetStreamPriorityRange DeviceGetTexture1DLinearMaxWidth
    DeviceGraphMemTrim DeviceReset DeviceSetCacheConfig DeviceSetGraphMemAttribute DeviceSetLimit
    DeviceSetMemPool DeviceSetSharedMemConfig DeviceSynchronize DriverGetVersion EventCreate
    EventCreateWithFlags EventDestroy EventElapsedTime EventQuery EventRecord EventRecordWithFlags
    EventSynchronize Free FreeArray FreeAsync FreeHost FreeMipmappedArray FuncGetAttributes
    FuncSetAttribute FuncSetCacheConfig FuncSetSharedMemConfig GetChannelDesc GetDevice
    GetDeviceCount GetDeviceFlags GetErrorName GetErrorString GetFuncBySymbol GetLastError
    GetMipmappedArrayLevel GetSymbolAddress GetSymbolSize GetTextureObjectResourceDesc
    GetTextureObjectResourceViewDesc GetTextureObjectTextureDesc GraphAddChildGraphNode
    GraphAddEmptyNode GraphAddEventRecordNode GraphAddEventWaitNode GraphAddHostNode
    GraphAddKernelNode GraphAddMemAllocNode GraphAddMemFreeNode GraphAddMemcpyNode
    GraphAddMemcpyNode1D GraphAddMemcpyNodeFromSymbol GraphAddMemcpyNodeToSymbol
    GraphAddMemsetNode GraphChildGraphNodeGetGraph GraphClone GraphCreate GraphDebugDotPrint
    GraphDestroy GraphDestroyNode GraphEventRecordNodeGetEvent GraphEventRecordNodeSetEvent
    GraphEventWaitNodeGetEvent GraphEventWaitNodeSetEvent GraphExecChildGraphNodeSetParams
    GraphExecDestroy GraphExecEventRecordNodeSetEvent GraphExecEventWaitNodeSetEvent
    GraphExecGetFlags GraphExecHostNodeSetParams GraphExecKernelNodeSetParams
    GraphExecMemcpyNodeSetParams GraphExecMemcpyNodeSetParams1D
    GraphExecMemcpyNodeSetParamsFromSymbol GraphExecMemcpyNodeSetParamsToSymbol
    GraphExecMemsetNodeSetParams GraphExecNodeSetParams GraphGetNodes GraphGetRootNodes
    GraphHostNodeGetParams GraphHostNodeSetParams GraphInstantiateWithFlags
    GraphInstantiateWithParams GraphKernelNodeGetAttribute
    GraphKernelNodeGetParams GraphKernelNodeSetAttribute GraphKernelNodeSetParams GraphLaunch
    GraphMemAllocNodeGetParams GraphMemFreeNodeGetParams GraphMemcpyNodeGetParams
    GraphMemcpyNodeSetParams GraphMemcpyNodeSetParams1D GraphMemcpyNodeSetParamsFromSymbol
    GraphMemcpyNodeSetParamsToSymbol GraphMemsetNodeGetParams GraphMemsetNodeSetParams
    GraphNodeFindInClone GraphNodeGetEnabled GraphNodeSetEnabled
    GraphNodeSetParams GraphReleaseUserObject GraphRetainUserObject GraphUpload HostAlloc
    HostGetDevicePointer HostGetFlags HostRegister HostUnregister IpcCloseMemHandle
    IpcGetEventHandle IpcGetMemHandle IpcOpenEventHandle IpcOpenMemHandle LaunchHostFunc
    LaunchKernel LaunchKernelExC LibraryEnumerateKernels LibraryGetKernel LibraryGetKernelCount
    LibraryLoadData LibraryUnload Malloc Malloc3D Malloc3DArray MallocArray MallocAsync
    MallocFromPoolAsync MallocHost MallocManaged MallocMipmappedArray MallocPitch MemGetInfo
    MemPoolCreate MemPoolDestroy MemPoolExportPointer MemPoolExportToShareableHandle
    MemPoolGetAccess MemPoolGetAttribute MemPoolImportFromShareableHandle MemPoolImportPointer
    MemPoolSetAccess MemPoolSetAttribute MemPoolTrimTo MemRangeGetAttribute MemRangeGetAttributes
    Memcpy Memcpy2D Memcpy2DArrayToArray Memcpy2DAsync Memcpy2DFromArray Memcpy2DFromArrayAsync
    Memcpy2DToArray Memcpy2DToArrayAsync Memcpy3D Memcpy3DAsync Memcpy3DPeer Memcpy3DPeerAsync
    MemcpyAsync MemcpyFromArray MemcpyFromSymbol MemcpyFromSymbolAsync MemcpyPeer MemcpyPeerAsync
    MemcpyToArray MemcpyToSymbol MemcpyToSymbolAsync Memset Memset2D Memset2DAsync Memset3D
    Memset3DAsync MemsetAsync OccupancyAvailableDynamicSMemPerBlock
    OccupancyMaxActiveBlocksPerMultiprocessor OccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    PeekAtLastError PointerGetAttributes RuntimeGetVersion SetDevice SetDeviceFlags
    SetValidDevices StreamAddCallback StreamAttachMemAsync StreamBeginCapture
    StreamBeginCaptureToGraph StreamCopyAttributes StreamCreate StreamCreateWithFlags
    StreamCreateWithPriority StreamDestroy StreamEndCapture StreamGetAttribute StreamGetDevice
    StreamGetFlags StreamGetId StreamGetPriority StreamIsCapturing StreamQuery StreamSetAttribute
    StreamSynchronize StreamWaitEvent ThreadExchangeStreamCaptureMode UserObjectCreate
    UserObjectRelease UserObjectRetain GraphKernelNodeCopyAttributes
    MemDiscardAndPrefetchBatchAsync MemDiscardBatchAsync MemGetMemPool MemPrefetchBatchAsync
    MemSetMemPool MipmappedArrayGetMemoryRequirements OccupancyMaxActiveClusters
    OccupancyMaxPotentialClusterSize";

/// `hipX` and `hipDrvX` are `cuX`, in the version given. `cudaGraphNodeGetType` fails for a batch of
/// memory operations, so that function is here too.
const DRIVER: &str = "
    Array3DCreate_v2 Array3DGetDescriptor_v2 ArrayCreate_v2 ArrayDestroy ArrayGetDescriptor_v2
    CtxDestroy_v2 CtxDisablePeerAccess CtxEnablePeerAccess CtxGetApiVersion CtxGetCacheConfig
    CtxGetCurrent CtxGetFlags CtxGetSharedMemConfig CtxPopCurrent_v2 CtxPushCurrent_v2
    CtxSetCacheConfig CtxSetCurrent CtxSetSharedMemConfig DeviceComputeCapability DeviceGet
    DeviceGetName DeviceGetUuid_v2 DevicePrimaryCtxGetState DevicePrimaryCtxRelease_v2
    DevicePrimaryCtxReset_v2 DevicePrimaryCtxRetain DevicePrimaryCtxSetFlags_v2 DeviceTotalMem_v2
    DrvGetErrorName DrvGetErrorString DrvGraphAddMemFreeNode DrvGraphAddMemcpyNode
    DrvGraphAddMemsetNode DrvGraphExecMemcpyNodeSetParams DrvGraphExecMemsetNodeSetParams
    DrvGraphMemcpyNodeGetParams DrvGraphMemcpyNodeSetParams DrvLaunchKernelEx
    DrvMemcpy2DUnaligned_v2 DrvMemcpy3D_v2 DrvMemcpy3DAsync_v2 FuncGetAttribute
    GraphAddBatchMemOpNode GraphBatchMemOpNodeGetParams GraphBatchMemOpNodeSetParams
    GraphExecBatchMemOpNodeSetParams Init KernelGetLibrary KernelGetName MemAddressFree
    MemAddressReserve MemAllocHost_v2 MemAllocPitch_v2 MemCreate MemExportToShareableHandle
    MemGetAccess MemGetAddressRange_v2 MemGetAllocationGranularity
    MemGetAllocationPropertiesFromHandle MemGetHandleForAddressRange MemImportFromShareableHandle
    MemMap MemRelease MemRetainAllocationHandle MemSetAccess MemUnmap MemcpyAtoA_v2 MemcpyAtoD_v2
    MemcpyAtoH_v2 MemcpyAtoHAsync_v2 MemcpyDtoA_v2 MemcpyDtoD_v2 MemcpyDtoDAsync_v2 MemcpyDtoH_v2
    MemcpyDtoHAsync_v2 MemcpyHtoA_v2 MemcpyHtoAAsync_v2 MemcpyHtoD_v2 MemcpyHtoDAsync_v2
    MemsetD16_v2 MemsetD16Async MemsetD2D16_v2 MemsetD2D16Async MemsetD2D32_v2 MemsetD2D32Async
    MemsetD2D8_v2 MemsetD2D8Async MemsetD32_v2 MemsetD32Async MemsetD8_v2 MemsetD8Async
    MipmappedArrayCreate MipmappedArrayDestroy MipmappedArrayGetLevel ModuleGetFunction
    ModuleGetFunctionCount ModuleGetGlobal_v2 ModuleLoadData ModuleLoadDataEx ModuleLoadFatBinary
    ModuleUnload StreamBatchMemOp_v2 StreamWriteValue32_v2
    StreamWriteValue64_v2 TexObjectCreate TexObjectDestroy TexObjectGetResourceDesc
    TexObjectGetResourceViewDesc TexObjectGetTextureDesc
    CtxCreate_v2 CtxGetDevice CtxSynchronize GraphNodeGetType
    KernelGetAttribute KernelGetFunction KernelGetParamInfo KernelSetAttribute LibraryGetGlobal
    LibraryGetManaged DrvMemDiscardAndPrefetchBatchAsync DrvMemDiscardBatchAsync";

const RENAMED: &[(&str, &str)] = &[
    ("__hipPopCallConfiguration", "__cudaPopCallConfiguration"),
    ("__hipPushCallConfiguration", "__cudaPushCallConfiguration"),
    ("__hipRegisterFunction", "__cudaRegisterFunction"),
    ("__hipRegisterVar", "__cudaRegisterVar"),
    ("__hipUnregisterFatBinary", "__cudaUnregisterFatBinary"),
    ("hipGetDevicePropertiesR0600", "cudaGetDeviceProperties"),
    ("hipHostFree", "cudaFreeHost"),
    ("hipHostMalloc", "cudaHostAlloc"),
    ("hipMemAdvise_v2", "cudaMemAdvise"),
    ("hipMemPrefetchAsync_v2", "cudaMemPrefetchAsync"),
    ("hipMemcpyParam2D", "cuMemcpy2D_v2"),
    ("hipMemcpyParam2DAsync", "cuMemcpy2DAsync_v2"),
    ("hipModuleLaunchCooperativeKernel", "cuLaunchCooperativeKernel"),
    ("hipModuleLaunchKernel", "cuLaunchKernel"),
    (
        "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor",
        "cuOccupancyMaxActiveBlocksPerMultiprocessor",
    ),
    (
        "hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
        "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
    ),
    ("hipProfilerStart", "cudaProfilerStart"),
    ("hipProfilerStop", "cudaProfilerStop"),
];

/// Each HIP function here, with its CUDA symbol.
fn all() -> impl Iterator<Item = (String, String)> {
    let runtime =
        RUNTIME.split_whitespace().map(|stem| (format!("hip{stem}"), format!("cuda{stem}")));
    let driver = DRIVER.split_whitespace().map(|stem| {
        (
            format!("hip{}", stem.trim_end_matches("_v2")),
            format!("cu{}", stem.trim_start_matches("Drv")),
        )
    });
    runtime.chain(driver).chain(RENAMED.iter().map(|&(hip, cuda)| (hip.into(), cuda.into())))
}

/// The CUDA symbol that a HIP function forwards to.
pub(crate) fn find(name: &str) -> Option<String> {
    all().find(|(hip, _)| hip == name).map(|(_, cuda)| cuda)
}

#[cfg(test)]
mod tests {
    use hiptape_api::model::{self, Abi};

    use super::*;

    #[test]
    fn each_forward_is_a_hip_function_with_no_other_route() {
        for (hip, cuda) in all() {
            assert!(model::function(Abi::LATEST, &hip).is_some(), "{hip}");
            assert!(crate::translations::find(&hip).is_none(), "{hip}");
            assert_eq!(find(&hip), Some(cuda));
        }
    }

    #[test]
    fn a_driver_function_keeps_its_version_and_loses_its_marker() {
        assert_eq!(find("hipDrvMemcpy3D").as_deref(), Some("cuMemcpy3D_v2"));
    }
}
