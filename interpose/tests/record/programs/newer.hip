// With -DLIBRARY, what a later runtime adds: functions that the model lacks. Without, a program that
// imports them, and calls one by the route that its argument names.
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include <cstring>

extern "C" double hipFutureSum(int, int, int, int, int, int, int, double);

#ifdef LIBRARY
// The recorder takes whatever exports this for a runtime.
extern "C" hipError_t hipRuntimeGetVersion(int*) { return hipErrorNotSupported; }

double hipFutureSum(int a, int b, int c, int d, int e, int f, int g, double h) {
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + h;
}
#else
int main(int, char** argv) {
    if (hipSetDevice(0) != hipSuccess) return 3;
    auto found = reinterpret_cast<decltype(&hipFutureSum)>(dlsym(RTLD_DEFAULT, "hipFutureSum"));
    if (std::strcmp(argv[1], "import") == 0) return hipFutureSum(1, 2, 3, 4, 5, 6, 7, 0.5) != 140.5;
    if (std::strcmp(argv[1], "dlsym") == 0) return found(1, 2, 3, 4, 5, 6, 7, 0.5) != 140.5;
}
#endif
