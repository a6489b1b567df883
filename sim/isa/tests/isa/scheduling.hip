// Kernels whose waves depend on each other, on the host or on the time.

#define KERNEL extern "C" __global__ void

static __device__ unsigned load(unsigned* address) {
  return __hip_atomic_load(address, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM);
}

static __device__ void store(unsigned* address, unsigned value) {
  __hip_atomic_store(address, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

// Each work-item writes its position in the grid to its own place.
KERNEL positions(unsigned* out, size_t width, size_t height) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y,
                 z = blockIdx.z * blockDim.z + threadIdx.z;
  atomicAdd(out + (z * height + y) * width + x, 1 + (x | y << 8 | z << 16));
}

// A prefix sum in each group. Its waves take different branches between the barriers.
KERNEL scan(unsigned* data) {
  __shared__ unsigned sums[1024];
  unsigned* own = data + blockIdx.x * blockDim.x + threadIdx.x;
  sums[threadIdx.x] = *own;
  for (unsigned distance = 1; distance < blockDim.x; distance *= 2) {
    __syncthreads();
    const unsigned before = threadIdx.x >= distance ? sums[threadIdx.x - distance] : 0;
    __syncthreads();
    sums[threadIdx.x] += before;
  }
  *own = sums[threadIdx.x];
}

// Each wave waits for its neighbour in the given direction, and adds 1 to that one's number.
KERNEL relay(unsigned* numbers, long direction) {
  const unsigned wave = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize + 1;
  unsigned number;
  while ((number = load(numbers + wave + direction)) == 0) {
  }
  store(numbers + wave, number + 1);
}

#ifndef __GFX12__
// Each group passes a number to the one before it, through a grid-wide barrier, three times.
KERNEL rotate(unsigned* numbers) {
  const auto synchronise = [] {
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) __builtin_amdgcn_ds_gws_barrier(gridDim.x - 1, 0);
    __syncthreads();
  };
  for (int round = 0; round < 3; ++round) {
    const unsigned next = load(numbers + (blockIdx.x + 1) % gridDim.x);
    synchronise();
    store(numbers + blockIdx.x, next);
    synchronise();
  }
}
#endif

// Says that it has started, and waits for the first flag. All waves go through the barrier.
KERNEL await_flag(unsigned* flags) {
  __shared__ unsigned seen;
  store(flags + 1, 1);
  do {
    __syncthreads();
    if (threadIdx.x == 0) seen = load(flags);
    __syncthreads();
  } while (seen == 0);
}

// Sums that need a compare-and-swap loop, 64 bits, and the LDS.
KERNEL sums(float* halves, unsigned long long* wide, unsigned* counts) {
  __shared__ unsigned histogram[4];
  if (threadIdx.x < 4) histogram[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(halves, 0.5f);
  atomicAdd(wide + threadIdx.x / 3 % 2, 1ull << 31);
  atomicAdd(histogram + threadIdx.x / 5 % 4, 1u);
  __syncthreads();
  if (threadIdx.x < 4) atomicAdd(counts + threadIdx.x, histogram[threadIdx.x]);
}

// The first wave overwrites a word that the others read, with only a global load in between.
KERNEL __launch_bounds__(128) overwrite(unsigned* out) {
  __shared__ unsigned word;
  // With this many registers, the waves run one by one.
  asm volatile("" ::: "v190");
  if (threadIdx.x == 0) word = 7;
  __syncthreads();
  const unsigned seen = word;
  if (threadIdx.x == 0) word = load(out);
  __syncthreads();
  out[threadIdx.x] = seen + word;
}

KERNEL set_flag(unsigned* flags) { store(flags, 1); }

KERNEL delay(long long ticks) {
  for (const long long start = wall_clock64(); wall_clock64() - start < ticks;) {
  }
}

// Waits for many short times in turn.
KERNEL delays(long long ticks, long long count) {
  for (; count > 0; --count) {
    for (const long long end = wall_clock64() + ticks; wall_clock64() < end;) __builtin_amdgcn_s_sleep(10);
  }
}

KERNEL fill(unsigned* out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
