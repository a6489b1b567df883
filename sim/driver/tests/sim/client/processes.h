// Several processes. Each check must be the first to use HIP.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

template <typename Body>
pid_t start_child(Body body) {
  pid_t child = fork();
  if (child == 0) {
    body();
    std::_Exit(0);
  }
  return child;
}

inline void require_clean_exit(pid_t child) {
  int status;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

CHECK(processes_share_memory) {
  constexpr size_t COUNT = 1024;
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  hipIpcMemHandle_t handle;
  pid_t child = start_child([&] {
    close(ends[1]);
    REQUIRE(read(ends[0], &handle, sizeof handle) == sizeof handle);
    void* shared;
    HIP(hipIpcOpenMemHandle(&shared, handle, hipIpcMemLazyEnablePeerAccess));
    increment_all(static_cast<int*>(shared), COUNT);
    HIP(hipIpcCloseMemHandle(shared));
  });
  // The second of two small allocations lies inside one of the driver's.
  device_array(COUNT);
  int* values = device_array(COUNT);
  upload(values, sequence(COUNT));
  HIP(hipIpcGetMemHandle(&handle, values));
  REQUIRE(write(ends[1], &handle, sizeof handle) == sizeof handle);
  require_clean_exit(child);
  REQUIRE(download(values, COUNT) == sequence(COUNT, 1));
}

CHECK(processes_fork_and_exec_beside_a_gpu) {
  int* values = device_array(256);
  require_usable(values, 256);
  require_clean_exit(start_child([] { execlp("sh", "sh", "-c", "ls / > /dev/null", nullptr); }));
  require_usable(values, 256);
}
