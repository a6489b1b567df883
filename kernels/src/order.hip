// Kernels that show in which order work runs.

// Appends a decimal digit, so the number spells out which launches ran, and in what order.
extern "C" __global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

// Keeps its stream busy until the host sets the flag.
extern "C" __global__ void hold(const volatile int* open) {
  while (*open == 0) {
#ifdef __AMDGCN__
    __builtin_amdgcn_s_sleep(127);
#endif
  }
}
