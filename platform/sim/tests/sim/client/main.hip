// A HIP program that exercises the simulated driver. It runs the checks whose names start with its
// argument, and prints how many there were.

#include "check.h"
#include "copies.h"
#include "failures.h"
#include "kernels.h"
#include "machine.h"
#include "memory.h"
#include "peers.h"
#include "processes.h"
#include "streams.h"

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  int count = 0;
  for (const Check& check : checks()) {
    if (check.name.rfind(argv[1], 0) == 0) {
      std::fprintf(stderr, "running %s\n", check.name.c_str());
      check.body();
      ++count;
    }
  }
  std::printf("passed %d\n", count);
  return count == 0;
}
