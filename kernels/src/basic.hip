// Small kernels whose effects are easy to check.

// Each thread adds every n-th pair, where n is the number of threads.
extern "C" __global__ void add_vectors(const float* left, const float* right, float* sum,
                                       size_t count) {
  const size_t threads = size_t{gridDim.x} * blockDim.x;
  for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += threads) {
    sum[i] = left[i] + right[i];
  }
}

// Each thread stores `value` in its own element.
extern "C" __global__ void fill(int* values, int value) {
  values[blockIdx.x * blockDim.x + threadIdx.x] = value;
}
