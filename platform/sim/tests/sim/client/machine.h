// What the simulated machine looks like.
#pragma once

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
