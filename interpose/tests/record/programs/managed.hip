// The CPU and a kernel both write a managed variable.

#include "cases.h"

__managed__ char letter = 'a';

__global__ void next() { ++letter; }

CASE(variable) {
  OK(hipDeviceSynchronize());
  letter = 'p';
  next<<<1, 1>>>();
  OK(hipDeviceSynchronize());
  REQUIRE(letter == 'q');
}
