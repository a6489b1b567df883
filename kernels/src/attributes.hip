// Kernels with known resource needs. Only their attributes are of interest.

// Passes the values through shared memory, in a way that no compiler can do without.
template <int Words>
__device__ static inline void shuffle(int* values) {
  __shared__ int shared[Words];
  for (unsigned i = threadIdx.x; i < Words; i += blockDim.x) {
    shared[i] = values[i];
  }
  __syncthreads();
  values[threadIdx.x] = shared[static_cast<unsigned>(values[threadIdx.x]) % Words];
}

// Has no launch bound, and uses both shared and private memory.
extern "C" __global__ void unbounded(int* values) {
  int own[40];
  for (int i = 0; i < 40; ++i) {
    own[i] = values[i];
  }
  shuffle<100>(values);
  values[0] = own[static_cast<unsigned>(values[1]) % 40];
}

#define BOUNDED(threads, words)                               \
  extern "C" __global__ void __launch_bounds__(threads, 1)    \
      threads_##threads##_words_##words(int* values) {        \
    shuffle<words>(values);                                   \
  }

#define EACH_BOUND(words) \
  BOUNDED(64, words) BOUNDED(128, words) BOUNDED(256, words) BOUNDED(512, words) BOUNDED(1024, words)

EACH_BOUND(64)
EACH_BOUND(128)
EACH_BOUND(256)
