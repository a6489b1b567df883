// Measures the simulated driver from inside a HIP program. Exits with 1 if a target is missed.

#include <hip/hip_runtime.h>
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

static void check(hipError_t result) {
  if (result != hipSuccess) {
    std::fprintf(stderr, "%s\n", hipGetErrorName(result));
    std::exit(2);
  }
}

static double seconds(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

// The median time of `action`, each run after a pause.
template <typename Action>
static double median_us(int runs, int pause_us, Action action) {
  std::vector<double> times;
  for (int run = 0; run < runs; ++run) {
    if (pause_us > 0) usleep(pause_us);
    double start = seconds(CLOCK_MONOTONIC);
    action();
    times.push_back(seconds(CLOCK_MONOTONIC) - start);
  }
  std::sort(times.begin(), times.end());
  return times[runs / 2] * 1e6;
}

__global__ void nothing() {}

static void launch_and_wait() {
  nothing<<<1, 1>>>();
  check(hipDeviceSynchronize());
}

// The yardstick for a launch: waking a sleeping thread and hearing back from it.
static double thread_round_trip_us(int runs, int pause_us) {
  sem_t request, reply;
  sem_init(&request, 0, 0);
  sem_init(&reply, 0, 0);
  std::thread echo([&] {
    for (int run = 0; run < runs; ++run) {
      sem_wait(&request);
      sem_post(&reply);
    }
  });
  double time = median_us(runs, pause_us, [&] {
    sem_post(&request);
    sem_wait(&reply);
  });
  echo.join();
  return time;
}

static void measure_launches(const char* name, int runs, int pause_us) {
  double launch = median_us(runs, pause_us, launch_and_wait);
  std::printf("  %s: %.0f us, %.1fx a round trip between two threads\n", name, launch,
              launch / thread_round_trip_us(runs, pause_us));
}

__global__ void compute(unsigned* result, int rounds) {
  unsigned value = threadIdx.x;
  for (int round = 0; round < rounds; ++round) value = value * value + round;
  *result = value;
}

// How much of a core the thread that waits for a long kernel takes from it.
static void measure_waiting() {
  unsigned* result;
  check(hipMalloc(&result, sizeof *result));
  double cpu = seconds(CLOCK_THREAD_CPUTIME_ID), wall = seconds(CLOCK_MONOTONIC);
  compute<<<64, 64>>>(result, 200000);
  check(hipDeviceSynchronize());
  double share = (seconds(CLOCK_THREAD_CPUTIME_ID) - cpu) / (seconds(CLOCK_MONOTONIC) - wall);
  std::printf("  waiting for a long kernel: %.1f%% of a core\n", share * 100);
}

static bool measure_idle() {
  double cpu = seconds(CLOCK_PROCESS_CPUTIME_ID), wall = seconds(CLOCK_MONOTONIC);
  sleep(3);
  double share = (seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu) / (seconds(CLOCK_MONOTONIC) - wall);
  std::printf("  idle: %.2f%% of a core (target: under 1%%)\n", share * 100);
  return share < 0.01;
}

struct Footprint {
  long resident_pages, open_files, mappings;
};

static Footprint footprint() {
  Footprint now{};
  long size;
  std::ifstream("/proc/self/statm") >> size >> now.resident_pages;
  now.open_files = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) ++now.mappings;
  return now;
}

// Allocates, writes and frees each kind of memory, in changing sizes.
static void churn(int rounds) {
  for (int round = 0; round < rounds; ++round) {
    size_t size = size_t(1 + round % 8) << 20;
    void *device, *pinned, *managed, *pooled;
    check(hipMalloc(&device, size));
    check(hipHostMalloc(&pinned, size));
    check(hipMallocManaged(&managed, size));
    check(hipMallocAsync(&pooled, size, nullptr));
    for (void* memory : {device, pinned, managed, pooled}) check(hipMemset(memory, 1, 64 << 10));
    check(hipFreeAsync(pooled, nullptr));
    check(hipFree(device));
    check(hipHostFree(pinned));
    check(hipFree(managed));
  }
}

static bool measure_churn() {
  churn(500);
  Footprint before = footprint();
  churn(2000);
  Footprint after = footprint();
  double growth = double(after.resident_pages) / before.resident_pages;
  std::printf("  8000 allocations freed: %.3fx the memory (target: under 1.02x), %+ld files, "
              "%+ld mappings\n",
              growth, after.open_files - before.open_files, after.mappings - before.mappings);
  return growth < 1.02 && after.open_files == before.open_files;
}

int main() {
  launch_and_wait();
  measure_launches("launch and wait, back to back", 5000, 0);
  measure_launches("launch and wait, after 5 ms idle", 200, 5000);
  measure_waiting();
  bool flat = measure_churn();
  bool idle = measure_idle();
  return flat && idle ? 0 : 1;
}
