// A plugin that waits for the GPU while it loads, and so while it holds the loader's lock.

#include <hip/hip_runtime_api.h>

static int fill_and_read() {
  void* device = nullptr;
  int word = 0;
  const bool done = hipMalloc(&device, 1 << 24) == hipSuccess &&
                    hipMemset(device, 1, 1 << 24) == hipSuccess &&
                    hipMemcpy(&word, device, sizeof word, hipMemcpyDeviceToHost) == hipSuccess;
  return done ? word : -1;
}

int word_read = fill_and_read();
