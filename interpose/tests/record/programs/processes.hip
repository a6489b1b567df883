// Calls HIP from odd places, and dies in odd ways. A device number marks each call.

#include "cases.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <random>
#include <thread>
#include <vector>

static void mark(int number) { (void)hipSetDevice(number); }

struct MarkAtEnd {
  int number;
  ~MarkAtEnd() { mark(number); }
};

static bool is_case(const char* name) { return std::string(name) == arguments[1]; }

__attribute__((constructor(101))) static void first(int, char** argv) {
  arguments = argv;
  if (is_case("lifetime")) mark(1);
}

__attribute__((destructor(101))) static void last() {
  if (is_case("lifetime")) (void)hipGetErrorName(hipError_t(5));
}

__global__ void nothing(int) {}

CASE(lifetime) {
  std::atexit([] { mark(4); });
  std::thread([] { thread_local MarkAtEnd end{3}; mark(2); }).join();
}

CASE(threads) {
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([=] {
      for (int call = 0; call < 5000; ++call) mark(thread * 5000 + call);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

CASE(forks) {
  (void)hipGetErrorName(hipSuccess);
  std::atomic<bool> done{false};
  std::thread busy([&] {
    while (!done) (void)hipGetErrorName(hipSuccess);
  });
  int status;
  if (fork() == 0) {
    nothing<<<1, 1>>>(7);
    _exit(hipDeviceSynchronize());
  }
  REQUIRE(wait(&status) > 0 && status == 0);
  done = true;
  busy.join();
  mark(1);
}

CASE(execs) {
  mark(arguments[2] ? 2 : 1);
  if (!arguments[2]) execl("/proc/self/exe", arguments[0], "execs", "again", nullptr);
}

// The runtime runs a user object's destructor inside the call that releases it.
static void inside_a_call(hipHostFn_t function) {
  hipUserObject_t object;
  OK(hipUserObjectCreate(&object, &object, function, 1, hipUserObjectNoDestructorSync));
  OK(hipUserObjectRelease(object, 1));
}

CASE(callbacks) {
  hipHostFn_t host = [](void*) { mark(2); };
  inside_a_call([](void*) { mark(1); });
  OK(hipLaunchHostFunc(nullptr, host, &host));
  OK(hipStreamSynchronize(nullptr));

  hipGraph_t graph;
  hipGraphNode_t node;
  hipGraphExec_t exec;
  hipHostNodeParams given = {host, &host}, returned;
  OK(hipGraphCreate(&graph, 0));
  OK(hipGraphAddHostNode(&node, graph, nullptr, 0, &given));
  OK(hipGraphHostNodeGetParams(node, &returned));
  REQUIRE(given.fn == host && returned.fn == host && returned.userData == &host);
  OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  OK(hipGraphLaunch(exec, nullptr));
  OK(hipStreamSynchronize(nullptr));
}

CASE(segfault) { inside_a_call([](void*) { raise(SIGSEGV); }); }

CASE(exits) { inside_a_call([](void*) { _exit(3); }); }

// Kills each child at a seeded moment, and prints its pid and how many of its calls had returned.
CASE(kills) {
  void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::atomic<int>& returned = *new (page) std::atomic<int>;
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    returned = 0;
    pid_t child = fork();
    if (child == 0)
      for (int call = 0;; returned = ++call) (void)hipGetErrorName(hipError_t(call));
    for (int wanted = 1 + random() % 10000; returned < wanted;) sched_yield();
    REQUIRE(kill(child, SIGKILL) == 0 && waitpid(child, nullptr, 0) == child);
    std::printf("%d %d\n", child, returned.load());
  }
}
