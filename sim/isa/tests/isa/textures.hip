// Samples textures through HIP, and compares with the formulas of the programming guide.

#include <hip/hip_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#define CHECK(call)                                            \
  if (hipError_t error = (call); error != hipSuccess) {        \
    std::printf("%s: %s\n", #call, hipGetErrorName(error));    \
    std::exit(1);                                              \
  }

enum Shape { LINE, PLANE, VOLUME, LAYERS, PITCHED, BUFFER };
constexpr int SIZE[3] = {20, 6, 5};
constexpr int POINTS = 256, EDGES = 49;

__global__ void sample(hipTextureObject_t texture, Shape shape, const float3* points, float* out) {
  const float3 p = points[threadIdx.x];
  out[threadIdx.x] = shape == LINE     ? tex1D<float>(texture, p.x)
                     : shape == VOLUME ? tex3D<float>(texture, p.x, p.y, p.z)
                     : shape == LAYERS ? tex2DLayered<float>(texture, p.x, p.y, p.z)
                     : shape == BUFFER ? tex1Dfetch<float>(texture, p.x)
                                       : tex2D<float>(texture, p.x, p.y);
}

__global__ void gather(hipTextureObject_t texture, const float2* points, float4* out) {
  // The headers of ROCm 6.4.3 take component 1 for the first channel, and component 0 for the last.
  out[threadIdx.x] = tex2Dgather<float4>(texture, points[threadIdx.x].x, points[threadIdx.x].y, 1);
}

__global__ void increment(hipSurfaceObject_t surface) {
  float value;
  surf2Dread(&value, surface, 4 * threadIdx.x, threadIdx.y);
  surf2Dwrite(value + 1, surface, 4 * threadIdx.x, threadIdx.y);
}

static float texel(int x, int y, int z) { return 1 + x * x + 31 * y + 7 * z * (y + 1); }

// The texel that an index stands for, or -1 for the border.
static int address(int index, int size, hipTextureAddressMode mode) {
  const int period = (index % (2 * size) + 2 * size) % (2 * size);
  if (mode == hipAddressModeWrap) return period % size;
  if (mode == hipAddressModeMirror) return period < size ? period : 2 * size - 1 - period;
  if (mode == hipAddressModeClamp) return std::clamp(index, 0, size - 1);
  return index >= 0 && index < size ? index : -1;
}

static float expected(const float (&point)[3], int axes, const hipTextureDesc& sampler) {
  float sum = 0;
  for (int corner = 0; corner < 1 << axes; ++corner) {
    int at[3] = {0, 0, static_cast<int>(point[2])};
    float weight = 1;
    for (int axis = 0; axis < axes; ++axis) {
      const bool linear = sampler.filterMode == hipFilterModeLinear, second = corner >> axis & 1;
      const float start = point[axis] - (linear ? 0.5f : 0);
      const float fraction = linear ? start - std::floor(start) : 0;
      at[axis] = address(std::floor(start) + second, SIZE[axis], sampler.addressMode[0]);
      weight *= at[axis] < 0 ? 0 : second ? fraction : 1 - fraction;
    }
    sum += weight * texel(at[0], at[1], at[2]);
  }
  return sum;
}

static hipResourceDesc resource(Shape shape, const std::vector<float>& texels) {
  const hipChannelFormatDesc format = hipCreateChannelDesc<float>();
  const size_t width = SIZE[0], row = 4 * width, height = shape == LINE ? 0 : SIZE[1];
  const size_t depth = shape == VOLUME || shape == LAYERS ? SIZE[2] : 0;
  hipResourceDesc resource{};
  if (shape == PITCHED || shape == BUFFER) {
    void* memory;
    size_t pitch;
    CHECK(hipMallocPitch(&memory, &pitch, row, height));
    CHECK(hipMemcpy2D(memory, pitch, texels.data(), row, row, height, hipMemcpyHostToDevice));
    resource.resType = shape == BUFFER ? hipResourceTypeLinear : hipResourceTypePitch2D;
    if (shape == BUFFER) {
      resource.res.linear = {memory, format, row};
    } else {
      resource.res.pitch2D = {memory, format, width, height, pitch};
    }
    return resource;
  }
  hipMemcpy3DParms copy{};
  CHECK(hipMalloc3DArray(&copy.dstArray, &format, {width, height, depth},
                         shape == LAYERS ? hipArrayLayered : hipArraySurfaceLoadStore));
  copy.srcPtr = make_hipPitchedPtr(const_cast<float*>(texels.data()), row, width, SIZE[1]);
  copy.extent = {width, std::max<size_t>(height, 1), std::max<size_t>(depth, 1)};
  copy.kind = hipMemcpyHostToDevice;
  CHECK(hipMemcpy3D(&copy));
  resource.resType = hipResourceTypeArray;
  resource.res.array.array = copy.dstArray;
  return resource;
}

static int wrong_samples(Shape shape, const hipResourceDesc& resource, const hipTextureDesc& sampler) {
  const int axes = shape == LINE || shape == BUFFER ? 1 : shape == VOLUME ? 3 : 2;
  float3* points;
  float *out, want[POINTS];
  CHECK(hipHostMalloc(&points, POINTS * sizeof *points));
  CHECK(hipHostMalloc(&out, sizeof want));
  for (int i = 0; i < POINTS; ++i) {
    float point[3] = {0, 0, shape == LAYERS ? float(i % SIZE[2]) : 0};
    for (int axis = 0; axis < axes; ++axis) {
      // Odd eighths of a texel, from one size below the image to one above it.
      const float eighths = 2 * (i * (37 + 16 * axis) % (12 * SIZE[axis])) + 1;
      point[axis] = shape == BUFFER ? i % SIZE[0] : eighths / 8 - SIZE[axis];
      // Then the edges of the image and of its repetitions, from -3 to 3 as normalised coordinates.
      if (shape != BUFFER && i >= POINTS - EDGES) point[axis] = ((i + i / 7 * axis) % 7 - 3) * SIZE[axis];
    }
    want[i] = expected(point, axes, sampler);
    for (int axis = 0; axis < axes && sampler.normalizedCoords; ++axis) point[axis] /= SIZE[axis];
    points[i] = {point[0], point[1], point[2]};
  }
  hipTextureObject_t texture;
  CHECK(hipCreateTextureObject(&texture, &resource, &sampler, nullptr));
  sample<<<1, POINTS>>>(texture, shape, points, out);
  CHECK(hipDeviceSynchronize());
  int wrong = 0;
  for (int i = 0; i < POINTS; ++i) {
    if (!(std::fabs(out[i] - want[i]) < 1e-3f) && wrong++ == 0) {
      std::printf("shape %d, mode %d, filter %d, normalised %d: %g, not %g\n", shape,
                  sampler.addressMode[0], sampler.filterMode, sampler.normalizedCoords, out[i], want[i]);
    }
  }
  return wrong;
}

// Gathers at the edges of a mirrored image and of its repetitions.
static int wrong_gathers(const hipResourceDesc& resource, hipTextureFilterMode filter) {
  hipTextureDesc sampler{};
  for (auto& axis : sampler.addressMode) axis = hipAddressModeMirror;
  sampler.filterMode = filter;
  sampler.normalizedCoords = true;
  float2* points;
  float4* out;
  CHECK(hipHostMalloc(&points, EDGES * sizeof *points));
  CHECK(hipHostMalloc(&out, EDGES * sizeof *out));
  for (int i = 0; i < EDGES; ++i) points[i] = {i % 7 - 3.0f, i / 7 - 2.5f};
  hipTextureObject_t texture;
  CHECK(hipCreateTextureObject(&texture, &resource, &sampler, nullptr));
  gather<<<1, EDGES>>>(texture, points, out);
  CHECK(hipDeviceSynchronize());
  int wrong = 0;
  for (int i = 0; i < EDGES; ++i) {
    const auto at = [&](int right, int down) {
      const int x = points[i].x * SIZE[0] - 1 + right, y = points[i].y * SIZE[1] - 1 + down;
      return texel(address(x, SIZE[0], hipAddressModeMirror), address(y, SIZE[1], hipAddressModeMirror), 0);
    };
    if (out[i] != float4{at(0, 1), at(1, 1), at(1, 0), at(0, 0)} && wrong++ == 0) {
      std::printf("gather with filter %d at %g, %g: %g, not %g\n", filter, points[i].x, points[i].y, out[i].x, at(0, 1));
    }
  }
  return wrong;
}

int main() {
  std::vector<float> texels;
  for (int i = 0; i < SIZE[0] * SIZE[1] * SIZE[2]; ++i) {
    texels.push_back(texel(i % SIZE[0], i / SIZE[0] % SIZE[1], i / SIZE[0] / SIZE[1]));
  }
  int wrong = wrong_samples(BUFFER, resource(BUFFER, texels), {});
  for (Shape shape : {LINE, PLANE, VOLUME, LAYERS, PITCHED}) {
    const hipResourceDesc image = resource(shape, texels);
    for (auto mode : {hipAddressModeWrap, hipAddressModeClamp, hipAddressModeMirror, hipAddressModeBorder}) {
      for (auto filter : {hipFilterModePoint, hipFilterModeLinear}) {
        hipTextureDesc sampler{};
        for (auto& axis : sampler.addressMode) axis = mode;
        sampler.filterMode = filter;
        sampler.normalizedCoords = mode == hipAddressModeWrap || mode == hipAddressModeMirror;
        wrong += wrong_samples(shape, image, sampler);
      }
    }
  }

  const hipResourceDesc plane = resource(PLANE, texels);
  for (auto filter : {hipFilterModePoint, hipFilterModeLinear}) wrong += wrong_gathers(plane, filter);
  hipSurfaceObject_t surface;
  CHECK(hipCreateSurfaceObject(&surface, &plane));
  increment<<<1, dim3(SIZE[0], SIZE[1])>>>(surface);
  std::vector<float> after(SIZE[0] * SIZE[1]);
  CHECK(hipMemcpy2DFromArray(after.data(), 4 * SIZE[0], plane.res.array.array, 0, 0, 4 * SIZE[0], SIZE[1],
                             hipMemcpyDeviceToHost));
  for (size_t i = 0; i < after.size(); ++i) wrong += after[i] != texels[i] + 1;
  std::printf("%d wrong\n", wrong);
}
