// Numbers eight values with a linked kernel, reverses them with each module that is named, and
// prints them.

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

static void check(hipError_t result, const char* what) {
  if (result != hipSuccess) {
    std::fprintf(stderr, "%s: %s\n", what, hipGetErrorName(result));
    std::exit(1);
  }
}

__global__ void number(unsigned* values) { values[threadIdx.x] = threadIdx.x; }

int main(int argc, char** argv) {
  unsigned host[8];
  unsigned* values;
  check(hipMalloc(&values, sizeof host), "allocate");
  for (int image = 1; image < argc; ++image) {
    hipModule_t module;
    hipFunction_t reverse;
    void* args[] = {&values};
    number<<<1, 8>>>(values);
    check(hipModuleLoad(&module, argv[image]), "load");
    check(hipModuleGetFunction(&reverse, module, "reverse_blocks"), "find");
    check(hipModuleLaunchKernel(reverse, 2, 1, 1, 4, 1, 1, 0, nullptr, args, nullptr), "launch");
    check(hipMemcpy(host, values, sizeof host, hipMemcpyDeviceToHost), "read");
    for (int i = 0; i < 8; ++i) {
      std::printf("%u%c", host[i], i == 7 ? '\n' : ' ');
    }
  }
}
