/* What ROCm 7.14 exports beyond the newest headers that can be fetched. */

typedef struct ihipExecutionCtx_t* hipExecutionCtx_t;
typedef struct ihipDevResourceDesc_t* hipDevResourceDesc_t;

typedef enum {
  hipDevResourceTypeInvalid = 0,
  hipDevResourceTypeSm = 1,
  hipDevResourceTypeWorkqueueConfig = 1000,
  hipDevResourceTypeWorkqueue = 10000
} hipDevResourceType;
typedef enum { hipDevSmResourceGroupDefault, hipDevSmResourceGroupBackfill } hipDevSmResourceGroup_flags;
typedef enum {
  hipDevSmResourceSplitIgnoreSmCoscheduling = 1,
  hipDevSmResourceSplitMaxPotentialClusterSize = 2
} hipDevSmResourceSplitByCount_flags;
typedef enum {
  hipDevWorkqueueConfigScopeDeviceCtx,
  hipDevWorkqueueConfigScopeGreenCtxBalanced
} hipDevWorkqueueConfigScope;

typedef struct { unsigned smCount, minSmPartitionSize, smCoscheduledAlignment, flags; } hipDevSmResource;
typedef struct {
  int device;
  unsigned wqConcurrencyLimit;
  hipDevWorkqueueConfigScope sharingScope;
} hipDevWorkqueueConfigResource;
typedef struct {
  hipDevResourceType type;
  unsigned char _internal_padding[92];
  union {
    hipDevSmResource sm;
    hipDevWorkqueueConfigResource wqConfig;
    unsigned char _oversize[40];
  };
  void* nextResource;
} hipDevResource;
typedef struct {
  unsigned smCount, coscheduledSmCount, preferredCoscheduledSmCount, flags, reserved[12];
} hipDevSmResourceGroupParams;
typedef struct { size_t alignment, size; } hipArrayMemoryRequirements;

hipError_t hipDeviceGetDevResource(hipDevice_t device, hipDevResource* resource, hipDevResourceType type);
hipError_t hipStreamGetDevResource(hipStream_t hStream, hipDevResource* resource, hipDevResourceType type);
hipError_t hipDevSmResourceSplitByCount(hipDevResource* groups, unsigned* nbGroups, const hipDevResource* input,
                                        hipDevResource* remainder, unsigned flags, unsigned minCount);
hipError_t hipDevSmResourceSplit(hipDevResource* groups, unsigned nbGroups, const hipDevResource* input,
                                 hipDevResource* remainder, unsigned flags,
                                 hipDevSmResourceGroupParams* groupParams);
hipError_t hipDevResourceGenerateDesc(hipDevResourceDesc_t* phDesc, hipDevResource* resources, unsigned nbResources);
hipError_t hipGreenCtxCreate(hipExecutionCtx_t* ctx, hipDevResourceDesc_t desc, int device, unsigned flags);
hipError_t hipDeviceGetExecutionCtx(hipExecutionCtx_t* ctx, int device);
hipError_t hipExecutionCtxDestroy(hipExecutionCtx_t ctx);
hipError_t hipExecutionCtxGetDevResource(hipExecutionCtx_t ctx, hipDevResource* resource, hipDevResourceType type);
hipError_t hipExecutionCtxGetDevice(int* device, hipExecutionCtx_t ctx);
hipError_t hipExecutionCtxGetId(hipExecutionCtx_t ctx, unsigned long long* ctxId);
hipError_t hipExecutionCtxRecordEvent(hipExecutionCtx_t ctx, hipEvent_t event);
hipError_t hipExecutionCtxStreamCreate(hipStream_t* stream, hipExecutionCtx_t greenctx, unsigned flags, int priority);
hipError_t hipExecutionCtxSynchronize(hipExecutionCtx_t ctx);
hipError_t hipExecutionCtxWaitEvent(hipExecutionCtx_t ctx, hipEvent_t event);

hipError_t hipKernelGetAttribute(int* pi, hipFunction_attribute attrib, hipKernel_t kernel, hipDevice_t dev);
hipError_t hipKernelSetAttribute(hipFunction_attribute attrib, int value, hipKernel_t kernel, hipDevice_t dev);
hipError_t hipKernelGetFunction(hipFunction_t* pFunc, hipKernel_t kernel);
hipError_t hipKernelGetParamInfo(hipKernel_t kernel, size_t paramIndex, size_t* paramOffset, size_t* paramSize);
hipError_t hipLibraryGetGlobal(void** dptr, size_t* bytes, hipLibrary_t library, const char* name);
hipError_t hipLibraryGetManaged(void** dptr, size_t* bytes, hipLibrary_t library, const char* name);
hipError_t hipOccupancyMaxActiveClusters(int* numClusters, const void* f, const hipLaunchConfig_t* config);
hipError_t hipOccupancyMaxPotentialClusterSize(int* clusterSize, const void* f, const hipLaunchConfig_t* config);

#define RANGES void **dev_ptrs, size_t *sizes, size_t count
#define PLACES hipMemLocation *prefetchLocs, size_t *prefetchLocIdxs, size_t numPrefetchLocs
hipError_t hipMemPrefetchBatchAsync(RANGES, PLACES, unsigned long long flags, hipStream_t stream);
hipError_t hipMemDiscardAndPrefetchBatchAsync(RANGES, PLACES, unsigned long long flags, hipStream_t stream);
hipError_t hipDrvMemDiscardAndPrefetchBatchAsync(RANGES, PLACES, unsigned long long flags, hipStream_t stream);
hipError_t hipMemDiscardBatchAsync(RANGES, unsigned long long flags, hipStream_t stream);
hipError_t hipDrvMemDiscardBatchAsync(RANGES, unsigned long long flags, hipStream_t stream);
hipError_t hipMemGetMemPool(hipMemPool_t* pool, hipMemLocation* location, hipMemAllocationType type);
hipError_t hipMemSetMemPool(hipMemLocation* location, hipMemAllocationType type, hipMemPool_t pool);
hipError_t hipMipmappedArrayGetMemoryRequirements(hipArrayMemoryRequirements* memoryRequirements,
                                                  hipMipmappedArray_t mipmap, hipDevice_t device);

hipError_t hipGetProcAddress_spt(const char* symbol, void** pfn, int hipVersion, uint64_t flags,
                                 hipDriverProcAddressQueryResult* symbolStatus);
hipError_t hipExtEnableLogging(void);
hipError_t hipExtDisableLogging(void);
hipError_t hipExtSetLoggingParams(size_t log_level, size_t log_size, size_t log_mask);
hipError_t hipProfilerEnableExt(uint64_t* start_record_id, uint64_t state);
hipError_t hipProfilerDisableExt(uint64_t* end_record_id);
hipError_t hipProfilerGetRecordsExt(const void** chunks, size_t* chunk_count, size_t* chunk_size, size_t* total_count);
hipError_t hipProfilerRegisterChunkCallbackExt(const void* cb, void* user_data);
void __hipOnError(const void* err_info);
