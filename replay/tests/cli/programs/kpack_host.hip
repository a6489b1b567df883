// Registers a fat binary whose code is in a kpack archive, as AMD's libraries do from ROCm 7.13 on.
// Its argument is the archive's path. With a second, it launches the kernel `fill` and prints the answer.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <string>

extern "C" void** __hipRegisterFatBinary(const void*);
extern "C" void __hipRegisterFunction(void**, const void*, const char*, const char*, unsigned, void*, void*,
                                      void*, void*, int*);

struct Wrapper {
    unsigned magic, version;
    const void* reference;
    size_t index;
};

static std::string packed(const std::string& text) { return "\xd9" + std::string(1, text.size()) + text; }

int main(int argc, char** argv) {
    static char reference[64 << 10], kernel;
    std::string map = "\x82" + packed("kernel_name") + packed("lib/libdemo.so");
    (map + packed("kpack_search_paths") + "\x91" + packed(argv[1])).copy(reference, sizeof reference);
    static Wrapper wrapper = {0x4b504948, 1, reference, 3};
    void** modules = __hipRegisterFatBinary(&wrapper);
    __hipRegisterFunction(modules, &kernel, "fill", "fill", -1, nullptr, nullptr, nullptr, nullptr, nullptr);

    int *values, value = 42, result = 0;
    if (hipMalloc(&values, sizeof(int))) return 3;
    if (argc < 3) return 0;
    void* arguments[] = {&values, &value};
    if (hipLaunchKernel(&kernel, dim3(1), dim3(1), arguments, 0, nullptr)) return 4;
    if (hipMemcpy(&result, values, sizeof(int), hipMemcpyDeviceToHost)) return 5;
    std::printf("%d\n", result);
}
