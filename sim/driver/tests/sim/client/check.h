// Declaring checks, and what many of them need.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

struct Check {
  std::string name;
  void (*body)();
};

inline std::vector<Check>& checks() {
  static std::vector<Check> all;
  return all;
}

#define CHECK(name)                                                        \
  static void name();                                                      \
  static const bool name##_added = (checks().push_back({#name, name}), 1); \
  static void name()

inline void require(bool holds, const char* what, const char* file, int line) {
  if (!holds) {
    std::fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
    std::_Exit(1);
  }
}

inline void require_success(hipError_t result, const char* file, int line) {
  require(result == hipSuccess, hipGetErrorName(result), file, line);
}

#define REQUIRE(...) require((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define HIP(...) require_success((__VA_ARGS__), __FILE__, __LINE__)

constexpr size_t MIB = 1 << 20;

inline bool runtime_at_least(int major, int minor) {
  int version;
  HIP(hipRuntimeGetVersion(&version));
  return version / 100000 >= major * 100 + minor;
}

template <typename T = int>
T* device_array(size_t count) {
  T* values;
  HIP(hipMalloc(&values, count * sizeof(T)));
  return values;
}

// A word of pinned memory that holds 0.
inline int* pinned_flag() {
  int* flag;
  HIP(hipHostMalloc(&flag, sizeof *flag, hipHostMallocCoherent));
  *flag = 0;
  return flag;
}

inline hipStream_t new_stream() {
  hipStream_t stream;
  HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

inline std::vector<int> sequence(size_t count, int first = 0) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline void upload(int* to, const std::vector<int>& values) {
  HIP(hipMemcpy(to, values.data(), values.size() * sizeof(int), hipMemcpyHostToDevice));
}

inline std::vector<int> download(const int* from, size_t count) {
  std::vector<int> values(count);
  HIP(hipMemcpy(values.data(), from, count * sizeof(int), hipMemcpyDeviceToHost));
  return values;
}

__global__ void increment(int* values) { ++values[blockIdx.x * blockDim.x + threadIdx.x]; }

// Adds 1 to `count` values, a multiple of 256, and waits.
inline void increment_all(int* values, size_t count) {
  increment<<<count / 256, 256>>>(values);
  HIP(hipDeviceSynchronize());
}

// Requires that copies and kernels can both use `count` values.
inline void require_usable(int* values, size_t count) {
  upload(values, sequence(count));
  increment_all(values, count);
  REQUIRE(download(values, count) == sequence(count, 1));
}
