// A program for `hiptape test`. Its first argument names what it does.
#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <string>

__global__ void add(int* total, int amount) { *total += amount; }

// Adds up `amount` many times on the device, and reads the sum back.
static void sum(int rounds, int amount) {
  int *total, result = 0;
  (void)hipMalloc(&total, sizeof result);
  (void)hipMemset(total, 0, sizeof result);
  for (int round = 0; round < rounds; round++) add<<<1, 1>>>(total, amount);
  (void)hipMemcpy(&result, total, sizeof result, hipMemcpyDeviceToHost);
  (void)hipFree(total);
}

int main(int, char** argv) {
  std::string what = argv[1];
  if (what == "loop") {
    sum(300, std::getenv("AMOUNT") ? std::atoi(std::getenv("AMOUNT")) : 1);
  } else if (what == "random") {
    sum(1, static_cast<int>(std::chrono::steady_clock::now().time_since_epoch().count()));
  } else if (what == "workers") {
    // Which worker starts first changes from run to run.
    for (int worker = 0; worker < 2; worker++) {
      int amount = 1 + (worker + getpid()) % 2;
      if (fork() == 0) return sum(1, amount), 0;
      wait(nullptr);
    }
  } else if (what == "null") {
    (void)hipFreeAsync(nullptr, nullptr);
    sum(1, 1);
  } else if (what == "crash") {
    // ROCm 7 no longer checks that a stream exists.
    (void)hipStreamQuery(reinterpret_cast<hipStream_t>(0x1000));
    sum(1, 1);
  } else if (what == "other_gpu") {
    hipStream_t stream;
    int* total;
    (void)hipSetDevice(1);
    (void)hipStreamCreate(&stream);
    (void)hipMalloc(&total, sizeof *total);
    (void)hipSetDevice(0);
    add<<<1, 1, 0, stream>>>(total, 1);
    (void)hipStreamSynchronize(stream);
  } else if (what == "share") {
    void* block;
    hipIpcMemHandle_t handle;
    (void)hipMalloc(&block, 4096);
    (void)hipIpcGetMemHandle(&handle, block);
  }
}
