// Touches each part of the prelude, for the tests of this crate.

__device__ unsigned blocks_done;

extern "C" __global__ void __launch_bounds__(64, 1) reverse_blocks(unsigned* values) {
  __shared__ unsigned block[64];
  unsigned* own = values + blockIdx.x * blockDim.x;
  block[threadIdx.x] = own[threadIdx.x];
  __syncthreads();
  own[threadIdx.x] = block[blockDim.x - 1 - threadIdx.x];
  __threadfence();
  if (threadIdx.x == 0) {
    atomicAdd(&blocks_done, 1u);
  }
}

extern "C" __global__ void describe_grid(unsigned* shape, long long* clocks) {
  atomicExch(&shape[0], gridDim.x);
  atomicExch(&shape[1], gridDim.y);
  atomicExch(&shape[2], static_cast<unsigned>(warpSize));
  clocks[0] = clock64();
  clocks[1] = wall_clock64();
  __threadfence_system();
}
