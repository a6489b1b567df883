// Prints each result, the last error and errno, for arguments that a careless recorder would trip on.

#include "cases.h"

#include <sys/mman.h>

#include <cerrno>

#define SHOW(call)                                                             \
  {                                                                            \
    errno = 0;                                                                 \
    int result = (call), error = errno;                                        \
    std::printf("%s: %d %d %d\n", #call, result, hipPeekAtLastError(), error); \
  }

__global__ void nothing(int*, int) {}

alignas(4096) static char variables[8192];

// The last 16 readable bytes before a guard page.
template <typename T> static T* before_guard(char* pages) {
  REQUIRE(mprotect(pages + 4096, 4096, PROT_NONE) == 0);
  return reinterpret_cast<T*>(pages + 4096 - 16);
}

static char* map_pages() {
  return static_cast<char*>(mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

template <typename T> static T bad(uintptr_t address) { return reinterpret_cast<T>(address); }

CASE(pointers) {
  int* device;
  hipGraph_t graph;
  OK(hipMalloc(&device, 64));
  OK(hipGraphCreate(&graph, 0));
  SHOW(hipSetDevice(99));
  char* unmapped = map_pages();
  REQUIRE(munmap(unmapped, 4096) == 0);
  uintptr_t addresses[] = {0, 8, 0xdeadbeefdeadbeef, ~0ul - 2, uintptr_t(unmapped), uintptr_t(device)};
  for (uintptr_t address : addresses) {
    SHOW(hipMemcpy(nullptr, bad<void*>(address), 1 << 20, hipMemcpyHostToDevice));
    SHOW(hipMemcpy(device, bad<void*>(address), 0, hipMemcpyHostToDevice));
    SHOW(hipDeviceGetAttribute(bad<int*>(address), hipDeviceAttributeWarpSize, 99));
    SHOW(hipDeviceGetName(bad<char*>(address), 1 << 30, 99));
    SHOW(hipGraphGetNodes(nullptr, bad<hipGraphNode_t*>(address), bad<size_t*>(address)));
    SHOW(hipGraphAddKernelNode(nullptr, nullptr, nullptr, 0, bad<hipKernelNodeParams*>(address)));
    SHOW(hipGraphAddHostNode(nullptr, nullptr, nullptr, 0, bad<hipHostNodeParams*>(address)));
    SHOW(hipLaunchKernel(bad<void*>(address), 1, 1, bad<void**>(address), 0, nullptr));
    SHOW(hipLaunchKernel(reinterpret_cast<void*>(nothing), 0, 0, bad<void**>(address), 0, nullptr));
    SHOW(hipStreamQuery(bad<hipStream_t>(address)));
    SHOW(hipHostUnregister(bad<void*>(address)));
  }

  alignas(4096) char stack[8192] = {};
  for (char* pages : {map_pages(), variables, stack}) {
    SHOW(hipGraphAddEmptyNode(nullptr, graph, before_guard<hipGraphNode_t>(pages), 400));
    SHOW(hipGraphAddEmptyNode(nullptr, graph, before_guard<hipGraphNode_t>(pages), ~0ul));
    SHOW(hipGraphAddMemcpyNode(nullptr, graph, nullptr, 0, before_guard<hipMemcpy3DParms>(pages)));
    SHOW(hipMemcpy2D(device, 16, before_guard<char>(pages), 1 << 20, 16, 1, hipMemcpyHostToDevice));
    REQUIRE(mprotect(pages + 4096, 4096, PROT_READ | PROT_WRITE) == 0);
  }
}

CASE(capture) {
  int *device, *host;
  hipStream_t stream;
  hipGraph_t graph;
  size_t nodes;
  OK(hipMalloc(&device, 4));
  OK(hipHostMalloc(&host, 4));
  OK(hipStreamCreate(&stream));
  SHOW(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  SHOW(hipMemcpyAsync(device, host, 4, hipMemcpyHostToDevice, stream));
  nothing<<<1, 1, 0, stream>>>(host, 1);
  SHOW(hipMemcpyAsync(host, device, 4, hipMemcpyDeviceToHost, stream));
  SHOW(hipStreamEndCapture(stream, &graph));
  SHOW(hipGraphGetNodes(graph, nullptr, &nodes));
  REQUIRE(nodes == 3);
  SHOW(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  SHOW(hipMalloc(&device, 4));
  SHOW(hipStreamEndCapture(stream, &graph));
}
