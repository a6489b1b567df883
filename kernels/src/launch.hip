// Kernels that show how they were launched.

// Each thread adds `step`, so the total tells how many ran.
extern "C" __global__ void count_threads(int* total, int step) { atomicAdd(total, step); }

// The last thread of the last block stores the six dimensions.
extern "C" __global__ void measure(unsigned* shape) {
  if (blockIdx.x + 1 == gridDim.x && blockIdx.y + 1 == gridDim.y && blockIdx.z + 1 == gridDim.z &&
      threadIdx.x + 1 == blockDim.x && threadIdx.y + 1 == blockDim.y &&
      threadIdx.z + 1 == blockDim.z) {
    shape[0] = gridDim.x;
    shape[1] = gridDim.y;
    shape[2] = gridDim.z;
    shape[3] = blockDim.x;
    shape[4] = blockDim.y;
    shape[5] = blockDim.z;
  }
}

// Reverses one element per thread through dynamic shared memory.
extern "C" __global__ void reverse(int* values) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

// Its arguments need padding between them.
extern "C" __global__ void add_mixed(char tiny, long long large, short small, long long* sum) {
  *sum = tiny + large + small;
}

extern "C" __global__ void no_arguments() {}
