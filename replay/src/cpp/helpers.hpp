// CHECK reports a result that is not the recorded one, and with `verbose` every result.
static bool verbose = false, differs = false;
static void announce(const char* what) {
  if (verbose) printf("%s", what);
  fflush(stdout);
}
static void report(const char* what, const std::string& got, const std::string& recorded) {
  if (got != recorded) {
    printf("%s -> %s (recorded: %s)\n", verbose ? "" : what, got.c_str(), recorded.c_str());
    differs = true;
  } else if (verbose) {
    printf(" -> %s\n", got.c_str());
  }
}
#define CHECK(call, recorded) (announce(#call), report(#call, hipGetErrorName(call), recorded))

// CHECK_HIPRTC does the same for the run-time compiler. From ROCm 6 on, link with -lhiprtc too.
#include <hip/hiprtc.h>
#define CHECK_HIPRTC(call, recorded) (announce(#call), report(#call, hiprtcGetErrorString(call), recorded))

// print_log shows what the compiler said.
static void print_log(hiprtcProgram program) {
  size_t size = 0;
  if (!program || hiprtcGetProgramLogSize(program, &size) != HIPRTC_SUCCESS) return;
  std::string log(size + 1, 0);
  hiprtcGetProgramLog(program, log.data());
  fputs(log.c_str(), stderr);
}

// CHECK_NUMBER does the same for a number.
#define CHECK_NUMBER(value, recorded) \
  (announce(#value), report(#value, std::to_string((long long)(value)), std::to_string((long long)(recorded))))

// CHECK_TEXT does the same for text.
static const char* or_null(const char* text) { return text ? text : "(null)"; }
#define CHECK_TEXT(text, recorded) (announce(#text), report(#text, or_null(text), or_null(recorded)))

// UNTIL_READY repeats a call while work is running.
#define UNTIL_READY(call) [&] { hipError_t result; while ((result = call) == hipErrorNotReady); return result; }()

// hash_of is the FNV-1a hash of some rows of memory.
static uint32_t hash_of(const void* start, size_t width, size_t rows = 1, size_t pitch = 0,
                        size_t slices = 1, size_t slice_pitch = 0) {
  uint32_t hash = 2166136261;
  for (size_t row = 0; row < rows * slices; row++) {
    auto* bytes = (const unsigned char*)start + row / rows * slice_pitch + row % rows * pitch;
    for (size_t i = 0; i < width; i++) hash = (hash ^ bytes[i]) * 16777619;
  }
  return hash;
}

// copy_rows spreads `data` over some rows of memory.
static void copy_rows(const char* data, void* start, size_t width, size_t rows, size_t pitch,
                      size_t slices, size_t slice_pitch) {
  for (size_t row = 0; row < rows * slices; row++)
    memcpy((char*)start + row / rows * slice_pitch + row % rows * pitch, data + row * width, width);
}

// offset_by moves a pointer by some bytes.
static void* offset_by(void* pointer, int64_t bytes) { return (char*)pointer + bytes; }

// store_pointer writes a pointer, aligned or not.
static void store_pointer(void* place, const void* pointer) { memcpy(place, &pointer, sizeof pointer); }

// host_memory stands in for memory of the recorded program.
#include <sys/mman.h>
static char* host_memory(size_t size) {
  return (char*)mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

// file_holding gives the path of a file with these bytes, which lasts as long as the process.
static std::string file_holding(const char* data, size_t size) {
  FILE* file = tmpfile();
  fwrite(data, 1, size, file);
  fflush(file);
  return "/proc/self/fd/" + std::to_string(fileno(file));
}

// FatBinaryWrapper is how a compiler hands device code to the runtime.
struct FatBinaryWrapper {
  uint32_t magic, version;
  const void *image, *unused;
};

// host_callback stands in for a function of the recorded program.
static void host_callback(void*) {}

// stream_callback stands in for a function of the recorded program.
static void stream_callback(hipStream_t, hipError_t, void*) {}

// idle_profiler stands in for the recorded program's profiler, and declines to trace anything.
static int idle_profiler() { return -1; }

// on_thread does some work on the thread with this number, and waits for it.
#include <condition_variable>
#include <functional>
#include <map>
#include <thread>
static void on_thread(int number, std::function<void()> work) {
  struct Worker {
    std::mutex mutex;
    std::condition_variable changed;
    std::function<void()> work;
  };
  static std::map<int, Worker*> workers;
  Worker*& lane = workers[number];
  if (!lane) {
    lane = new Worker;
    std::thread([lane] {
      for (std::unique_lock<std::mutex> lock(lane->mutex);; lane->changed.notify_all()) {
        lane->changed.wait(lock, [&] { return bool(lane->work); });
        lane->work();
        lane->work = nullptr;
      }
    }).detach();
  }
  std::unique_lock<std::mutex> lock(lane->mutex);
  lane->work = work;
  lane->changed.notify_all();
  lane->changed.wait(lock, [&] { return !lane->work; });
}

// Gate:: keeps the work that follows on a stream pending, until it is opened or time is up.
#include <atomic>
#include <chrono>
#include <thread>
struct Gate {
  static inline volatile uint32_t* flag;
  static inline std::atomic<int> milliseconds_left{10000};
  static void hold(hipStream_t stream) {
    if (!flag) {
      if (hipHostMalloc((void**)&flag, sizeof *flag, hipHostMallocPortable | hipHostMallocCoherent)) abort();
      *flag = 0;
      std::thread([] {
        while (milliseconds_left-- > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        open();
      }).detach();
    }
    if (hipStreamWaitValue32(stream, (void*)flag, 1, hipStreamWaitValueEq, ~0u)) abort();
  }
  static void open_in_two_seconds() { milliseconds_left = 2000; }
  static void open() { *flag = 1; }
  static bool is_open() { return *flag; }
};

// Leak:: adds up what some calls take, and compares that with what they take without the leak and with it.
struct Leak {
  static inline long long taken;
  static void check(const char* what, long long usual, long long leaking) {
    announce(what);
    report(what, taken - usual > (leaking - usual) / 2 ? std::to_string(taken - usual) : "none", "none");
  }
};

// device_bytes_in_use asks the runtime.
static long long device_bytes_in_use() {
  size_t free_bytes = 0, total_bytes = 0;
  if (hipMemGetInfo(&free_bytes, &total_bytes)) abort();
  return total_bytes - free_bytes;
}

// host_bytes_mapped is the size of the process, which holds its pinned memory.
#include <unistd.h>
#include <fstream>
static long long host_bytes_mapped() {
  long long pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

// descriptors_open counts the files of the process.
#include <filesystem>
static long long descriptors_open() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}
