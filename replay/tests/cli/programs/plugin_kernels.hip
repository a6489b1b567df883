// A library with device code, which `plugin_host.hip` opens and may leave unused.
#include <hip/hip_runtime.h>

__device__ int library_value = 7;

__global__ void triple(int* value) { *value *= 3; }

extern "C" void launch(int* value) { triple<<<1, 1>>>(value); }

extern "C" void read_variable(int* value) {
    (void)hipMemcpyFromSymbol(value, HIP_SYMBOL(library_value), sizeof(int), 0, hipMemcpyDeviceToDevice);
}

extern "C" void describe(int*) {
    hipFuncAttributes attributes;
    (void)hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(triple));
}
