// Streams that wait for each other and for the host.
#pragma once

#include <hip/hip_ext.h>
#include <unistd.h>

#include "check.h"

__global__ void await_flag(volatile int* flag) {
  while (*flag == 0) {
  }
}

__global__ void set_flag(volatile int* flag) { *flag = 1; }

__global__ void take_time(long long ticks) {
  for (long long end = wall_clock64() + ticks; wall_clock64() < end;) {
  }
}

CHECK(streams_progress_while_a_kernel_waits_for_another) {
  hipStream_t waiting = new_stream(), setting = new_stream();
  int* flag = pinned_flag();
  await_flag<<<8, 64, 0, waiting>>>(flag);
  set_flag<<<1, 1, 0, setting>>>(flag);
  HIP(hipStreamSynchronize(waiting));
  HIP(hipStreamDestroy(waiting));
  HIP(hipStreamDestroy(setting));
}

CHECK(streams_overlap_kernels_that_may_run_in_any_order) {
  volatile int *first = pinned_flag(), *second = pinned_flag();
  await_flag<<<1, 1>>>(first);
  auto launch = [](auto kernel, volatile int* flag) {
    hipExtLaunchKernelGGL(kernel, 1, 1, 0, nullptr, nullptr, nullptr, hipExtAnyOrderLaunch, flag);
  };
  launch(await_flag, second);
  launch(set_flag, first);
  launch(set_flag, second);
  HIP(hipDeviceSynchronize());
}

CHECK(streams_wait_for_an_event_behind_a_kernel_that_waits_for_the_host) {
  hipStream_t first = new_stream(), second = new_stream();
  int *gate = pinned_flag(), *done = pinned_flag();
  hipEvent_t opened;
  HIP(hipEventCreate(&opened));
  await_flag<<<1, 1, 0, first>>>(gate);
  HIP(hipEventRecord(opened, first));
  HIP(hipStreamWaitEvent(second, opened, 0));
  set_flag<<<1, 1, 0, second>>>(done);
  usleep(20000);
  REQUIRE(hipStreamQuery(second) == hipErrorNotReady && *done == 0);
  *gate = 1;
  HIP(hipStreamSynchronize(second));
  REQUIRE(*done == 1);
  HIP(hipStreamDestroy(first));
  HIP(hipStreamDestroy(second));
}

// The brake holds a thread that polls like this one, and must still let it through.
CHECK(streams_can_be_polled_while_a_kernel_waits_for_the_host) {
  int* gate = pinned_flag();
  await_flag<<<1, 1>>>(gate);
  for (int poll = 0; poll < 3000; ++poll) REQUIRE(hipStreamQuery(nullptr) == hipErrorNotReady);
  *gate = 1;
  HIP(hipDeviceSynchronize());
}

CHECK(streams_wait_for_and_write_values) {
  hipStream_t waiting = new_stream(), writing = new_stream();
  int *gate = pinned_flag(), *done = pinned_flag();
  HIP(hipStreamWaitValue32(waiting, gate, 7, hipStreamWaitValueEq, ~0u));
  HIP(hipStreamWriteValue32(waiting, done, 9, 0));
  usleep(20000);
  REQUIRE(*done == 0);
  HIP(hipStreamWriteValue32(writing, gate, 7, 0));
  HIP(hipStreamSynchronize(waiting));
  REQUIRE(*done == 9);
  HIP(hipStreamDestroy(waiting));
  HIP(hipStreamDestroy(writing));
}

CHECK(streams_run_host_functions_between_kernels) {
  int* value = pinned_flag();
  increment<<<1, 1>>>(value);
  auto times_ten = [](hipStream_t, hipError_t, void* value) { *static_cast<int*>(value) *= 10; };
  HIP(hipStreamAddCallback(nullptr, times_ten, value, 0));
  increment<<<1, 1>>>(value);
  HIP(hipDeviceSynchronize());
  REQUIRE(*value == 11);
}

CHECK(streams_are_timed_by_the_clock_that_kernels_read) {
  hipEvent_t start, stop;
  HIP(hipEventCreate(&start));
  HIP(hipEventCreate(&stop));
  int ticks_per_ms;
  HIP(hipDeviceGetAttribute(&ticks_per_ms, hipDeviceAttributeWallClockRate, 0));
  REQUIRE(ticks_per_ms == 100000);
  HIP(hipEventRecord(start));
  take_time<<<1, 1>>>(30LL * ticks_per_ms);
  HIP(hipEventRecord(stop));
  HIP(hipEventSynchronize(stop));
  float ms;
  HIP(hipEventElapsedTime(&ms, start, stop));
  REQUIRE(ms >= 30);
}

__global__ void sleep_in_steps(int steps, long long ticks) {
  while (steps--) {
    for (long long end = wall_clock64() + ticks; wall_clock64() < end;) __builtin_amdgcn_s_sleep(10);
  }
}

// Each step ends late by as long as its wave slept. A busy host makes any one run late too, so the
// best run counts.
CHECK(timing_of_a_kernel_that_sleeps_follows_the_clock) {
  constexpr int STEPS = 10, TICKS_PER_MS = 100000;
  hipEvent_t start, stop;
  HIP(hipEventCreate(&start));
  HIP(hipEventCreate(&stop));
  for (int run = 0; run < 500; ++run) {
    float ms;
    HIP(hipEventRecord(start));
    sleep_in_steps<<<1, 1>>>(STEPS, TICKS_PER_MS);
    HIP(hipEventRecord(stop));
    HIP(hipEventSynchronize(stop));
    HIP(hipEventElapsedTime(&ms, start, stop));
    REQUIRE(ms >= STEPS);
    if (ms < STEPS * 1.2) return;
  }
  REQUIRE(!"every run was late");
}

// The host only watches memory, so nothing but the doorbell can wake the queue.
CHECK(streams_wake_after_a_long_sleep) {
  for (int pause_us : {0, 100, 300, 5000, 150000}) {
    volatile int* done = pinned_flag();
    usleep(pause_us);
    set_flag<<<1, 1>>>(done);
    while (*done == 0) usleep(100);
  }
}
