// Expressions of a, b and c. None has undefined behaviour for any input.

#ifdef MATH_LIBRARY

#ifdef __HIP__
#define LIBRARY(name, T, ...) __ocml_##name##_##T(__VA_ARGS__)
#define DECLARE(name, T, ...) extern "C" __device__ T __ocml_##name##_##T(__VA_ARGS__);
#else
#define LIBRARY(name, T, ...) static_cast<T>(__builtin_##name##l(__VA_ARGS__))
#define DECLARE(...)
#endif
#ifndef DECLARED
#define DECLARED
#define EACH_WIDTH(F, ...) F(f32, __VA_ARGS__) F(f64, __VA_ARGS__)
#define UNARY(T, name, ulps) DECLARE(name, T, T) APPROXIMATE(name##_##T, ulps, T, T, T, ordinal(LIBRARY(name, T, a)))
#define BINARY(T, name, ulps) \
  DECLARE(name, T, T, T) APPROXIMATE(name##_##T, ulps, T, T, T, LIBRARY(name, T, a, b))
#endif

// The bounds are OpenCL's, which the library is written to meet.
EACH_WIDTH(UNARY, sin, 4)
EACH_WIDTH(UNARY, cos, 4)
EACH_WIDTH(UNARY, tan, 5)
EACH_WIDTH(UNARY, asin, 4)
EACH_WIDTH(UNARY, atan, 5)
EACH_WIDTH(UNARY, exp, 3)
EACH_WIDTH(UNARY, exp2, 3)
EACH_WIDTH(UNARY, expm1, 3)
EACH_WIDTH(UNARY, log, 3)
EACH_WIDTH(UNARY, log2, 3)
EACH_WIDTH(UNARY, log1p, 2)
EACH_WIDTH(UNARY, sinh, 4)
EACH_WIDTH(UNARY, tanh, 5)
EACH_WIDTH(UNARY, cbrt, 2)
EACH_WIDTH(UNARY, erf, 16)
EACH_WIDTH(UNARY, round, 0)
EACH_WIDTH(BINARY, pow, 16)
EACH_WIDTH(BINARY, atan2, 6)
EACH_WIDTH(BINARY, hypot, 4)
EACH_WIDTH(BINARY, fmod, 0)
EACH_WIDTH(BINARY, remainder, 0)

#else

#define INTEGERS(T, U)                                                               \
  SAME(add, T, T(U(a) + U(b) + U(c)))                                                \
  SAME(subtract, T, T(U(a) - U(b)))                                                  \
  SAME(multiply_add, T, T(U(a) * U(b) + U(c)))                                       \
  SAME(divide, T, T(b == 0 || b == T(-1) ? 0 : a / b))                               \
  SAME(remainder, T, T(b == 0 || b == T(-1) ? 0 : a % b))                            \
  SAME(divide_by_constant, T, T(a / 7))                                              \
  SAME(shift_left, T, T(U(a) << (b & (8 * sizeof a - 1))))                           \
  SAME(shift_right, T, T(a >> (b & (8 * sizeof a - 1))))                             \
  SAME(logic, T, T((a & ~b) ^ (b | ~c) ^ ~(a ^ c)))                                  \
  SAME(relations, T, relations(a, b))                                                \
  SAME(minimum, T, T(MIN(MIN(a, b), c)))                                             \
  SAME(maximum, T, T(MAX(MAX(a, b), c)))                                             \
  SAME(median, T, T(MAX(MIN(a, b), MIN(MAX(a, b), c))))                              \
  SAME(add_saturated, T, T(__builtin_elementwise_add_sat(a, b)))                     \
  SAME(subtract_saturated, T, T(__builtin_elementwise_sub_sat(a, b)))                \
  SAME(overflows, T, __builtin_add_overflow(a, b, &c) + 2 * __builtin_mul_overflow(a, b, &c)) \
  SAME(field, T, T(a >> 3) & 0x15f)                                                  \
  SAME(to_f32, T, f32(a))                                                            \
  SAME(to_f64, T, f64(a))

INTEGERS(u8, u32)
INTEGERS(i8, u32)
INTEGERS(u16, u32)
INTEGERS(i16, u32)
INTEGERS(u32, u32)
INTEGERS(i32, u32)
INTEGERS(u64, u64)
INTEGERS(i64, u64)

SAME(high_product, u32, u32(u64(a) * b >> 32))
SAME(high_product, i32, i32(i64(a) * b >> 32))
SAME(high_product, u64, u64(u128(a) * b >> 64))
SAME(wide_sum, u64, u64(((u128(a) << 64 | b) + (u128(b) << 64 | c) - a) >> 64))
CASE(wide_multiply_add, i32, i32, u64, u64(i64(a) * b) + c)
SAME(product24, u32, (a & 0xffffff) * (b & 0xffffff) + c)
SAME(product24, i32, i64(i32(u32(a) << 8) >> 8) * (i32(u32(b) << 8) >> 8))
SAME(signed_field, i32, i32(u32(a) << 5) >> 20)
SAME(variable_field, u32, a >> (b & 31) & ((1u << (c & 31)) - 1))
SAME(mask, u32, ((1u << (a & 31)) - 1) << (b & 31))
SAME(select_bits, u32, (a & b) | (~a & c))
SAME(shift_add, u32, ((a << 2) + b) ^ ((b + c) << 7) ^ (c << 9 | a))
SAME(rotate, u32, __builtin_rotateleft32(a, b))
SAME(rotate, u64, __builtin_rotateright64(a, b))
SAME(swap_bytes, u64, __builtin_bswap64(a))
SAME(reverse, u32, __builtin_bitreverse32(a))
SAME(reverse, u64, __builtin_bitreverse64(a))
SAME(counts, u32, __builtin_popcount(a) | __builtin_clzg(a, 32) << 8 | __builtin_ctzg(a, 32) << 16)
SAME(counts, u64, __builtin_popcountg(a) | __builtin_clzg(a, 64) << 8 | __builtin_ctzg(a, 64) << 16)
SAME(sign_bits, i32, __builtin_clrsb(a))
SAME(absolute, i32, a < 0 ? -u32(a) : u32(a))
SAME(distance, u32, MAX(a, b) - MIN(a, b) + c)
SAME(test_bit, u32, a >> (b & 31) & 1 ? c : ~c)
SAME(pack_words, u32, (a & 0xffff) | (b & 0xffff0000) | c >> 16)
SAME(bytes, u8x4, a * b + (c >> 1))
SAME(bytes, i8x4, MAX(a, b) ^ (c >> 2))

SAME(packed_arithmetic, u16x2, a * b + c - a.yx)
SAME(packed_shifts, u16x2, (a << (b & 15)) ^ (a >> (c & 15)))
SAME(packed_shifts, i16x2, a >> (b & 15))
SAME(packed_order, u16x2, MAX(MIN(a, b.xx), c))
SAME(packed_order, i16x2, MAX(MIN(a, b.yy), c))
SAME(packed_saturated, u16x2, __builtin_elementwise_sub_sat(__builtin_elementwise_add_sat(a, b), c))
SAME(packed_saturated, i16x2, __builtin_elementwise_sub_sat(__builtin_elementwise_add_sat(a, b), c))
SAME(packed_constants, u16x2, a * u16x2{3, 3} + u16x2{0xfffe, 64})

#define FLOATS(T)                                                   \
  SAME(add, T, T(a + b))                                            \
  SAME(subtract, T, T(ABS(a) - b))                                  \
  SAME(multiply, T, T(-a * ABS(b)))                                 \
  SAME(constants, T, T(T(T(a * T(0.5)) + T(4)) * T(1234)))          \
  SAME(minimum, T, unsigned_zero<T>(MIN(MIN(a, b), c)))             \
  SAME(maximum, T, unsigned_zero<T>(MAX(a, -b)))                    \
  SAME(clamp, T, unsigned_zero<T>(MIN(MAX(T(a + b), T(0)), T(1))))  \
  SAME(floor, T, __builtin_elementwise_floor(a))                    \
  SAME(ceil, T, __builtin_elementwise_ceil(a))                      \
  SAME(trunc, T, __builtin_elementwise_trunc(a))                    \
  SAME(nearest, T, __builtin_elementwise_rint(a))                   \
  SAME(copy_sign, T, __builtin_elementwise_copysign(a, b))          \
  SAME(relations, T, relations(a, b))                               \
  SAME(unordered, T, relations(!(a < b), !(a >= c)) + 64 * __builtin_isunordered(a, b)) \
  SAME(classes, T, classes(a))                                      \
  SAME(select, T, a < b ? -c : ABS(c))                              \
  SAME(to_i16, T, convert_in_range<i16>(a, -32769, 32768))          \
  SAME(to_u32, T, convert_in_range<u32>(a, -1, 0x1p32))             \
  SAME(to_i32, T, convert_in_range<i32>(a, -0x1p31 - 1, 0x1p31))    \
  SAME(to_u64, T, convert_in_range<u64>(a, -1, 0x1p64))             \
  SAME(to_i64, T, convert_in_range<i64>(a, -0x1p63, 0x1p63))        \
  SAME(to_f32, T, f32(a))                                           \
  SAME(to_f64, T, f64(a))

FLOATS(f16)
FLOATS(f32)
FLOATS(f64)

SAME(to_f16, f32, f16(a))
SAME(to_f16, i16, f16(a))
SAME(to_f16, u16, f16(a))
SAME(fused, f16, EITHER(FMA(a, b, -c), f16(f64(a) * f64(b) - f64(c))))
SAME(fused, f32, FMA(a, b, -c))
SAME(fused, f64, FMA(-a, b, c))
SAME(fused_literals, f32, FMA(FMA(a, 3.25f, b), c, 7.5f))
SAME(mixed, f16, FMA(f32(a), -f32(b), ABS(f32(c))))
CASE(mixed_to_f16, f16x2, f32, f16x2, f16(FMA(f32(a.y), b, f32(c.x))))
APPROXIMATE(divide_f16, 1, f16, f16, f16, f16(a / b))
SAME(divide, f32, a / b)
SAME(divide, f64, a / b)
// Quotients that are denormal, and some of them ties.
SAME(tiny_quotient, f32, a * 0x1p-125f / (from_bits<u8>(to_bits(b)) + 1))
SAME(tiny_quotient, f64, a * 0x1p-1021 / (from_bits<u8>(to_bits(b)) + 1))
SAME(root, f16, __builtin_elementwise_sqrt(a))
SAME(root, f32, __builtin_elementwise_sqrt(a))
SAME(root, f64, __builtin_elementwise_sqrt(a))
CASE(scale_f32, f32, i16, f32, __builtin_ldexpf(a, b))
CASE(scale_f64, f64, i16, f64, __builtin_ldexp(a, b))
SAME(split, f32, mantissa_and_exponent(a))
SAME(split, f64, mantissa_and_exponent(a))
// The hardware's own approximations. They flush denormals, and take angles in turns.
APPROXIMATE(native_exp2, 1, f32, f32, f32,
            a < -126 ? 0 : EITHER(__builtin_amdgcn_exp2f(a), f32(__builtin_exp2(a))))
APPROXIMATE(native_log2, 1, f32, f32, f32,
            ABS(a) < 0x1p-126f ? 0 : EITHER(__builtin_amdgcn_logf(a), f32(__builtin_log2(a))))
#define TURNS(x) (6.283185307179586 * __builtin_fmod(x, 1))
APPROXIMATE(native_sin, 1, f32, f32, f32, 2 + EITHER(__builtin_amdgcn_sinf(a), f32(__builtin_sin(TURNS(a)))))
APPROXIMATE(native_cos, 1, f32, f32, f32, 2 + EITHER(__builtin_amdgcn_cosf(a), f32(__builtin_cos(TURNS(a)))))
SAME(packed_add, f16x2, a - b.yx)
SAME(packed_multiply, f16x2, a.xx * -b)
SAME(packed_constants, f16x2, a + f16x2{1, 1})

SAME(permute, u32, EITHER(__builtin_amdgcn_perm(a, b, c & 0x0f0f0f0f), permute(a, b, c & 0x0f0f0f0f)))
SAME(align_bytes, u32, EITHER(__builtin_amdgcn_alignbyte(a, b, c), u32((u64(a) << 32 | b) >> 8 * (c & 3))))
SAME(sad8, u32, EITHER(__builtin_amdgcn_sad_u8(a, b, c), u32(sum_fields<8, false>(a, b, DISTANCE) + c)))
SAME(sad16, u32, EITHER(__builtin_amdgcn_sad_u16(a, b, c), u32(sum_fields<16, false>(a, b, DISTANCE) + c)))
SAME(dot4, u32, EITHER(__builtin_amdgcn_udot4(a, b, c, false), u32(sum_fields<8, false>(a, b, PRODUCT) + c)))
// RDNA 3 replaced the signed dot products, and dropped those of 16-bit integers.
#if defined(__GFX11__) || defined(__GFX12__)
#define SIGNED_DOT(n, clamp) __builtin_amdgcn_sudot##n(true, a, true, b, c, clamp)
#define DOT2(otherwise) otherwise
#else
#define SIGNED_DOT(n, clamp) __builtin_amdgcn_sdot##n(a, b, c, clamp)
#define DOT2(otherwise) EITHER(__builtin_amdgcn_udot2(from_bits<u16x2>(a), from_bits<u16x2>(b), c, true), otherwise)
#endif
SAME(dot4, i32, EITHER(SIGNED_DOT(4, false), i32(sum_fields<8, true>(a, b, PRODUCT) + c)))
SAME(dot8, i32, EITHER(SIGNED_DOT(8, true), saturate<i32>(sum_fields<4, true>(a, b, PRODUCT) + c, 1 << 31, ~(1 << 31))))
SAME(dot2, u32, DOT2((saturate<u32>(sum_fields<16, false>(a, b, PRODUCT) + c, 0, ~0u))))

// CDNA computes pairs of f32 at once, and RDNA 3 issues two instructions together.
#define PAIR(x, y) (f32x2{x, y})
SAME(pair_fused, f32, halves_to_bits(FMA(PAIR(a, b), -PAIR(c, a).yx, PAIR(b, b))))
SAME(pair_arithmetic, f32, halves_to_bits((PAIR(a, b) + PAIR(c, a)).yx * 2.0f - PAIR(b, c)))
SAME(least_of_greatest, i32, MIN(MAX(a, b), c) ^ MAX(MIN(a, c), b))
SAME(least_of_greatest, f32, unsigned_zero<f32>(MIN(MAX(a, b), c)))
SAME(shift_add, u64, (a << 3) + b)

SAME(loop, u32, collatz_steps(a) + collatz_steps(b & 15))
SAME(indexed_registers, u32, private_array<u32, 16>(a, b, c))
SAME(scratch_bytes, u32, private_array<i8, 70>(a, b, c))
SAME(scratch_words, u32, private_array<u16, 70>(a, b, c))
SAME(scratch_pairs, u32, private_array<u64, 40>(a, b, c))
SAME(recursion, u32, recurse(a % 6, &b))

#endif
