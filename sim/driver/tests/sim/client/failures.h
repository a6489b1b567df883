// Kernels that go wrong. Each check should end the process.
#pragma once

#include <sys/mman.h>

#include <cassert>

#include "check.h"

// Waits for the runtime to deal with a failure. The newest ones leave the process running.
inline void exit_with_the_error() {
  std::fprintf(stderr, "synchronised: %s\n", hipGetErrorName(hipDeviceSynchronize()));
  std::_Exit(3);
}

__global__ void overrun(int* values, size_t count) {
  if (blockIdx.x == 2 && threadIdx.x == 5) values[count + 4] = 1;
}

CHECK(failure_overrun) {
  overrun<<<4, 32>>>(device_array(MIB), MIB);
  exit_with_the_error();
}

CHECK(failure_freed_managed_memory) {
  int* managed;
  HIP(hipMallocManaged(&managed, 4 * MIB));
  increment_all(managed, 256);
  HIP(hipFree(managed));
  increment<<<1, 1>>>(managed + MIB / 2);
  exit_with_the_error();
}

CHECK(failure_read_only_memory) {
  void* constants = mmap(nullptr, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  HIP(hipHostRegister(constants, MIB, hipHostRegisterDefault));
  overrun<<<4, 32>>>(static_cast<int*>(constants), 0);
  exit_with_the_error();
}

CHECK(failure_wild_pointer) {
  increment<<<1, 1>>>(reinterpret_cast<int*>(0xdeadbeefdeadbee0));
  exit_with_the_error();
}

__global__ void insist(int value) { assert(value == 42); }

CHECK(failure_assertion) {
  insist<<<1, 1>>>(41);
  exit_with_the_error();
}
