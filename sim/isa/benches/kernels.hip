// Four algorithms, each written once for the GPU and once as scalar host code.

constexpr unsigned ORDER = 512;
constexpr unsigned GROUP = 256;

using half = _Float16;

#ifdef __HIP__
#define SHARED_CODE __device__ inline
#else
#define SHARED_CODE inline
#endif

SHARED_CODE float dot(const float* a, const float* b, unsigned row, unsigned column) {
  float sum = 0;
  for (unsigned k = 0; k < ORDER; ++k) {
    sum = __builtin_fmaf(a[row * ORDER + k], b[k * ORDER + column], sum);
  }
  return sum;
}

// Philox4x32-10, for one counter.
SHARED_CODE void philox_block(const unsigned* seed, unsigned index, unsigned* out) {
  unsigned c0 = index, c1 = 0, c2 = 0, c3 = 0, k0 = seed[0], k1 = seed[1];
  for (int round = 0; round < 10; ++round) {
    const unsigned long long p0 = 0xD2511F53ull * c0, p1 = 0xCD9E8D57ull * c2;
    c0 = static_cast<unsigned>(p1 >> 32) ^ c1 ^ k0;
    c1 = static_cast<unsigned>(p1);
    c2 = static_cast<unsigned>(p0 >> 32) ^ c3 ^ k1;
    c3 = static_cast<unsigned>(p0);
    k0 += 0x9E3779B9;
    k1 += 0xBB67AE85;
  }
  out[0] = c0, out[1] = c1, out[2] = c2, out[3] = c3;
}

#ifdef __HIP__

extern "C" __global__ void sgemm(const float* in, float* out) {
  const unsigned column = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
  out[row * ORDER + column] = dot(in, in + ORDER * ORDER, row, column);
}

extern "C" __global__ void philox(const unsigned* in, unsigned* out) {
  const unsigned index = blockIdx.x * GROUP + threadIdx.x;
  philox_block(in, index, out + 4ull * index);
}

extern "C" __global__ void reduction(const float* in, float* out) {
  __shared__ float partial[GROUP];
  const unsigned item = threadIdx.x;
  partial[item] = in[blockIdx.x * GROUP + item];
  __syncthreads();
  for (unsigned stride = GROUP / 2; stride > 0; stride /= 2) {
    if (item < stride) partial[item] += partial[item + stride];
    __syncthreads();
  }
  if (item == 0) out[blockIdx.x] = partial[0];
}

#ifndef __GFX10__
template <typename T, int LENGTH>
using Vector = T __attribute__((ext_vector_type(LENGTH)));

// The product of a matrix and the transpose of another. Each wave computes a tile of 16 x 16.
extern "C" __global__ void hgemm(const half* in, float* out) {
  constexpr unsigned LANES = __AMDGCN_WAVEFRONT_SIZE, RESULTS = 256 / LANES;
  const unsigned item = blockIdx.x * GROUP + threadIdx.x, lane = item % LANES, tile = item / LANES;
  const unsigned top = tile / (ORDER / 16) * 16, left = tile % (ORDER / 16) * 16;
#if defined(__GFX9__)
#define MULTIPLY(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
  constexpr unsigned INPUTS = 4, ROW_STEP = 1, LANE_STEP = 4;
#elif defined(__GFX11__)
#define MULTIPLY __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
  constexpr unsigned INPUTS = 16, ROW_STEP = 2, LANE_STEP = 1;
#else
#define MULTIPLY __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
  constexpr unsigned INPUTS = 8, ROW_STEP = 1, LANE_STEP = 8;
#endif
  const auto fragment = [&](unsigned row, unsigned k) {
    const unsigned first = (row + lane % 16) * ORDER + k + lane / 16 * INPUTS % 16;
    return *reinterpret_cast<const Vector<half, INPUTS>*>(in + first);
  };
  Vector<float, RESULTS> sums = 0;
  for (unsigned k = 0; k < ORDER; k += 16) sums = MULTIPLY(fragment(top, k), fragment(ORDER + left, k), sums);
  for (unsigned i = 0; i < RESULTS; ++i) {
    out[(top + i * ROW_STEP + lane / 16 * LANE_STEP) * ORDER + left + lane % 16] = sums[i];
  }
}
#endif

#else

extern "C" void hgemm(const half* in, float* out, unsigned) {
  for (unsigned row = 0; row < ORDER; ++row) {
    for (unsigned column = 0; column < ORDER; ++column) {
      float sum = 0;
      for (unsigned k = 0; k < ORDER; ++k) {
        sum = __builtin_fmaf(in[row * ORDER + k], in[(ORDER + column) * ORDER + k], sum);
      }
      out[row * ORDER + column] = sum;
    }
  }
}

extern "C" void sgemm(const float* in, float* out, unsigned) {
  for (unsigned row = 0; row < ORDER; ++row) {
    for (unsigned column = 0; column < ORDER; ++column) {
      out[row * ORDER + column] = dot(in, in + ORDER * ORDER, row, column);
    }
  }
}

extern "C" void philox(const unsigned* in, unsigned* out, unsigned items) {
  for (unsigned index = 0; index < items; ++index) philox_block(in, index, out + 4ull * index);
}

extern "C" void reduction(const float* in, float* out, unsigned items) {
  for (unsigned group = 0; group < items / GROUP; ++group) {
    float partial[GROUP];
    for (unsigned item = 0; item < GROUP; ++item) partial[item] = in[group * GROUP + item];
    for (unsigned stride = GROUP / 2; stride > 0; stride /= 2) {
      for (unsigned item = 0; item < stride; ++item) partial[item] += partial[item + stride];
    }
    out[group] = partial[0];
  }
}

#endif
