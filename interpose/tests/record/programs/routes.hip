// Finds HIP's functions in each way that a linked program can.

#include "cases.h"

#include <dlfcn.h>

static void set_device(void* function, int device) {
  REQUIRE(function == reinterpret_cast<void*>(hipSetDevice));
  (void)reinterpret_cast<decltype(&hipSetDevice)>(function)(device);
}

CASE(loader) {
  void* library = dlopen(std::getenv("HIPTAPE_LIBRARY"), RTLD_NOW);
  void* scopes[] = {RTLD_DEFAULT, RTLD_NEXT, library, dlopen(nullptr, RTLD_NOW)};
  int device = 0;
  for (void* scope : scopes) {
    set_device(dlsym(scope, "hipSetDevice"), device++);
    set_device(dlvsym(scope, "hipSetDevice", "hip_4.2"), device++);
    REQUIRE(dlerror() == nullptr);
    REQUIRE(dlvsym(scope, "hipSetDevice", "hip_1.0") == nullptr && dlerror() != nullptr);
    // This one came with ROCm 7.
    REQUIRE(dlsym(scope, "hipLibraryUnload") == nullptr && dlerror() != nullptr);
    REQUIRE(dlsym(scope, "hipNoSuchFunction") == nullptr && dlerror() != nullptr);
  }
}
