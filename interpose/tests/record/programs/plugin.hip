// A plugin that calls HIP while it loads, and by a tail call.

#include <dlfcn.h>
#include <hip/hip_runtime_api.h>

static int count;
static const hipError_t while_loading = hipGetDeviceCount(&count);

extern "C" int version(int* number) { return hipRuntimeGetVersion(number); }

extern "C" int version_by_look_up(int* number) {
  return reinterpret_cast<decltype(&version)>(dlsym(RTLD_DEFAULT, "hipDriverGetVersion"))(number);
}
