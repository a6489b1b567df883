// What the simulator counts, and the waits that it sees. The types are those of
// hiptape_protocol::footprint.
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <thread>

#include "check.h"

struct Resources {
  int64_t device_bytes, pinned_bytes, buffers, gpu_mappings, cpu_mappings, descriptors, queues,
      events;
};

struct Cost {
  int64_t ioctls, pins, pinned_bytes, dispatches, barriers, cache_flushes, sdma_copies, sdma_fills;
};

enum class Wait : uint32_t { Nothing, OwnWork, EarlierWork, Unknown };

struct Watched {
  Wait wait;
  bool work_was_pending;
};

struct Simulator {
  Resources (*resources)();
  Cost (*cost)();
  bool (*settle)();
  void (*hold)();
  void (*release)();
  bool (*has_pending_work)();
  void (*begin_call)();
  Watched (*end_call)();
};

inline const Simulator& simulator() {
  auto entry = reinterpret_cast<const Simulator* (*)()>(dlsym(RTLD_DEFAULT, "hiptape_sim_footprint_v1"));
  REQUIRE(entry != nullptr);
  return *entry();
}

template <typename Call>
Wait watch(Call call) {
  simulator().begin_call();
  call();
  return simulator().end_call().wait;
}

#define WAIT_OF(...) watch([&] { HIP(__VA_ARGS__); })

// Two streams that have each run a kernel, so that the runtime has nothing left to set up.
struct WarmStreams {
  hipStream_t first = new_stream(), second = new_stream();
  int* flag = pinned_flag();

  WarmStreams() {
    for (hipStream_t stream : {first, second}) {
      increment<<<1, 1, 0, stream>>>(flag);
      HIP(hipStreamSynchronize(stream));
    }
    *flag = 0;
    REQUIRE(simulator().settle());
  }

  void launch_on_the_first() {
    REQUIRE(watch([&] { increment<<<1, 1, 0, first>>>(flag); }) == Wait::Nothing);
  }
};

inline void require_waits_to_be_seen() {
  WarmStreams streams;
  int* values = device_array(MIB);
  std::vector<int> pageable(MIB);
  simulator().hold();
  for (int round = 1; round <= 3; round++) {
    streams.launch_on_the_first();
    REQUIRE(simulator().settle() && simulator().has_pending_work());
    REQUIRE(watch([&] { REQUIRE(hipStreamQuery(streams.first) == hipErrorNotReady); }) == Wait::Nothing);
    REQUIRE(WAIT_OF(hipStreamSynchronize(streams.second)) == Wait::Nothing);
    REQUIRE(WAIT_OF(hipMemcpyWithStream(pageable.data(), values, MIB, hipMemcpyDeviceToHost,
                                        streams.second)) == Wait::OwnWork);
    REQUIRE(*streams.flag == round - 1);
    REQUIRE(WAIT_OF(hipStreamSynchronize(streams.first)) == Wait::EarlierWork);
    REQUIRE(*streams.flag == round && !simulator().has_pending_work());
  }
  streams.launch_on_the_first();
  REQUIRE(WAIT_OF(hipFree(values)) == Wait::EarlierWork);
  simulator().release();
}

CHECK(footprint_waits_by_spinning) { require_waits_to_be_seen(); }

CHECK(footprint_waits_by_sleeping) {
  HIP(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
  require_waits_to_be_seen();
  HIP(hipSetDeviceFlags(hipDeviceScheduleSpin));
}

CHECK(footprint_waits_for_a_host_function) {
  WarmStreams streams;
  static std::atomic<bool> called;
  simulator().hold();
  streams.launch_on_the_first();
  auto callback = [](hipStream_t, hipError_t, void*) { called = true; };
  REQUIRE(WAIT_OF(hipStreamAddCallback(streams.first, callback, nullptr, 0)) == Wait::Nothing);
  REQUIRE(watch([] { while (!called) {} }) == Wait::EarlierWork);
  simulator().release();
}

CHECK(footprint_waits_are_not_confused_with_work) {
  WarmStreams streams;
  auto compute = [] {
    std::vector<int> values = sequence(8 * MIB);
    std::partial_sum(values.begin(), values.end(), values.begin(), std::bit_xor<>());
    REQUIRE(values[3] == 0);
  };
  simulator().hold();
  streams.launch_on_the_first();
  REQUIRE(watch(compute) == Wait::Nothing);
  REQUIRE(watch([&] { std::thread(compute).join(); }) == Wait::Nothing);
  REQUIRE(*streams.flag == 0);
  simulator().release();
  HIP(hipDeviceSynchronize());
  REQUIRE(*streams.flag == 1);
}

CHECK(footprint_costs_count_when_work_is_queued) {
  WarmStreams streams;
  simulator().hold();
  Cost before = simulator().cost();
  for (int launch = 0; launch < 5; launch++) streams.launch_on_the_first();
  Cost held = simulator().cost();
  REQUIRE(held.dispatches - before.dispatches == 5);
  simulator().release();
  HIP(hipDeviceSynchronize());
  REQUIRE(simulator().cost().dispatches == held.dispatches);

  void* pinned;
  before = simulator().cost();
  std::thread([&] { HIP(hipHostMalloc(&pinned, 16 * MIB)); }).join();
  REQUIRE(simulator().cost().ioctls == before.ioctls);
  HIP(hipHostMalloc(&pinned, 16 * MIB));
  Cost after = simulator().cost();
  REQUIRE(after.ioctls > before.ioctls && after.pins == before.pins + 1);
  REQUIRE(after.pinned_bytes - before.pinned_bytes == 16 * MIB);
}

CHECK(footprint_memory_counts_until_it_is_freed) {
  WarmStreams streams;
  void *device, *pinned, *managed;
  Resources before = simulator().resources();
  HIP(hipMalloc(&device, 64 * MIB));
  HIP(hipHostMalloc(&pinned, 16 * MIB));
  HIP(hipMallocManaged(&managed, 8 * MIB));
  Resources during = simulator().resources();
  REQUIRE(during.device_bytes - before.device_bytes == 64 * MIB);
  REQUIRE(during.pinned_bytes - before.pinned_bytes == 24 * MIB);
  HIP(hipFree(device));
  HIP(hipHostFree(pinned));
  HIP(hipFree(managed));
  Resources after = simulator().resources();
  REQUIRE(after.device_bytes == before.device_bytes && after.pinned_bytes == before.pinned_bytes);
  REQUIRE(after.gpu_mappings == before.gpu_mappings && after.cpu_mappings == before.cpu_mappings);
}

CHECK(footprint_of_a_dma_buf_lasts_until_its_last_use) {
  auto export_dma_buf = reinterpret_cast<int (*)(void*, size_t, int*, uint64_t*)>(
      dlsym(RTLD_DEFAULT, "hsa_amd_portable_export_dmabuf"));
  HIP(hipFree(device_array(1)));
  Resources before = simulator().resources();
  auto kept = [&] { return simulator().resources().device_bytes - before.device_bytes; };

  int dma_buf;
  uint64_t offset;
  char* memory = device_array<char>(64 * MIB);
  REQUIRE(export_dma_buf(memory, 64 * MIB, &dma_buf, &offset) == 0);
  HIP(hipFree(memory));
  int copy = dup(dma_buf);
  close(dma_buf);
  REQUIRE(kept() == 64 * MIB && simulator().resources().descriptors == before.descriptors + 1);
  auto* mapped = static_cast<char*>(mmap(nullptr, 2 * MIB, PROT_READ, MAP_SHARED, copy, 0));
  close(copy);
  munmap(mapped, MIB);
  REQUIRE(kept() == 64 * MIB);
  munmap(mapped + MIB, MIB);
  REQUIRE(kept() == 0 && simulator().resources().descriptors == before.descriptors);
}

// Prints what releases differ in: the MiB that two sequences do not give back, and a wait.
CHECK(footprint_report) {
  WarmStreams streams;
  auto mib_kept = [](auto sequence) {
    int64_t before = simulator().resources().device_bytes;
    sequence();
    return static_cast<long>((simulator().resources().device_bytes - before) / MIB);
  };
  long shared = mib_kept([] {
    hipIpcMemHandle_t handle;
    char* memory = device_array<char>(32 * MIB);
    HIP(hipIpcGetMemHandle(&handle, memory));
    HIP(hipFree(memory));
  });
  long unmapped = mib_kept([] {
    hipMemAllocationProp properties{};
    properties.type = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    hipMemAccessDesc access{properties.location, hipMemAccessFlagsProtReadWrite};
    hipMemGenericAllocationHandle_t memory;
    void* range;
    HIP(hipMemAddressReserve(&range, 32 * MIB, 0, nullptr, 0));
    HIP(hipMemCreate(&memory, 32 * MIB, &properties, 0));
    HIP(hipMemMap(range, 32 * MIB, 0, memory, 0));
    HIP(hipMemSetAccess(range, 32 * MIB, &access, 1));
    HIP(hipMemUnmap(range, 32 * MIB));
    HIP(hipMemRelease(memory));
  });

  hipEvent_t event;
  HIP(hipEventCreateWithFlags(&event, hipEventInterprocess | hipEventDisableTiming));
  HIP(hipEventRecord(event, streams.second));
  HIP(hipEventSynchronize(event));
  simulator().hold();
  streams.launch_on_the_first();
  bool waits = WAIT_OF(hipEventDestroy(event)) == Wait::EarlierWork;
  simulator().release();
  std::printf("shared %ld, unmapped %ld, hipEventDestroy %s\n", shared, unmapped,
              waits ? "waits" : "returns");
}

CHECK(footprint_of_a_fill_of_pinned_memory) {
  WarmStreams streams;
  int* pinned = pinned_flag();
  simulator().hold();
  streams.launch_on_the_first();
  int64_t before = simulator().cost().dispatches;
  bool waits = WAIT_OF(hipMemsetAsync(pinned, 1, sizeof(int), streams.first)) == Wait::EarlierWork;
  bool by_a_kernel = simulator().cost().dispatches > before;
  simulator().release();
  std::printf("%s, %s\n", waits ? "waits" : "returns", by_a_kernel ? "a kernel fills" : "the CPU fills");
}
