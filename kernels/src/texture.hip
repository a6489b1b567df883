// Reads through texture objects, and room for the device's copy of a texture or surface reference.

// Each has the size of a `textureReference`.
__device__ long long texture_reference[11];
__device__ long long surface_reference[11];

#if defined(__AMDGCN__) && !defined(__HIP_NO_IMAGE_SUPPORT__)

using Descriptor = int __attribute__((ext_vector_type(8)));

__device__ float image_load(int channels, int x, int y, Descriptor image, int on_failure,
                            int policy) __asm("llvm.amdgcn.image.load.2d.f32.i32");

// Each block reads a row, and each thread a texel. An object starts with its image's descriptor.
extern "C" __global__ void read_texels(const Descriptor* object, float* texels) {
  texels[blockIdx.x * blockDim.x + threadIdx.x] =
      image_load(1, threadIdx.x, blockIdx.x, *object, 0, 0);
}

#endif
