// Programs to replay. The first argument picks one.
#include <hip/hip_runtime.h>

#include <string>
#include <thread>
#include <vector>

extern "C" void hipRegisterTracerCallback(const void*);

#pragma clang diagnostic ignored "-Wunused-result"
#pragma clang diagnostic ignored "-Wunused-value"

constexpr int COUNT = 64;
constexpr size_t BYTES = COUNT * sizeof(float);

struct __attribute__((packed)) Unaligned {
  char tag;
  float* values;
  float step;
};

__device__ float offsets[COUNT];
__managed__ float bias = 10;

// Unlike `threadIdx`, this needs no device library, so that any code object version can be built.
__device__ static unsigned lane() { return __builtin_amdgcn_workitem_id_x(); }

__global__ void add(float* values, float step) { values[lane()] += step; }
__global__ void add_unaligned(Unaligned job) { job.values[lane()] += job.step + offsets[lane()] + bias; }
__global__ void sum_rows(float** rows, float* sums) { sums[lane()] = rows[0][lane()] + rows[1][lane()]; }

__global__ void await_flag(volatile int* flag) { while (!*flag); }
__global__ void fault_late(volatile int* nowhere) {
  for (volatile int step = 0; step < 50000; step = step + 1);
  *nowhere = 1;
}

static std::vector<float> ramp(float step) {
  std::vector<float> values(COUNT);
  for (int i = 0; i < COUNT; i++) values[i] = 1 + i * step;
  return values;
}

static float* upload(float step) {
  float* values;
  hipMalloc(&values, BYTES);
  hipMemcpy(values, ramp(step).data(), BYTES, hipMemcpyHostToDevice);
  return values;
}

static void read_back(const void* values, size_t bytes = BYTES) {
  std::vector<char> host(bytes);
  hipMemcpy(host.data(), values, bytes, hipMemcpyDeviceToHost);
}

// Much of what a replay must translate, and nothing on which the catalogue's runtimes differ.
static void tour(const char* dot_file) {
  hipDeviceProp_t properties;
  hipGetDeviceProperties(&properties, 0);
  int lanes;
  hipDeviceGetAttribute(&lanes, hipDeviceAttributeWarpSize, 0);
  float* values = upload(0.5);
  hipPointerAttribute_t attributes;
  hipPointerGetAttributes(&attributes, values + 3);

  hipStream_t stream;
  hipEvent_t event;
  hipStreamCreateWithFlags(&stream, hipStreamNonBlocking);
  hipEventCreate(&event);
  hipMemcpyToSymbol(HIP_SYMBOL(offsets), ramp(2).data(), BYTES);
  bias = 20;
  add_unaligned<<<1, COUNT / 2, 0, stream>>>({'x', values + 8, 3});
  float* pinned;
  hipHostMalloc(&pinned, BYTES);
  hipMemcpyAsync(pinned, values, BYTES, hipMemcpyDeviceToHost, stream);
  hipEventRecord(event, stream);
  while (hipEventQuery(event) == hipErrorNotReady) std::this_thread::yield();
  pinned[5] = -1;
  add<<<1, COUNT, 0, stream>>>(pinned, 7);
  hipLaunchHostFunc(stream, [](void* data) { hipGetErrorName(*(hipError_t*)data); }, new hipError_t{});
  hipStreamSynchronize(stream);

  hipGraph_t graph;
  hipGraphExec_t exec;
  hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
  add<<<1, COUNT, 0, stream>>>(values, 1);
  hipStreamEndCapture(stream, &graph);
  hipGraphNode_t first, second;
  size_t nodes = 1;
  hipGraphGetNodes(graph, &first, &nodes);
  float step = 0.25;
  void* arguments[] = {&values, &step};
  hipKernelNodeParams kernel = {dim3(COUNT), nullptr, (void*)add, dim3(1), arguments, 0};
  hipGraphAddKernelNode(&second, graph, &first, 1, &kernel);
  hipGraphDebugDotPrint(graph, dot_file, 0);
  hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0);
  hipGraphLaunch(exec, stream);
  hipStreamSynchronize(stream);
  float rows[4][8] = {};
  hipMemcpy2D(rows, sizeof rows[0], values, 64, 16, 4, hipMemcpyDeviceToHost);

  // The error belongs to the other thread alone.
  std::thread([] { hipSetDevice(99); }).join();
  hipGetLastError();
  hipMalloc((void**)nullptr, 4);
  hipDeviceGetByPCIBusId(&lanes, "\"); puts(\"escaped\x1b[31m\n");
  hipMalloc(&values, BYTES);
  hipFree(values);
  hipFree(values);
}

static void table() {
  float *rows[] = {upload(1), upload(100)}, **table, *sums = upload(0);
  hipMalloc(&table, sizeof rows);
  hipMemcpy(table, rows, sizeof rows, hipMemcpyHostToDevice);
  sum_rows<<<1, COUNT>>>(table, sums);
  read_back(sums);
  read_back(table, sizeof rows);
  hipFree(sums);
  read_back(upload(3));
}

static void describe() {
  float* values = upload(1);
  void* base;
  size_t size;
  hipMemGetAddressRange(&base, &size, values + 3);
  hipGraph_t graph;
  hipGraphNode_t node;
  hipMemsetParams fill = {values, 4, 1, 0, 7, COUNT};
  hipGraphCreate(&graph, 0);
  hipGraphAddMemsetNode(&node, graph, nullptr, 0, &fill);
  hipGraphMemsetNodeGetParams(node, &fill);
}

static void nudge() {
  float* values = upload(1);
  add<<<1, COUNT>>>(values, 1e-4f);
  read_back(values);
  read_back(values);
}

static void fault() {
  float* values = upload(1);
  add<<<1, COUNT>>>(values, 1);
  sum_rows<<<1, COUNT>>>(nullptr, values);
  add<<<1, COUNT>>>(values, 1);
  hipDeviceSynchronize();
}

// Launches go on until one tells of a slow kernel's fault. The pauses are on no tape.
static void late_fault(bool pauses) {
  float* values = upload(1);
  fault_late<<<1, 1>>>(nullptr);
  for (int launch = 0; launch < 900 && hipGetLastError() == hipSuccess; launch++) {
    if (pauses) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    add<<<1, COUNT>>>(values, 1);
  }
  if (!pauses) hipDeviceSynchronize();
  // With launches still queued behind the fault, the runtime's exit handlers never return.
  _Exit(0);
}

// One thread waits for what another does later.
static void gate() {
  void* flag;
  hipStream_t waiting, opening;
  hipExtMallocWithFlags(&flag, 8, hipMallocSignalMemory);
  hipStreamCreateWithFlags(&waiting, hipStreamNonBlocking);
  hipStreamCreateWithFlags(&opening, hipStreamNonBlocking);
  hipStreamWriteValue64(waiting, flag, 0, 0);
  hipStreamSynchronize(waiting);
  hipStreamWaitValue64(waiting, flag, 1, hipStreamWaitValueEq);
  std::thread opener([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    hipStreamWriteValue32(opening, flag, 1, 0);
  });
  hipStreamSynchronize(waiting);
  opener.join();
}

// Each `hipFree` waits for every thread's copies, so their bytes arrive with any thread's calls.
static void crowd() {
  std::vector<std::thread> threads;
  for (int number = 0; number < 4; number++) {
    threads.emplace_back([number] {
      hipStream_t stream;
      float* pinned;
      hipStreamCreate(&stream);
      hipHostMalloc(&pinned, BYTES);
      for (int round = 0; round < 8; round++) {
        float* values = upload(number);
        add<<<1, COUNT, 0, stream>>>(values, round);
        hipMemcpyAsync(pinned, values, BYTES, hipMemcpyDeviceToHost, stream);
        hipLaunchHostFunc(stream, [](void*) { hipGetErrorName(hipSuccess); }, nullptr);
        hipStreamSynchronize(stream);
        hipFree(values);
      }
    });
  }
  for (auto& thread : threads) thread.join();
}

static void flag() {
  int* flag;
  hipHostMalloc(&flag, sizeof *flag, hipHostMallocCoherent);
  *flag = 0;
  await_flag<<<1, 1>>>(flag);
  hipEvent_t event;
  hipEventCreate(&event);
  hipEventRecord(event);
  hipStreamQuery(nullptr);
  *(volatile int*)flag = 1;
  hipEventSynchronize(event);
  hipDeviceSynchronize();
}

static void two_gpus() {
  char bus_id[32];
  int device;
  hipDeviceGetPCIBusId(bus_id, sizeof bus_id, 1);
  hipDeviceGetByPCIBusId(&device, bus_id);
  hipSetDevice(device);
  read_back(upload(1));
}

// Over 5,000 calls that mean the same everywhere. They leave no error.
static void haystack(hipStream_t stream, bool with_kernels) {
  float* values = upload(1);
  for (int round = 0; round < 900; round++) {
    hipEvent_t event;
    int device;
    unsigned flags;
    hipGetDevice(&device);
    hipSetDevice(device);
    hipEventCreate(&event);
    hipStreamGetFlags(stream, &flags);
    hipPeekAtLastError();
    if (with_kernels && round % 50 == 0) add<<<1, COUNT, 0, stream>>>(values, 1);
    hipEventDestroy(event);
  }
  hipStreamSynchronize(stream);
  read_back(values);
  hipFree(values);
}

static void bury(std::string needle, bool with_kernels) {
  hipStream_t stream;
  hipStreamCreate(&stream);
  haystack(stream, with_kernels);
  if (needle == "capture") {
    float* values = upload(1);
    hipGraph_t graph;
    hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
    for (int round = 0; round < 40; round++) hipMemsetAsync(values, round, BYTES, stream);
    hipMallocManaged(&values, BYTES);
    hipStreamEndCapture(stream, &graph);
  } else if (needle == "legacy") {
    hipStreamDestroy((hipStream_t)1);
  } else {
    hipFreeAsync(nullptr, stream);
  }
  hipGetLastError();
  haystack(stream, with_kernels);
}

int main(int, char** argv) {
  std::string name = argv[1];
  if (name == "tour") tour(argv[2]);
  if (name == "table") table();
  if (name == "describe") describe();
  if (name == "nudge") nudge();
  if (name == "fault") fault();
  if (name == "late-fault") late_fault(argv[2]);
  if (name == "crowd") crowd();
  if (name == "flag") flag();
  if (name == "two-gpus") two_gpus();
  if (name == "gate") gate();
  if (name == "bury") bury(argv[2], true);
  if (name == "bury-without-kernels") bury(argv[2], false);
  if (name == "newer") hipExtGetLastError();
  if (name == "profiler") hipRegisterTracerCallback((void*)+[] { return -1; }), nudge();
  if (name == "foreign") hipDestroyExternalSemaphore((hipExternalSemaphore_t)8);
}
