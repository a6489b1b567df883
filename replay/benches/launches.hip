// A program that keeps the GPU busy in small steps: upload, launch, read back.
#include <hip/hip_runtime.h>

#include <cstdlib>
#include <vector>

#define CHECK(call) \
  if ((call) != hipSuccess) abort()

__global__ void scale(float* values, float factor) { values[blockIdx.x * blockDim.x + threadIdx.x] *= factor; }

int main(int, char** argv) {
  constexpr int COUNT = 4096, LAUNCHES = 10;
  std::vector<float> host(COUNT, 1);
  float* values;
  CHECK(hipMalloc(&values, COUNT * sizeof(float)));
  for (int round = atoi(argv[1]); round > 0; round--) {
    host[round % COUNT] = round;
    CHECK(hipMemcpy(values, host.data(), COUNT * sizeof(float), hipMemcpyHostToDevice));
    for (int launch = 0; launch < LAUNCHES; launch++) scale<<<COUNT / 256, 256>>>(values, launch % 2 ? 2 : 0.5);
    CHECK(hipMemcpy(host.data(), values, COUNT * sizeof(float), hipMemcpyDeviceToHost));
  }
}
