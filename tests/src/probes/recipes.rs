//! One valid call of each function, as data.
//!
//! A setting is `path=value`. The path is the end of a field's path, such as `extent.width`. The value is
//! a number, an enumerator, `null`, `'text`, or `$fixture`; any but `null` goes through a pointer to what
//! it points to. `first=$fixture` makes one beforehand. A field with no setting is zero.

/// Functions that compilers and tools call, with arguments that cannot be wrong, and the compiler's.
pub(super) const UNPROBED: &str = "__hipRegister* __hipUnregister* __hipOnError hiprtc*";

pub(super) const TWO_GPUS: &str = "*Peer* hipDeviceGetP2PAttribute hipExtGetLinkTypeAndHopCount";

/// Functions that leave something behind for the whole process, so that each probe needs its own.
pub(super) const ALONE: &str = "
    *ablePeerAccess hipDeviceReset hipDeviceSetLimit hipDeviceSetMemPool hipDevicePrimaryCtxRe*
    hipStreamBeginCapture* hipStreamEndCapture hipStreamUpdateCaptureDependencies hipSetDeviceFlags
    hipMemPoolDestroy hipMemSetMemPool hipExt*Logging* hipProfiler*Ext";

/// Functions that begin, need or destroy a capture of their own.
pub(super) const NOT_IN_CAPTURE: &str =
    "hipDeviceReset hipStreamBeginCapture* hipStreamEndCapture hipStreamUpdateCaptureDependencies";

/// By `Struct.member`, by C type, by name, and by `<kind>`, in that order.
pub(super) const DEFAULTS: &str = "
    <address>=$device <count>=1 <pitch>=256 <allocation>=$allocation <array>=$array <context>=$context
    <event>=$event <exec>=$exec <function>=$stub <graph>=$graph <library>=$library <link>=$link
    <mipmap>=$mipmap <module>=$module <node>=$empty_node <pool>=$pool <stream>=$stream <surface>=$surface
    <symbol>=$symbol <texture>=$texture <texture_ref>=$texture_ref <user_object>=$user_object
    hipExecutionCtx_t=$green hipDevResourceDesc_t=$description hipDevResourceType=hipDevResourceTypeSm
    hipFunction_t=$function hipKernel_t=$kernel hipMemcpyKind=hipMemcpyDeviceToDevice
    hipArray_Format=HIP_AD_FORMAT_FLOAT hipChannelFormatKind=hipChannelFormatKindFloat
    hipMemAllocationType=hipMemAllocationTypePinned hipMemLocationType=hipMemLocationTypeDevice
    hipMemAccessFlags=hipMemAccessFlagsProtReadWrite hipMemoryType=hipMemoryTypeDevice
    hipMemcpySrcAccessOrder=hipMemcpySrcAccessOrderStream
    hipMemcpy3DOperandType=hipMemcpyOperandTypePointer hipStreamBatchMemOpType=hipStreamMemOpWriteValue32

    size=64 sizeBytes=64 sizes=64 count=64 ByteCount=64 bytes=64 bytesize=64 sizeInBytes=64 len=64
    width=16 Width=16 xsize=16 widthInBytes=16 WidthInBytes=16 height=4 Height=4 ysize=4 depth=2 Depth=2
    src=$other_device srcHost=null dstHost=null kname='fill fname=$code_path fileName=$code_path
    NumChannels=1 NumPackedComponents=1 hipChannelFormatDesc.x=32 elementSize=4 elementSizeBytes=4
    dim3.x=1 dim3.y=1 dim3.z=1 gridDimX=1 gridDimY=1 gridDimZ=1 blockDimX=1 blockDimY=1 blockDimZ=1
    globalWorkSizeX=1 globalWorkSizeY=1 globalWorkSizeZ=1 localWorkSizeX=1 localWorkSizeY=1
    localWorkSizeZ=1 blockSize=64 numBlocks=1 startEvent=null stopEvent=null attrs=null numAttrs=0
    options=null optionValues=null numOptions=0 jitOptions=null jitOptionsValues=null numJitOptions=0
    libraryOptions=null libraryOptionValues=null numLibraryOptions=0 dependencyData=null

    hipMemcpy3DParms.srcArray=null hipMemcpy3DParms.dstArray=null
    hipMemcpy3DPeerParms.srcArray=null hipMemcpy3DPeerParms.dstArray=null
    hip_Memcpy2D.srcArray=null hip_Memcpy2D.dstArray=null hip_Memcpy2D.srcDevice=$other_device
    HIP_MEMCPY3D.srcArray=null HIP_MEMCPY3D.dstArray=null HIP_MEMCPY3D.srcDevice=$other_device
    srcHeight=4 dstHeight=4 hipMemsetParams.height=1 HIP_MEMSET_NODE_PARAMS.height=1
    hipMemAllocNodeParams.dptr=null accessDescs=null hipMemAllocNodeParams.accessDescCount=0
    hipGraphInstantiateParams.errNode_out=null uploadStream=null";

/// Each fixture is `function[.field] settings`: that function's valid call, made once per probe. Those
/// that no HIP function provides are in `arguments.rs`.
pub(super) const FIXTURES: &[(&str, &str)] = &[
    ("device", "hipMalloc size=65536"),
    ("other_device", "hipMalloc size=65536"),
    ("filled", "hipMemcpyHtoD.dst sizeBytes=65536"),
    ("pinned", "hipHostMalloc size=4096"),
    ("managed", "hipMallocManaged size=4096"),
    ("registered", "hipHostRegister.hostPtr"),
    ("pooled", "hipMallocAsync"),
    ("pool", "hipMemPoolCreate"),
    ("shared_pool", "hipMemPoolCreate handleTypes=hipMemHandleTypePosixFileDescriptor"),
    ("shared_pooled", "hipMallocFromPoolAsync mem_pool=$shared_pool"),
    ("allocation", "hipMemCreate"),
    ("shared_allocation", "hipMemCreate requestedHandleType=hipMemHandleTypePosixFileDescriptor"),
    ("reserved", "hipMemAddressReserve"),
    ("mapped", "hipMemMap.ptr"),
    ("accessible", "hipMemSetAccess.ptr"),
    ("array", "hipMallocArray flags=2"),
    ("other_array", "hipMallocArray"),
    ("line", "hipMallocArray height=0"),
    ("other_line", "hipMallocArray height=0"),
    ("filled_line", "hipMemcpyHtoA.dstArray"),
    ("mipmap", "hipMallocMipmappedArray"),
    ("texture", "hipCreateTextureObject"),
    ("surface", "hipCreateSurfaceObject"),
    ("bound", "hipBindTexture.tex"),
    ("bound_to_array", "hipBindTextureToArray.tex"),
    ("formatted", "hipTexRefSetFormat.texRef texRef=$module_reference"),
    ("stream", "hipStreamCreate"),
    ("other_stream", "hipStreamCreate"),
    ("capturing", "hipStreamBeginCapture.stream mode=hipStreamCaptureModeRelaxed"),
    ("event", "hipEventCreate"),
    ("other_event", "hipEventCreate"),
    ("shared_event", "hipEventCreateWithFlags flags=6"),
    ("recorded", "hipEventRecord.event"),
    ("other_recorded", "hipEventRecord.event event=$other_event"),
    ("drained", "hipStreamSynchronize.stream"),
    ("context", "hipCtxCreate"),
    ("peer_context", "hipDevicePrimaryCtxRetain dev=1"),
    ("retained", "hipDevicePrimaryCtxRetain"),
    ("description", "hipDevResourceGenerateDesc"),
    ("green", "hipGreenCtxCreate"),
    ("peer_enabled", "hipDeviceEnablePeerAccess.peerDeviceId"),
    ("bus_id", "hipDeviceGetPCIBusId"),
    ("module", "hipModuleLoadData"),
    ("function", "hipModuleGetFunction"),
    ("globals", "hipModuleLoad fname=$globals_path"),
    ("textures", "hipModuleLoad fname=$texture_path"),
    ("module_reference", "hipModuleGetTexRef"),
    ("library", "hipLibraryLoadData"),
    ("kernel", "hipLibraryGetKernel"),
    ("globals_library", "hipLibraryLoadFromFile fileName=$globals_path"),
    ("link", "hipLinkCreate"),
    ("configured", "hipConfigureCall.stream"),
    ("pushed", "__hipPushCallConfiguration.stream"),
    ("first_argument", "hipSetupArgument.size first=$configured"),
    ("second_argument", "hipSetupArgument.size first=$first_argument size=4 offset=8"),
    ("graph", "hipGraphCreate"),
    ("child", "hipGraphCreate"),
    ("clone", "hipGraphClone"),
    ("exec", "hipGraphInstantiate"),
    ("edge", "hipGraphAddDependencies.graph"),
    ("empty_node", "hipGraphAddEmptyNode pDependencies=null numDependencies=0"),
    ("other_node", "hipGraphAddEmptyNode pDependencies=null numDependencies=0"),
    ("alloc_node", "hipGraphAddMemAllocNode"),
    ("allocated", "hipGraphAddMemAllocNode.pNodeParams.dptr"),
    ("batch_node", "hipGraphAddBatchMemOpNode"),
    ("child_node", "hipGraphAddChildGraphNode"),
    ("copy_node", "hipGraphAddMemcpyNode"),
    ("driver_copy_node", "hipDrvGraphAddMemcpyNode"),
    ("line_copy_node", "hipGraphAddMemcpyNode1D"),
    ("from_symbol_node", "hipGraphAddMemcpyNodeFromSymbol"),
    ("to_symbol_node", "hipGraphAddMemcpyNodeToSymbol"),
    ("fill_node", "hipGraphAddMemsetNode"),
    ("free_node", "hipGraphAddMemFreeNode"),
    ("host_node", "hipGraphAddHostNode"),
    ("kernel_node", "hipGraphAddKernelNode"),
    ("other_kernel_node", "hipGraphAddKernelNode"),
    ("record_node", "hipGraphAddEventRecordNode"),
    ("wait_node", "hipGraphAddEventWaitNode"),
    ("user_object", "hipUserObjectCreate"),
    ("graphs_object", "hipGraphRetainUserObject.object"),
];

/// What differs from the defaults, for each function that a pattern matches.
#[rustfmt::skip]
pub(super) const FUNCTIONS: &[(&str, &str)] = &[
    // Devices and contexts
    ("hipDeviceGetAttribute", "attr=hipDeviceAttributeWarpSize"),
    ("hipDeviceGetByPCIBusId", "pciBusId=$bus_id"),
    ("hipDeviceSetLimit", "value=1024"),
    ("hipSetValidDevices", "len=1"),
    ("hipDevicePrimaryCtxRelease hipDevicePrimaryCtxReset", "first=$retained"),
    ("hipCtxGet* hipCtxSet* hipCtxPop* hipCtxSynchronize hipCtx*PeerAccess", "first=$context"),
    ("*Peer* hipDeviceGetP2PAttribute", "peerDeviceId=1 peerCtx=$peer_context"),
    ("hipDeviceGetP2PAttribute", "dstDevice=1 attr=hipDevP2PAttrAccessSupported"),
    ("hipDeviceDisablePeerAccess", "first=$peer_enabled"),
    ("hipExtGetLinkTypeAndHopCount", "device2=1"),
    ("hipGetProcAddress hipGetDriverEntryPoint", "symbol='hipMalloc hipVersion=600"),

    ("hipDevSmResourceSplit* hipDevResourceGenerateDesc", "smCount=2 minSmPartitionSize=2 smCoscheduledAlignment=2 minCount=2"),

    // Streams and events
    ("hipExtStreamCreateWithCUMask", "cuMask=1"),
    ("hipExtStreamGetCUMask", "cuMaskSize=16"),
    ("hipStreamCopyAttributes", "src=$other_stream"),
    ("hipStream?etAttribute", "attr=hipLaunchAttributeSynchronizationPolicy value=1"),
    ("hipStreamWaitValue*", "ptr=$pinned mask=-1"),
    ("hipStreamWaitEvent hipEventSynchronize", "event=$recorded"),
    ("hipEventQuery", "first=$recorded first=$drained"),
    ("hipStreamQuery", "first=$drained"),
    ("hipEventElapsedTime", "first=$recorded first=$other_recorded first=$drained stop=$other_event"),
    ("hipIpcGetEventHandle", "event=$shared_event"),
    ("hipStreamEndCapture hipStreamUpdateCaptureDependencies", "first=$capturing"),
    ("hipStreamBeginCaptureToGraph hipStreamUpdateCaptureDependencies", "dependencies=null numDependencies=0"),

    // Memory
    ("hipFreeHost hipHostFree", "ptr=$pinned"),
    ("hipHostGet*", "hstPtr=$pinned hostPtr=$pinned"),
    ("hipHostRegister", "hostPtr=$host sizeBytes=4096"),
    ("hipHostUnregister", "hostPtr=$registered"),
    ("hipMallocManaged hipStreamAttachMemAsync", "flags=1"),
    ("hipMemAdvise* hipMemPrefetch* hipMemRange* hipStreamAttachMemAsync", "dev_ptr=$managed count=4096"),
    ("*MemDiscard* hipMemPrefetchBatchAsync", "dev_ptrs=$managed sizes=4096 count=1"),
    ("hipMemAdvise*", "advice=hipMemAdviseSetReadMostly"),
    ("hipMemRange*", "attribute=hipMemRangeAttributeReadMostly attributes=hipMemRangeAttributeReadMostly data_size=4 data_sizes=4"),
    ("hip*PointerGetAttribute*", "attribute=HIP_POINTER_ATTRIBUTE_MEMORY_TYPE attributes=HIP_POINTER_ATTRIBUTE_MEMORY_TYPE"),
    ("hipPointerSetAttribute", "attribute=HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS value=1"),
    ("hipFreeAsync", "dev_ptr=$pooled"),
    ("hipMemPool?etAttribute", "attr=hipMemPoolAttrReleaseThreshold"),
    ("hipMemPoolExportToShareableHandle", "mem_pool=$shared_pool"),
    ("hipMemPoolExportPointer", "dev_ptr=$shared_pooled"),
    ("hipMemExportToShareableHandle", "handle=$shared_allocation"),
    ("*ShareableHandle", "handleType=hipMemHandleTypePosixFileDescriptor handle_type=hipMemHandleTypePosixFileDescriptor"),
    ("hipMemGetHandleForAddressRange", "size=65536 handleType=hipMemRangeHandleTypeDmaBufFd"),
    ("hipMemAddress* hipMemCreate hipMemMap hipMemUnmap hipMemSetAccess", "size=2097152 addr=null ptr=$mapped"),
    ("hipMemAddressFree hipMemMap", "devPtr=$reserved ptr=$reserved"),
    ("hipMemGetAccess hipMemRetainAllocationHandle", "ptr=$accessible addr=$mapped"),

    // Copies
    ("hipMemcpyHto*", "src=$host srcHost=$host"),
    ("hipMemcpy?toH*", "dst=$host dstHost=$host"),
    ("hipMemcpyDtoH*", "src=$filled"),
    ("hipMemcpyAto* hipMemcpy?toA*", "srcArray=$filled_line dstArray=$line"),
    ("hipMemcpyAtoA", "dstArray=$other_line"),
    ("hipMemcpy2DFromArray*", "src=$array"),
    ("hipMemcpy2DArrayToArray", "src=$other_array"),
    ("*Symbol*", "sizeBytes=16 count=16"),
    ("hipMemcpy3D* *MemcpyNode*", "srcPtr.ptr=$other_device src.op.ptr.ptr=$other_device"),
    ("hipMemcpyBatchAsync", "srcs=$other_device"),

    // Arrays and textures
    ("hipCreateChannelDesc", "x=32"),
    ("*Mipmapped*", "numLevels=2 numMipmapLevels=2"),
    ("hipCreateTextureObject hipTexObjectCreate", "pResViewDesc=null"),
    ("hipBindTexture", "size=256"),
    ("hipUnbindTexture hipTexRefGetAddress hipGetTextureAlignmentOffset", "first=$bound"),
    ("hipTexRefGetArray", "first=$bound_to_array"),
    ("hipTexRefSetAddress hipTexRefSetAddress2D hipTexRefSet*Array", "texRef=$formatted tex=$formatted flags=1 Flags=1"),

    // Code
    ("hipModuleGetGlobal", "hmod=$globals name='table"),
    ("hipModuleGetTexRef", "hmod=$textures name='texture_reference"),
    ("hipLibraryGetKernel", "name='fill"),
    ("hipLibraryGetGlobal hipLibraryGetManaged", "library=$globals_library name='table"),
    ("hipKernelSetAttribute", "attrib=HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES value=1024"),
    ("hipLinkAdd*", "path='absent name='absent"),
    ("hipFuncSetAttribute", "attr=hipFuncAttributeMaxDynamicSharedMemorySize value=1024"),
    ("__hipPopCallConfiguration", "first=$pushed"),
    ("hipSetupArgument", "first=$configured arg=$device size=8"),
    ("hipLaunchByPtr", "first=$second_argument"),

    // Graphs
    ("hipGraphInstantiate* hipGraphClone hipGraphGet* hipGraphDebugDotPrint", "first=$empty_node"),
    ("hipGraphInstantiate", "pErrorNode=null pLogBuffer=null"),
    ("hipGraphDebugDotPrint", "path='graph.dot"),
    ("hipGraph*Dependencies", "to=$other_node"),
    ("hipGraphRemoveDependencies hipGraphGetEdges hipGraphNodeGetDependentNodes", "first=$edge"),
    ("hipGraphNodeGetDependencies", "first=$edge node=$other_node"),
    ("hipGraphNodeFindInClone", "clonedGraph=$clone"),
    ("hipDeviceSetGraphMemAttribute", "attr=hipGraphMemAttrUsedMemHigh"),
    ("hip*UserObject*", "initialRefcount=2 count=1"),
    ("hipUserObjectCreate", "flags=1 ptr=$host"),
    ("hipGraphReleaseUserObject", "object=$graphs_object"),
    ("*BatchMemOpNode?etParams", "hNode=$batch_node"),
    ("*ChildGraphNode*", "node=$child_node childGraph=$child"),
    ("*EventRecordNode?etEvent", "node=$record_node hNode=$record_node"),
    ("*EventWaitNode?etEvent", "node=$wait_node hNode=$wait_node"),
    ("*HostNode?etParams", "node=$host_node"),
    ("*KernelNode?et* hipGraphNode?etEnabled", "node=$kernel_node hNode=$kernel_node"),
    ("hipGraphKernelNode?etAttribute", "attr=hipLaunchAttributeCooperative"),
    ("hipGraphKernelNodeCopyAttributes", "hSrc=$kernel_node hDst=$other_kernel_node"),
    ("hipGraphMemAllocNodeGetParams", "node=$alloc_node"),
    ("hipGraphMemFreeNodeGetParams", "node=$free_node"),
    ("*AddMemFreeNode", "dev_ptr=$allocated dptr=$allocated"),
    ("*MemcpyNode?etParams", "node=$copy_node hNode=$driver_copy_node"),
    ("*MemcpyNodeSetParams1D", "node=$line_copy_node"),
    ("*MemcpyNodeSetParamsFromSymbol", "node=$from_symbol_node"),
    ("*MemcpyNodeSetParamsToSymbol", "node=$to_symbol_node"),
    ("*MemsetNode?etParams hipGraphNodeSetParams hipGraphExecNodeSetParams", "node=$fill_node hNode=$fill_node"),
    ("hipGraphAddNode hipGraphNodeSetParams hipGraphExecNodeSetParams", "nodeParams.type=hipGraphNodeTypeMemset"),
];
