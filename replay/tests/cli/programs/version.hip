// Prints the runtime's version and its number of GPUs. Given an argument, it executes itself first.

#include <hip/hip_runtime_api.h>
#include <unistd.h>

#include <cstdio>

extern "C" int print_version() {
  int version = 0;
  int gpus = 0;
  if (hipRuntimeGetVersion(&version) != hipSuccess || hipGetDeviceCount(&gpus) != hipSuccess) {
    return 1;
  }
  std::printf("%d %d\n", version, gpus);
  return 0;
}

int main(int argc, char** argv) {
  return argc > 1 ? execl("/proc/self/exe", argv[0], nullptr) : print_version();
}
