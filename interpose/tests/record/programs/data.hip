// Moves bytes between the host and the device in each way that there is.

#include "cases.h"

#include <cstring>
#include <vector>

struct Pair {
  char tag;
  char* text;
};

__device__ char device_text[4];

extern "C" __global__ void shift(char* text, char by) { text[threadIdx.x] += by; }
__global__ void shift_pair(Pair pair) { pair.text[threadIdx.x] += pair.tag; }
__global__ void shift_indirect(char** text) { (*text)[threadIdx.x] += 1; }

static char* on_device(const char* text) {
  char* device;
  OK(hipMalloc(&device, 64));
  OK(hipMemcpy(device, text, std::strlen(text), hipMemcpyHostToDevice));
  return device;
}

static char* pinned(const char* text, size_t size) {
  char* host;
  OK(hipHostMalloc(&host, size));
  return std::strncpy(host, text, size);
}

static hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

CASE(launch) {
  char text[4];
  char* device = on_device("abcd");
  shift<<<1, 4>>>(device, 1);
  shift_pair<<<1, 4>>>({2, device});
  OK(hipMemcpy(text, device, 4, hipMemcpyDeviceToHost));
  OK(hipFree(device));
}

CASE(module) {
  hipModule_t module;
  hipFunction_t function;
  struct { char* text; char by; } packed = {on_device("abcd"), 7};
  size_t size = sizeof packed;
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  OK(hipModuleLoad(&module, arguments[2]));
  OK(hipModuleGetFunction(&function, module, "shift"));
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 4, 1, 1, 0, nullptr, nullptr, extra));
  OK(hipDeviceSynchronize());
}

CASE(shapes) {
  char rows[] = "ab..cd..ef..gh..", back[] = "................";
  char* device = on_device("----");
  OK(hipMemcpy2D(device, 2, rows, 4, 2, 3, hipMemcpyHostToDevice));

  hipChannelFormatDesc two_bytes = hipCreateChannelDesc<short>();
  hipMemcpy3DParms up = {}, down = {};
  up.extent = down.extent = make_hipExtent(1, 2, 2);
  OK(hipMalloc3DArray(&up.dstArray, &two_bytes, up.extent, 0));
  up.srcPtr = make_hipPitchedPtr(rows, 4, 2, 2);
  up.kind = hipMemcpyHostToDevice;
  OK(hipMemcpy3D(&up));
  down.srcArray = up.dstArray;
  down.dstPtr = make_hipPitchedPtr(back, 4, 2, 2);
  down.kind = hipMemcpyDeviceToHost;
  OK(hipMemcpy3D(&down));

  OK(hipMemcpyToSymbol(HIP_SYMBOL(device_text), "wxyz", 4));
  OK(hipMemcpyFromSymbol(back, HIP_SYMBOL(device_text), 2, 1));
  OK(hipMemcpy(device + 8, device, 4, hipMemcpyDeviceToDevice));
  REQUIRE(hipMemcpy(nullptr, rows, 4, hipMemcpyHostToDevice) != hipSuccess);
}

CASE(waits) {
  char *device = on_device("abcdefgh"), *host = pinned("", 8);
  hipStream_t first = new_stream(), second = new_stream(), third = new_stream();
  hipEvent_t event;
  OK(hipEventCreate(&event));
  OK(hipMemcpyAsync(host, device, 2, hipMemcpyDeviceToHost, first));
  OK(hipEventRecord(event, first));
  OK(hipMemcpyAsync(host + 2, device + 2, 2, hipMemcpyDeviceToHost, first));
  OK(hipMemcpyAsync(host + 4, device + 4, 2, hipMemcpyDeviceToHost, second));
  // This reads what an unfinished copy writes.
  OK(hipMemcpyAsync(device + 8, host + 4, 2, hipMemcpyHostToDevice, second));
  OK(hipStreamSynchronize(nullptr));
  OK(hipEventSynchronize(event));
  OK(hipEventRecord(event, second));
  OK(hipStreamWaitEvent(third, event, 0));
  while (hipStreamQuery(third) == hipErrorNotReady) {}
  OK(hipDeviceSynchronize());
}

CASE(graphs) {
  char *device = on_device("...."), *in = pinned("none", 4), *out = pinned("", 4);
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  hipGraphExec_t exec;
  auto run = [&](const char* text) {
    std::memcpy(in, text, 4);
    OK(hipGraphLaunch(exec, stream));
    OK(hipStreamSynchronize(stream));
  };
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipMemcpyAsync(device, in, 4, hipMemcpyHostToDevice, stream));
  shift<<<1, 4, 0, stream>>>(device, 1);
  OK(hipMemcpyAsync(out, device, 4, hipMemcpyDeviceToHost, stream));
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  run("aaaa");
  run("xxxx");

  hipGraphNode_t node;
  OK(hipGraphCreate(&graph, 0));
  OK(hipGraphAddMemcpyNode1D(&node, graph, nullptr, 0, device, in, 2, hipMemcpyHostToDevice));
  OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  run("1234");
  OK(hipGraphExecMemcpyNodeSetParams1D(exec, node, device, in + 2, 2, hipMemcpyHostToDevice));
  run("1234");
}

CASE(shared) {
  pinned("unused", 1 << 20);
  char *text = pinned("abcd", 4), *managed;
  shift<<<1, 4>>>(text, 1);
  shift<<<1, 4>>>(text, 1);
  OK(hipDeviceSynchronize());
  shift<<<1, 4>>>(text, 0);
  OK(hipDeviceSynchronize());
  text[0] = 'A';
  shift_pair<<<1, 4>>>({0, text});
  OK(hipDeviceSynchronize());

  // Reached only through a pointer in device memory.
  char** table;
  OK(hipMallocManaged(&managed, 4));
  OK(hipMalloc(&table, sizeof managed));
  OK(hipMemcpy(table, &managed, sizeof managed, hipMemcpyHostToDevice));
  std::memcpy(managed, "mmmm", 4);
  shift_indirect<<<1, 4>>>(table);
  OK(hipDeviceSynchronize());
}

CASE(flag) {
  char* flag = pinned("----", 4);
  hipStream_t stream = new_stream();
  OK(hipStreamWaitValue32(stream, flag, 0x2b2b2b2b, hipStreamWaitValueEq, ~0u));
  std::memcpy(flag, "++++", 4);
  OK(hipStreamSynchronize(stream));
}

// Each value comes often enough for the writer to expect it again, and often enough to fill chunks.
CASE(runs) {
  char* device = on_device("a");
  for (char by = 0; by < 3; ++by) {
    for (int round = 0; round < 6; ++round) shift<<<1, 1>>>(device, by);
  }
  for (int round = 0, current; round < 4; ++round) {
    OK(hipSetDevice(round % 2));
    for (int call = 0; call < 20000; ++call) OK(hipGetDevice(&current));
  }
}

CASE(repeats) {
  std::vector<int> noise(1 << 18);
  for (int& value : noise) value = std::rand();
  char* device;
  OK(hipMalloc(&device, 1 << 20));
  for (int round = 0; round < 8; ++round) {
    OK(hipMemcpy(device, noise.data(), 1 << 20, hipMemcpyHostToDevice));
  }
}
