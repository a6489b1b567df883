// Kernels that need more from the driver than a queue.
#pragma once

#include <hip/hip_cooperative_groups.h>

#include "check.h"

__global__ void greet() { printf("hello from %d of %s\n", int(threadIdx.x), "the device"); }

CHECK(kernels_print) {
  greet<<<1, 2>>>();
  HIP(hipDeviceSynchronize());
}

__global__ void use_heap(int* results) {
  auto* volatile own = static_cast<int*>(malloc(64));
  own[15] = threadIdx.x;
  results[threadIdx.x] = own[15];
  free(own);
}

CHECK(kernels_allocate) {
  int* results = device_array(64);
  use_heap<<<1, 64>>>(results);
  REQUIRE(download(results, 64) == sequence(64));
}

__global__ void use_scratch(int* values) {
  volatile int own[1024];
  for (int i = 0; i < 1024; ++i) own[i] = i + 1;
  values[threadIdx.x] = own[values[threadIdx.x]];
}

CHECK(kernels_have_scratch_memory) {
  int* values = device_array(256);
  upload(values, sequence(256));
  use_scratch<<<1, 256>>>(values);
  REQUIRE(download(values, 256) == sequence(256, 1));
}

__global__ void rotate(int* values) {
  auto grid = cooperative_groups::this_grid();
  int next = values[(grid.thread_rank() + 64) % grid.size()];
  grid.sync();
  values[grid.thread_rank()] = next;
}

CHECK(kernels_cooperate) {
  constexpr int BLOCKS = 8, COUNT = BLOCKS * 64;
  int* values = device_array(COUNT);
  auto expected = sequence(COUNT);
  upload(values, expected);
  void* arguments[] = {&values};
  HIP(hipLaunchCooperativeKernel(rotate, BLOCKS, 64, arguments, 0, nullptr));
  std::rotate(expected.begin(), expected.begin() + 64, expected.end());
  REQUIRE(download(values, COUNT) == expected);
}

CHECK(kernels_copy_images) {
  constexpr size_t SIDE = 32, ROW = SIDE * sizeof(int);
  hipArray_t array;
  auto format = hipCreateChannelDesc<int>();
  HIP(hipMallocArray(&array, &format, SIDE, SIDE));
  std::vector<int> values = sequence(SIDE * SIDE), back(SIDE * SIDE);
  HIP(hipMemcpy2DToArray(array, 0, 0, values.data(), ROW, ROW, SIDE, hipMemcpyHostToDevice));
  HIP(hipMemcpy2DFromArray(back.data(), ROW, array, 0, 0, ROW, SIDE, hipMemcpyDeviceToHost));
  REQUIRE(back == values);
}
