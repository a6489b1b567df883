// A program of many small calls: ten in each round, of which one is a launch.
#include <hip/hip_runtime.h>

#include <cstdlib>

#define CHECK(call) \
  if ((call) != hipSuccess) abort()

__global__ void store(int* place, int value) { *place = value; }

int main(int, char** argv) {
  hipStream_t stream;
  int *place, device;
  unsigned flags;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipMalloc(&place, sizeof *place));
  for (int round = atoi(argv[1]); round > 0; round--) {
    hipEvent_t event;
    CHECK(hipSetDevice(0));
    CHECK(hipGetDevice(&device));
    CHECK(hipEventCreate(&event));
    store<<<1, 1, 0, stream>>>(place, round);
    CHECK(hipGetLastError());
    CHECK(hipStreamGetFlags(stream, &flags));
    CHECK(hipEventDestroy(event));
    CHECK(round % 100 ? hipPeekAtLastError() : hipStreamSynchronize(stream));
  }
  CHECK(hipDeviceSynchronize());
}
