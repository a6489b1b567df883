// A HIP program that exercises the simulated driver. It runs the checks whose names start with its
// argument, and prints how many there were.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "check.h"
#include "copies.h"
#include "failures.h"
#include "footprint.h"
#include "kernels.h"
#include "machine.h"
#include "memory.h"
#include "peers.h"
#include "processes.h"
#include "streams.h"

// Does what a container's default profile does.
static void forbid_userfaultfd() {
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  sock_fprog filter{std::size(rules), rules};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  if (std::getenv("FORBID_USERFAULTFD")) forbid_userfaultfd();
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
