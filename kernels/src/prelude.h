// Put before every source in this folder, which therefore includes nothing.
//
// It stands in for HIP's headers and device libraries, which differ between ROCm versions, so that
// every runtime is given the same machine code. NVRTC has most of these built in.

#ifdef __CUDACC_RTC__

// Ticks of a constant-rate clock. Here it counts nanoseconds.
__device__ inline long long wall_clock64() {
  long long ticks;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ticks));
  return ticks;
}

#else

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
#define __launch_bounds__(threads, ...)                      \
  __attribute__((amdgpu_flat_work_group_size(1, (threads)))) \
  __VA_OPT__(__attribute__((amdgpu_waves_per_eu(__VA_ARGS__))))

using size_t = __SIZE_TYPE__;

struct uint3 {
  unsigned x, y, z;
};

#define PER_AXIS(builtin) (uint3{builtin##_x(), builtin##_y(), builtin##_z()})
#define threadIdx PER_AXIS(__builtin_amdgcn_workitem_id)
#define blockIdx PER_AXIS(__builtin_amdgcn_workgroup_id)
#define blockDim PER_AXIS(__builtin_amdgcn_workgroup_size)
#define gridDim blocks_in_grid()
#define warpSize static_cast<int>(__builtin_amdgcn_wavefrontsize())

__device__ inline uint3 blocks_in_grid() {
  const uint3 grid = PER_AXIS(__builtin_amdgcn_grid_size);
  const uint3 block = blockDim;
  return {(grid.x + block.x - 1) / block.x, (grid.y + block.y - 1) / block.y,
          (grid.z + block.z - 1) / block.z};
}

__device__ inline void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ inline void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }

__device__ inline void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

template <typename T, typename U>
__device__ inline T atomicAdd(T* address, U value) {
  return __hip_atomic_fetch_add(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

template <typename T, typename U>
__device__ inline T atomicExch(T* address, U value) {
  return __hip_atomic_exchange(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// Cycles of the shader clock.
__device__ inline long long clock64() { return static_cast<long long>(__builtin_readcyclecounter()); }

// Ticks of a constant-rate clock, whose rate is hipDeviceAttributeWallClockRate.
__device__ inline long long wall_clock64() {
  return static_cast<long long>(__builtin_readsteadycounter());
}

#endif
