// What the simulated machine looks like.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>

#include "check.h"

CHECK(machine_description) {
  int count;
  HIP(hipGetDeviceCount(&count));
  for (int device = 0; device < count; ++device) {
    hipDeviceProp_t properties;
    HIP(hipGetDeviceProperties(&properties, device));
    std::printf("%s, %s, %zu MiB, %d processors, bus %d\n", properties.name, properties.gcnArchName,
                properties.totalGlobalMem / MIB, properties.multiProcessorCount,
                properties.pciBusID);
  }
}

// A library that is opened by name is out of a preload's reach, except through its system calls.
CHECK(libdrm_works_when_it_is_opened_by_name) {
  HIP(hipInit(0));
  void* libdrm = dlopen("libdrm_amdgpu.so.1", RTLD_NOW);
  REQUIRE(libdrm != nullptr);
  auto initialize = reinterpret_cast<int (*)(int, unsigned*, unsigned*, void**)>(
      dlsym(libdrm, "amdgpu_device_initialize"));
  auto name = reinterpret_cast<const char* (*)(void*)>(dlsym(libdrm, "amdgpu_get_marketing_name"));
  unsigned major, minor;
  void* device;
  REQUIRE(initialize(open("/dev/dri/renderD128", O_RDWR), &major, &minor, &device) == 0);
  std::printf("%s\n", name(device));
  REQUIRE(open("/dev/dri/renderD129", O_RDWR) == -1);
}
