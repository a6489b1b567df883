// Kernels that take a known time.

__device__ int mark = 1;

__device__ static void pause(unsigned milliseconds, unsigned ticks_per_millisecond) {
  const long long ticks = static_cast<long long>(milliseconds) * ticks_per_millisecond;
  const long long start = wall_clock64();
  while (wall_clock64() - start < ticks) {
#ifdef __AMDGCN__
    __builtin_amdgcn_s_sleep(127);
#endif
  }
}

extern "C" __global__ void delay(unsigned milliseconds, unsigned ticks_per_millisecond) {
  pause(milliseconds, ticks_per_millisecond);
}

extern "C" __global__ void delay_then_mark(unsigned milliseconds, unsigned ticks_per_millisecond,
                                           int value) {
  pause(milliseconds, ticks_per_millisecond);
  mark = value;
}
