// The kinds of memory.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

inline size_t free_memory() {
  size_t free, total;
  HIP(hipMemGetInfo(&free, &total));
  return free;
}

inline bool cpu_can_read(const void* address) {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  bool readable = write(ends[1], address, 1) == 1;
  close(ends[0]);
  close(ends[1]);
  return readable;
}

CHECK(memory_of_the_device_is_hidden_from_the_cpu_without_a_large_bar) {
  hipDeviceProp_t properties;
  HIP(hipGetDeviceProperties(&properties, 0));
  REQUIRE(cpu_can_read(pinned_flag()));
  int* values = device_array(4);
  upload(values, sequence(4));
  REQUIRE(cpu_can_read(values) == bool(properties.isLargeBar));
  REQUIRE(!properties.isLargeBar || values[3] == 3);
}

CHECK(memory_is_counted_and_runs_out) {
  constexpr size_t CHUNK = 1024 * MIB;
  size_t before = free_memory();
  std::vector<void*> chunks;
  void* chunk;
  hipError_t result;
  while ((result = hipMalloc(&chunk, CHUNK)) == hipSuccess) {
    chunks.push_back(chunk);
    REQUIRE(free_memory() == before - chunks.size() * CHUNK);
  }
  REQUIRE(result == hipErrorOutOfMemory && chunks.size() == before / CHUNK);
  for (void* allocated : chunks) HIP(hipFree(allocated));
  REQUIRE(free_memory() >= before);
}

CHECK(memory_of_the_host_is_shared_with_kernels) {
  constexpr size_t COUNT = 4096, BYTES = COUNT * sizeof(int);
  int *pinned, *managed, *registered;
  std::vector<int> own(COUNT);
  HIP(hipHostMalloc(&pinned, BYTES));
  HIP(hipMallocManaged(&managed, BYTES));
  HIP(hipHostRegister(own.data(), BYTES, hipHostRegisterDefault));
  HIP(hipHostGetDevicePointer(reinterpret_cast<void**>(&registered), own.data(), 0));
  std::pair<int*, int*> views[] = {{pinned, pinned}, {managed, managed}, {own.data(), registered}};
  for (auto [host, device] : views) {
    std::iota(host, host + COUNT, 0);
    increment_all(device, COUNT);
    REQUIRE(std::vector(host, host + COUNT) == sequence(COUNT, 1));
  }
  HIP(hipHostUnregister(own.data()));
}

CHECK(memory_that_the_cpu_cannot_read_is_refused) {
  void* reserved = mmap(nullptr, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(hipHostRegister(reserved, MIB, hipHostRegisterDefault) != hipSuccess);
  munmap(reserved, MIB);
  REQUIRE(hipHostRegister(reserved, MIB, hipHostRegisterDefault) != hipSuccess);
}

CHECK(memory_that_is_managed_remembers_advice) {
  char* managed;
  HIP(hipMallocManaged(&managed, 2 * MIB));
  auto query = [&](hipMemRangeAttribute attribute, size_t size) {
    int value;
    HIP(hipMemRangeGetAttribute(&value, sizeof value, attribute, managed, size));
    return value;
  };
  HIP(hipMemAdvise(managed, MIB, hipMemAdviseSetReadMostly, 0));
  REQUIRE(query(hipMemRangeAttributeReadMostly, MIB) == 1);
  REQUIRE(query(hipMemRangeAttributeReadMostly, 2 * MIB) == 0);
  HIP(hipMemPrefetchAsync(managed, MIB, 0));
  HIP(hipDeviceSynchronize());
  REQUIRE(query(hipMemRangeAttributeLastPrefetchLocation, MIB) == 0);
  HIP(hipFree(managed));
}

CHECK(memory_from_a_pool_is_usable) {
  for (size_t count : {256, 1 << 20, 256}) {
    int* values;
    HIP(hipMallocAsync(&values, count * sizeof(int), nullptr));
    require_usable(values, count);
    HIP(hipFreeAsync(values, nullptr));
  }
}

// More buffers than a process usually may have open files.
CHECK(memory_comes_in_thousands_of_buffers) {
  std::vector<int*> buffers(2000);
  for (int*& buffer : buffers) buffer = device_array(2 * MIB / sizeof(int));
  require_usable(buffers.back(), 256);
  for (int* buffer : buffers) HIP(hipFree(buffer));
}

inline hipMemGenericAllocationHandle_t physical_memory(size_t size) {
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  hipMemGenericAllocationHandle_t handle;
  HIP(hipMemCreate(&handle, size, &properties, 0));
  return handle;
}

inline void map_writable(int* address, size_t size, hipMemGenericAllocationHandle_t handle) {
  hipMemAccessDesc access{{hipMemLocationTypeDevice, 0}, hipMemAccessFlagsProtReadWrite};
  HIP(hipMemMap(address, size, 0, handle, 0));
  HIP(hipMemSetAccess(address, size, &access, 1));
}

inline int* reserve(size_t size) {
  void* range;
  HIP(hipMemAddressReserve(&range, size, 0, nullptr, 0));
  return static_cast<int*>(range);
}

__global__ void store(int* to, int value) { *to = value; }

__global__ void move(int* to, const int* from) { *to = *from; }

// Only kernels are used, because the copies of ROCm 6.1.0 miss mapped memory.
CHECK(virtual_memory_maps_a_reservation) {
  int* range = reserve(MIB);
  map_writable(range, MIB, physical_memory(MIB));
  int* result = pinned_flag();
  store<<<1, 1>>>(range + 1000, 7);
  move<<<1, 1>>>(result, range + 1000);
  HIP(hipDeviceSynchronize());
  REQUIRE(*result == 7);
  HIP(hipMemUnmap(range, MIB));
}

CHECK(virtual_memory_joins_and_moves_physical_memory) {
  constexpr size_t SIZE = 2 * MIB, COUNT = SIZE / sizeof(int);
  int* range = reserve(2 * SIZE);
  auto first = physical_memory(SIZE), second = physical_memory(SIZE);
  map_writable(range, SIZE, first);
  map_writable(range + COUNT, SIZE, second);
  upload(range, sequence(COUNT));
  upload(range + COUNT, sequence(COUNT, COUNT));
  increment_all(range + COUNT - 128, 256);

  HIP(hipMemUnmap(range, SIZE));
  HIP(hipMemUnmap(range + COUNT, SIZE));
  map_writable(range, SIZE, second);
  REQUIRE(download(range, 128) == sequence(128, COUNT + 1));
  size_t before = free_memory();
  HIP(hipMemRelease(first));
  REQUIRE(free_memory() == before + SIZE);
  // ROCm 6.4.3 can crash at exit if a mapping is left.
  HIP(hipMemUnmap(range, SIZE));
}
