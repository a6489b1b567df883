// Asks for a kernel's attributes, one of which differs between ROCm 6.4 and 7.2.

#include <hip/hip_runtime.h>

__global__ void nothing() {}

int main() {
  hipFuncAttributes attributes{};
  return hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(nothing));
}
