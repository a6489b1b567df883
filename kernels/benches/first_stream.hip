// The least that makes a runtime start up fully and build its own kernels.

#include <hip/hip_runtime.h>

int main() {
  hipStream_t stream;
  return hipStreamCreate(&stream) != hipSuccess || hipStreamSynchronize(stream) != hipSuccess;
}
