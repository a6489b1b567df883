// Programs whose calls succeed everywhere, and that differ, if at all, below the results.
// The first argument picks one.
#include <hip/hip_runtime.h>

#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#define OK(call) ((call) == hipSuccess ? (void)0 : exit(3))

constexpr size_t MIB = 1 << 20;

__global__ void count_up(unsigned* counters) { counters[threadIdx.x]++; }

// One bit of where the allocation happens to be: an answer with two outcomes.
__global__ void toss(unsigned* coin) { *coin = __builtin_popcountll((unsigned long long)coin) & 1; }

static void* device(size_t bytes) {
  void* memory;
  OK(hipMalloc(&memory, bytes));
  return memory;
}

static hipStream_t stream() {
  hipStream_t made;
  OK(hipStreamCreateWithFlags(&made, hipStreamNonBlocking));
  return made;
}

static void ask_for_free_memory() {
  size_t free_bytes, total_bytes;
  OK(hipMemGetInfo(&free_bytes, &total_bytes));
}

// Calls that have nothing to do with any finding.
static void chores() {
  for (int round = 0; round < 6; round++) {
    hipEvent_t event;
    OK(hipEventCreate(&event));
    OK(hipFree(device(3 * MIB)));
    OK(hipEventDestroy(event));
  }
}

static void export_and_free(int rounds, size_t bytes) {
  for (int round = 0; round < rounds; round++) {
    hipIpcMemHandle_t handle;
    void* memory = device(bytes);
    OK(hipIpcGetMemHandle(&handle, memory));
    OK(hipFree(memory));
  }
}

// Gives up the memory behind a range, and the range itself at once or after some other work.
static void map_and_release(bool keeps_range) {
  const size_t bytes = 96 * MIB;
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t memory;
  void* range;
  OK(hipMemCreate(&memory, bytes, &properties, 0));
  OK(hipMemAddressReserve(&range, bytes, 0, nullptr, 0));
  OK(hipMemMap(range, bytes, 0, memory, 0));
  OK(hipMemSetAccess(range, bytes, &access, 1));
  OK(hipMemUnmap(range, bytes));
  OK(hipMemRelease(memory));
  if (keeps_range) chores();
  OK(hipMemAddressFree(range, bytes));
}

static void overdraw_the_pool() {
  size_t free_bytes, total_bytes;
  OK(hipMemGetInfo(&free_bytes, &total_bytes));
  void *most = device(total_bytes / 4 * 3), *more;
  hipStream_t queue = stream();
  if (hipMallocAsync(&more, total_bytes / 2, queue) == hipSuccess) exit(3);
  OK(hipStreamSynchronize(queue));
  OK(hipFree(most));
}

// One stream is busy, with a kernel or a callback, while another finishes its work and drops its event.
static void destroy_a_shared_event(bool by_callback) {
  auto* counters = (unsigned*)device(1024);
  hipStream_t busy = stream(), own = stream();
  hipEvent_t plain[3], shared;
  for (auto& event : plain) OK(hipEventCreate(&event));
  OK(hipEventCreateWithFlags(&shared, hipEventInterprocess | hipEventDisableTiming));
  auto nap = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(50)); };
  if (by_callback) OK(hipLaunchHostFunc(busy, nap, nullptr));
  else count_up<<<1, 8, 0, busy>>>(counters);
  count_up<<<1, 8, 0, own>>>(counters + 8);
  OK(hipEventRecord(shared, own));
  OK(hipStreamSynchronize(own));
  for (auto event : plain) OK(hipEventDestroy(event));
  OK(hipEventDestroy(shared));
  OK(hipDeviceSynchronize());
}

static void copy_64_pinned_bytes() {
  void *pinned, *memory = device(64);
  OK(hipHostMalloc(&pinned, 64));
  for (int round = 0; round < 20; round++) OK(hipMemcpy(memory, pinned, 64, hipMemcpyHostToDevice));
}

// Makes and destroys every kind of thing, round after round, with work in flight.
static void churn() {
  hipDeviceProp_t properties;
  OK(hipGetDeviceProperties(&properties, 0));
  std::vector<unsigned> host(MIB / 4);
  for (int round = 0; round < 8; round++) {
    hipStream_t first = stream(), second = stream();
    hipEvent_t done;
    hipGraph_t graph;
    hipGraphExec_t exec;
    unsigned *pooled, *pinned, *managed, *counters = (unsigned*)device(40 * MIB);
    OK(hipEventCreate(&done));
    OK(hipHostMalloc(&pinned, 12 * MIB));
    OK(hipMallocManaged(&managed, MIB));
    OK(hipMemcpy(counters, host.data(), MIB, hipMemcpyHostToDevice));
    OK(hipMallocAsync(&pooled, 48 * MIB, first));
    OK(hipMemsetAsync(pooled, 0, 1024, first));
    count_up<<<1, 8, 0, first>>>(pooled);
    OK(hipEventRecord(done, first));
    OK(hipStreamWaitEvent(second, done, 0));
    OK(hipMemcpyAsync(pinned, pooled, 1024, hipMemcpyDeviceToHost, second));
    OK(hipFreeAsync(pooled, second));
    OK(hipStreamBeginCapture(first, hipStreamCaptureModeGlobal));
    count_up<<<1, 8, 0, first>>>(counters);
    OK(hipStreamEndCapture(first, &graph));
    OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    OK(hipGraphLaunch(exec, first));
    OK(hipStreamSynchronize(second));
    OK(hipStreamSynchronize(first));
    ask_for_free_memory();
    OK(hipGraphExecDestroy(exec));
    OK(hipGraphDestroy(graph));
    OK(hipEventDestroy(done));
    OK(hipStreamDestroy(first));
    OK(hipStreamDestroy(second));
    OK(hipHostFree(pinned));
    OK(hipFree(managed));
    OK(hipFree(counters));
  }
  map_and_release(false);
}

static void read_the_pools_reserve() {
  hipMemPool_t pool;
  void* memory;
  uint64_t reserved;
  hipStream_t queue = stream();
  OK(hipDeviceGetDefaultMemPool(&pool, 0));
  OK(hipMallocAsync(&memory, 3 * MIB, queue));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrReservedMemCurrent, &reserved));
  OK(hipFreeAsync(memory, queue));
  OK(hipStreamSynchronize(queue));
}

static void ask_the_device() {
  int has_pools;
  OK(hipDeviceGetAttribute(&has_pools, hipDeviceAttributeMemoryPoolsSupported, 0));
}

static void toss_a_coin() {
  unsigned *coin = (unsigned*)device(4), side;
  toss<<<1, 1>>>(coin);
  OK(hipMemcpy(&side, coin, 4, hipMemcpyDeviceToHost));
}

static void use_a_destroyed_stream() {
  hipStream_t queue = stream();
  OK(hipStreamDestroy(queue));
  (void)hipStreamQuery(queue);
}

int main(int, char** argv) {
  std::string name = argv[1];
  chores();
  if (name == "export") export_and_free(2, 64 * MIB);
  if (name == "export-little") export_and_free(6, MIB / 16);
  if (name == "keep-range") map_and_release(true);
  if (name == "overdraw") overdraw_the_pool();
  if (name == "event-and-kernel") destroy_a_shared_event(false);
  if (name == "event-and-callback") destroy_a_shared_event(true);
  if (name == "small-copies") copy_64_pinned_bytes();
  if (name == "churn") churn();
  if (name == "pool-reserve") read_the_pools_reserve();
  if (name == "attribute") ask_the_device();
  if (name == "coin") toss_a_coin();
  if (name == "destroyed") use_a_destroyed_stream();
  chores();
}
