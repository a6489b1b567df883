// Copies and fills, by the copy engines and by the runtime's own kernels.
#pragma once

#include "check.h"

CHECK(copies_of_every_size_arrive) {
  for (size_t count : {1, 1000, 70000, 3000000}) {
    int* first = device_array(count);
    int* second = device_array(count);
    upload(first, sequence(count));
    HIP(hipMemcpy(second, first, count * sizeof(int), hipMemcpyDeviceToDevice));
    REQUIRE(download(second, count) == sequence(count));
    HIP(hipFree(first));
    HIP(hipFree(second));
  }
}

CHECK(copies_of_a_rectangle_touch_only_it) {
  constexpr size_t PITCH = 512, WIDTH = 300, ROWS = 200, BYTES = sizeof(int);
  int* device = device_array(PITCH * ROWS);
  int* pinned;
  HIP(hipHostMalloc(&pinned, WIDTH * ROWS * BYTES));
  std::iota(pinned, pinned + WIDTH * ROWS, 0);
  HIP(hipMemset(device, 0xff, PITCH * ROWS * BYTES));
  HIP(hipMemcpy2D(device + 4, PITCH * BYTES, pinned, WIDTH * BYTES, WIDTH * BYTES, ROWS,
                  hipMemcpyHostToDevice));
  std::vector<int> expected(PITCH * ROWS, -1);
  for (size_t row = 0; row < ROWS; ++row) {
    std::copy_n(pinned + row * WIDTH, WIDTH, &expected[row * PITCH + 4]);
  }
  REQUIRE(download(device, PITCH * ROWS) == expected);
}

// The rings hold 16384 packets, and 8 MiB of copy commands at most.
CHECK(copies_and_launches_wrap_their_rings) {
  constexpr int LAUNCHES = 20000, COPIES = 70000;
  int* counter = device_array(1);
  int* pinned = pinned_flag();
  upload(counter, {0});
  for (int i = 0; i < LAUNCHES; ++i) increment<<<1, 1>>>(counter);
  for (int i = 0; i < COPIES; ++i) {
    HIP(hipMemcpyAsync(pinned, counter, sizeof(int), hipMemcpyDeviceToHost));
  }
  HIP(hipDeviceSynchronize());
  REQUIRE(*pinned == LAUNCHES);
}
