// Device variables, and a kernel that shows what the device sees in them.

__device__ int table[4] = {1, 2, 3, 4};
__constant__ int factor = 10;

// Each thread multiplies its element.
extern "C" __global__ void scale_table() { table[threadIdx.x] *= factor; }
