// Launches a kernel of its own and prints the answer. `LIBRARY [FUNCTION]` opens a library first,
// and calls that function of it last. With `late` for a function, it starts the runtime before that.
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstring>

// Dynamic shared memory in a function of its own makes a kernel take `hidden_dynamic_lds_size`.
__device__ __noinline__ int through_shared_memory(int value) {
    extern __shared__ int room[];
    *static_cast<volatile int*>(room) = value;
    return *static_cast<volatile int*>(room);
}

__global__ void answer(int* value) { *value = through_shared_memory(42); }

int main(int argc, char** argv) {
    bool is_late = argc > 2 && !std::strcmp(argv[2], "late");
    if (is_late && hipFree(nullptr)) return 2;
    void* library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : nullptr;
    int *value, result = 0;
    if ((argc > 1 && !library) || hipMalloc(&value, sizeof(int)) || hipMemset(value, 0, sizeof(int))) return 3;
    answer<<<1, 1, sizeof(int)>>>(value);
    if (argc > 2 && !is_late) reinterpret_cast<void (*)(int*)>(dlsym(library, argv[2]))(value);
    if (hipMemcpy(&result, value, sizeof(int), hipMemcpyDeviceToHost)) return 4;
    std::printf("%d\n", result);
}
