// Makes a kernel of each expression in expressions.inc, or for the host, a table of functions.

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;
using u128 = unsigned __int128;
using f16 = _Float16;
using f32 = float;
using f64 = double;
using u16x2 = u16 __attribute__((ext_vector_type(2)));
using i16x2 = i16 __attribute__((ext_vector_type(2)));
using f16x2 = f16 __attribute__((ext_vector_type(2)));
using f32x2 = f32 __attribute__((ext_vector_type(2)));
using u8x4 = u8 __attribute__((ext_vector_type(4)));
using i8x4 = i8 __attribute__((ext_vector_type(4)));

#ifdef __HIP__
#define FUNCTION static __device__ __attribute__((unused))
// An instruction that only a builtin reaches, and its meaning in plain C++.
#define EITHER(device, host) (device)
#else
#define FUNCTION static __attribute__((unused))
#define EITHER(device, host) (host)
#endif

template <typename T>
FUNCTION T from_bits(u64 bits) {
  T value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

// The bits of a result. All NaNs count as one.
template <typename T>
FUNCTION u64 to_bits(T value) {
  u64 bits = 0;
  if constexpr (__is_same(T, f16x2)) {
    return to_bits<f16>(value.x) << 32 ^ to_bits<f16>(value.y);
  } else if constexpr (__is_floating_point(T) || __is_same(T, f16)) {
    if (value != value) return 0x7ff8'0000'0000'0000;
  }
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}

FUNCTION u64 halves_to_bits(f32x2 pair) { return to_bits<f32>(pair.x) * 3 ^ to_bits<f32>(pair.y) << 31; }

#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max
#define FMA __builtin_elementwise_fma
#define ABS __builtin_elementwise_abs

// C leaves the sign of the minimum of two zeros open.
template <typename T>
FUNCTION T unsigned_zero(T value) {
  return value == 0 ? T(0) : value;
}

// A float's place among all floats, so that differences count units in the last place across zero.
template <typename T>
FUNCTION u64 ordinal(T value) {
  const u64 middle = 1ull << 63, magnitude = to_bits<T>(ABS(value));
  return value < 0 ? middle - magnitude : middle + magnitude;
}

template <typename To, typename From>
FUNCTION To convert_in_range(From value, f64 low, f64 high) {
  return value > low && value < high ? static_cast<To>(value) : 0;
}

template <typename T, typename Wide>
FUNCTION T saturate(Wide value, T low, T high) {
  return value < low ? low : value > high ? high : static_cast<T>(value);
}

template <typename T>
FUNCTION u32 relations(T a, T b) {
  return (a < b) | (a == b) << 1 | (a > b) << 2 | (a <= b) << 3 | (a != b) << 4 | (a >= b) << 5;
}

template <typename T>
FUNCTION u32 classes(T a) {
  return __builtin_isfpclass(a, 0x003) | __builtin_isfpclass(a, 0x084) << 1 |
         __builtin_isfpclass(a, 0x118) << 2 | __builtin_isfpclass(a, 0x230) << 3 |
         __builtin_isfpclass(a, 0x0c0) << 4;
}

// The sum of f over the fields of two dwords.
template <int WIDTH, bool SIGNED, typename F>
FUNCTION i64 sum_fields(u32 a, u32 b, F f) {
  i64 sum = 0;
  for (int low = 0; low < 32; low += WIDTH) {
    const u32 x = a << (32 - WIDTH - low), y = b << (32 - WIDTH - low);
    sum += SIGNED ? f(i32(x) >> (32 - WIDTH), i32(y) >> (32 - WIDTH))
                  : f(x >> (32 - WIDTH), y >> (32 - WIDTH));
  }
  return sum;
}
#define PRODUCT [](i64 x, i64 y) { return x * y; }
#define DISTANCE [](i64 x, i64 y) { return x < y ? y - x : x - y; }

FUNCTION u32 permute(u32 high, u32 low, u32 selectors) {
  const u64 bytes = u64(high) << 32 | low;
  u32 result = 0;
  for (int i = 0; i < 32; i += 8) {
    const u8 s = selectors >> i;
    const u8 byte = s < 8 ? bytes >> 8 * s : s < 12 ? -(bytes >> (16 * (s - 8) + 15) & 1) : -(s > 12);
    result |= u32(byte) << i;
  }
  return result;
}

// A loop whose length differs between lanes.
FUNCTION u32 collatz_steps(u32 n) {
  u32 steps = 0;
  for (; n > 1 && steps < 50; ++steps) n = n & 1 ? 3 * n + 1 : n / 2;
  return steps;
}

// An array that needs indexed registers if it is short, and scratch memory if it is long.
template <typename T, int LENGTH>
FUNCTION T private_array(u32 a, u32 b, u32 c) {
  T array[LENGTH];
  for (int i = 0; i < LENGTH; ++i) array[i] = static_cast<T>(u64(a) * i + c);
  array[b % LENGTH] ^= static_cast<T>(a);
  return array[c % LENGTH] + array[(b + 1) % LENGTH];
}

FUNCTION __attribute__((noinline)) u32 recurse(u32 depth, u32* outer) {
  u32 local = *outer * 31 + depth;
  return depth == 0 ? local : recurse(depth - 1, &local) ^ local;
}

template <typename T>
FUNCTION T mantissa_and_exponent(T a) {
  int exponent = 0;
  const T mantissa = sizeof a == 4 ? __builtin_frexpf(a, &exponent) : __builtin_frexp(a, &exponent);
  return __builtin_isfinite(a) ? mantissa + 4 * exponent : mantissa;
}

#define CASE(name, A, B, C, ...) APPROXIMATE(name, 0, A, B, C, __VA_ARGS__)
#define SAME(name, T, ...) CASE(name##_##T, T, T, T, __VA_ARGS__)

#define APPROXIMATE(name, tolerance, A, B, C, ...)                  \
  FUNCTION u64 evaluate_##name(u64 first, u64 second, u64 third) { \
    [[maybe_unused]] A a = from_bits<A>(first);                     \
    [[maybe_unused]] B b = from_bits<B>(second);                    \
    [[maybe_unused]] C c = from_bits<C>(third);                     \
    return to_bits(__VA_ARGS__);                                    \
  }
#include "expressions.inc"
#undef APPROXIMATE

#ifdef __HIP__

// With one work-item to a group, the compiler uses scalar instructions where it can.
#ifdef UNIFORM
#define INDEX blockIdx.x
#else
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#endif
#define APPROXIMATE(name, ...)                                            \
  extern "C" __global__ void name(const u64* __restrict in, u64* out) {   \
    const u32 i = INDEX;                                                  \
    out[i] = evaluate_##name(in[3 * i], in[3 * i + 1], in[3 * i + 2]);    \
  }
#include "expressions.inc"

#else

struct Row {
  const char* name;
  const char* types[3];
  u64 tolerance;
  u64 (*evaluate)(u64, u64, u64);
};
#define APPROXIMATE(name, tolerance, A, B, C, ...) {#name, {#A, #B, #C}, tolerance, evaluate_##name},
extern "C" const Row rows[] = {
#include "expressions.inc"
    {},
};

#endif
