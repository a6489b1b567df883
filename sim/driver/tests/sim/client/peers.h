// Two GPUs.
#pragma once

#include "memory.h"

CHECK(peers_have_their_own_memory) {
  size_t before = free_memory();
  HIP(hipSetDevice(1));
  int* remote = device_array(16 * MIB);
  require_usable(remote, 1024);
  HIP(hipSetDevice(0));
  REQUIRE(free_memory() > before - 16 * MIB);
}

CHECK(peers_copy_and_reach_each_other) {
  constexpr size_t COUNT = MIB;
  int* local = device_array(COUNT);
  upload(local, sequence(COUNT));
  HIP(hipSetDevice(1));
  int* remote = device_array(COUNT);
  HIP(hipMemcpyPeer(remote, 1, local, 0, COUNT * sizeof(int)));
  HIP(hipDeviceSynchronize());
  HIP(hipSetDevice(0));
  HIP(hipDeviceEnablePeerAccess(1, 0));
  increment_all(remote, COUNT);
  REQUIRE(download(remote, COUNT) == sequence(COUNT, 1));
}
