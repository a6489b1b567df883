/* What the code generator parses: HIP's public headers, as C, and the functions that the runtimes
   export but those headers declare only for C++ or not at all. */
#define __HIP_PLATFORM_AMD__
#include <stdbool.h>
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#if HIP_VERSION_MAJOR >= 7
#include <hip/hip_deprecated.h>
#include <hip/hip_gl_interop.h>

#undef hipGetDeviceProperties
#undef hipChooseDevice
hipError_t hipGetDeviceProperties(hipDeviceProp_tR0000* prop, int deviceId);
hipError_t hipChooseDevice(int* device, const hipDeviceProp_tR0000* prop);

void** __hipRegisterFatBinary(const void* data);
void __hipUnregisterFatBinary(void** modules);
void __hipRegisterFunction(void** modules, const void* hostFunction, const char* deviceFunction,
                           const char* deviceName, unsigned threadLimit, void* tid, void* bid,
                           void* blockDim, void* gridDim, void* wSize);
void __hipRegisterVar(void** modules, void* var, const char* hostVar, const char* deviceVar, int ext,
                      size_t size, int constant, int global);
void __hipRegisterManagedVar(void** modules, void** pointer, const void* init_value, const char* name,
                             size_t size, unsigned align);
void __hipRegisterSurface(void** modules, void* var, const char* hostVar, const char* deviceVar,
                          int type, int ext);
void __hipRegisterTexture(void** modules, void* var, const char* hostVar, const char* deviceVar,
                          int type, int norm, int ext);
void __hipGetPCH(const char** pch, unsigned* size);
const char* hipGetCmdName(unsigned op);
void hipRegisterTracerCallback(const void* function);

#define HCC_LAUNCH                                                                                  \
  hipFunction_t f, uint32_t globalWorkSizeX, uint32_t globalWorkSizeY, uint32_t globalWorkSizeZ,    \
      uint32_t localWorkSizeX, uint32_t localWorkSizeY, uint32_t localWorkSizeZ,                    \
      size_t sharedMemBytes, hipStream_t hStream, void **kernelParams, void **extra,                \
      hipEvent_t startEvent, hipEvent_t stopEvent
hipError_t hipHccModuleLaunchKernel(HCC_LAUNCH);
hipError_t hipHccModuleLaunchKernel_cxx(HCC_LAUNCH);
hipError_t hipExtModuleLaunchKernel(HCC_LAUNCH, uint32_t flags);
hipError_t hipExtModuleLaunchKernel_cxx(HCC_LAUNCH, uint32_t flags);

#define HIPTAPE_LATEST_HEADERS
#endif
