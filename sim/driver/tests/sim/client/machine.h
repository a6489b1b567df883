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

CHECK(attachment_of_the_first_gpu) {
  int count;
  hipDeviceProp_t properties;
  HIP(hipGetDeviceCount(&count));
  HIP(hipGetDeviceProperties(&properties, 0));
  std::printf("%s, wave%d, %s BAR", properties.gcnArchName, properties.warpSize,
              properties.isLargeBar ? "large" : "small");
  if (properties.integrated) std::printf(", integrated");
  if (count > 1) {
    constexpr unsigned HSA_AMD_LINK_INFO_TYPE_XGMI = 4;
    unsigned link, hops;
    HIP(hipExtGetLinkTypeAndHopCount(0, 1, &link, &hops));
    std::printf(link == HSA_AMD_LINK_INFO_TYPE_XGMI ? ", XGMI" : ", PCIe");
  }
  std::printf("\n");
}

// ROCm SMI reads sysfs alone, before any runtime has started.
CHECK(smi_lists_the_gpus) {
  void* smi = dlopen(std::getenv("ROCM_SMI"), RTLD_NOW);
  REQUIRE(smi != nullptr);
  auto call = [&](const char* name, auto... arguments) {
    REQUIRE(reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(smi, name))(arguments...) == 0);
  };
  uint32_t count;
  call("rsmi_init", uint64_t{0});
  call("rsmi_num_monitor_devices", &count);
  for (uint32_t gpu = 0; gpu < count; ++gpu) {
    uint16_t device;
    uint64_t address;
    call("rsmi_dev_id_get", gpu, &device);
    call("rsmi_dev_pci_id_get", gpu, &address);
    std::printf("device %x on bus %d\n", device, int(address >> 8 & 0xff));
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
