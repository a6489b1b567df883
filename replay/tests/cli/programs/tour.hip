// Makes a call of each shape that a tape holds. `extra` adds an allocation, `scale` changes a
// result, and `crash` dies inside a call.
#include <hip/hip_runtime.h>

#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

struct Job {
    const int* input;
    int count;
    int factor;
};

__global__ void scale(Job job, int* output) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < job.count) output[i] = job.input[i] * job.factor;
}

static void must(hipError_t result) {
    if (result != hipSuccess) std::exit(3);
}

int main(int argc, char** argv) {
    auto is = [&](const char* mode) { return argc > 1 && std::strcmp(argv[1], mode) == 0; };
    constexpr int count = 256;
    constexpr size_t size = count * sizeof(int);
    std::vector<int> numbers(count);
    for (int i = 0; i < count; i++) numbers[i] = i;

    hipDeviceProp_t properties;
    must(hipGetDeviceProperties(&properties, 0));
    int *spare, *input, *output, *pinned;
    if (is("extra")) must(hipMalloc(&spare, size));
    must(hipMalloc(&input, size));
    must(hipMalloc(&output, size));
    must(hipHostMalloc(&pinned, size));
    hipStream_t stream;
    must(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));

    must(hipMemcpy(input, numbers.data(), size, hipMemcpyHostToDevice));
    scale<<<count / 64, 64, 0, stream>>>(Job{input, count, is("scale") ? 3 : 2}, output);
    must(hipMemcpyAsync(pinned, output, size, hipMemcpyDeviceToHost, stream));
    while (hipStreamQuery(stream) == hipErrorNotReady) std::this_thread::yield();
    must(hipMemcpy(numbers.data(), output + 4, 4 * sizeof(int), hipMemcpyDeviceToHost));

    void* rows;
    size_t pitch;
    must(hipMallocPitch(&rows, &pitch, 10, 3));
    must(hipMemset2D(rows, pitch, 7, 10, 3));
    must(hipMemcpy2D(numbers.data(), 16, static_cast<char*>(rows) + pitch, pitch, 5, 2,
                     hipMemcpyDeviceToHost));

    std::thread([] { (void)hipSetDevice(99); }).join();
    auto in_callback = [](void* version) { (void)hipRuntimeGetVersion(static_cast<int*>(version)); };
    int version;
    must(hipLaunchHostFunc(stream, in_callback, &version));
    must(hipStreamSynchronize(stream));

    if (is("crash")) (void)hipGetDevice(reinterpret_cast<int*>(8));
    must(hipFree(input));
    (void)hipFree(input);
    must(hipStreamDestroy(stream));
}
