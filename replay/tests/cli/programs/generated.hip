// A correct program that a seed chooses, over streams, events, callbacks, graphs, threads and every kind
// of memory. It keeps a model of each value, and checks all that it reads. Usage: generated SEED [varying].
// With `varying`, one kernel's answer depends on where memory happens to lie.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <random>
#include <thread>
#include <vector>

#define REQUIRE(condition) ((condition) ? (void)0 : (std::fprintf(stderr, "line %d failed\n", __LINE__), _exit(1)))
#define OK(call) REQUIRE((call) == hipSuccess)

constexpr int WORDS = 4, SLOTS = 4, MAX_THREADS = 3;
using Value = std::array<unsigned, WORDS>;
constexpr size_t BLOCK_BYTES = MAX_THREADS * SLOTS * sizeof(Value);

__device__ unsigned device_variable[BLOCK_BYTES / 4];

struct __attribute__((packed)) Job {
  char tag;
  unsigned* one_based_out;
  uint64_t tagged_in;
};

__host__ __device__ static unsigned mix(unsigned old, unsigned in, unsigned key, const void* salt) {
  return (key % 2 ? old * 7 : 0) + in * 31 + key + (unsigned)((uintptr_t)salt >> 12);
}
__device__ static void step(unsigned* out, const unsigned* in, unsigned key, const void* salt) {
  unsigned lane = __builtin_amdgcn_workitem_id_x();
  out[lane] = mix(out[lane], in[lane], key, salt);
}
__global__ void direct(unsigned* out, const unsigned* in, unsigned key, const void* salt) { step(out, in, key, salt); }
__global__ void by_value(Job job, unsigned key, const void* salt) {
  step(job.one_based_out + 1, (unsigned*)(job.tagged_in << 16 >> 16), key, salt);
}
__global__ void by_table(unsigned** table, unsigned key, const void* salt) { step(table[0], table[1], key, salt); }
__global__ void set_flag(unsigned* flag, unsigned value) { __hip_atomic_store(flag, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM); }

enum Kind { DEVICE, POOLED, VARIABLE, PINNED, MANAGED, REGISTERED, KINDS };

struct Block {
  unsigned *host, *device;
};

// Each thread has its own slots in every block.
static std::vector<Block> blocks;

static Block allocate(int kind) {
  void *host = nullptr, *device = nullptr;
  switch (kind) {
    case DEVICE: OK(hipMalloc(&device, BLOCK_BYTES)); break;
    case POOLED: OK(hipMallocAsync(&device, BLOCK_BYTES, nullptr)); break;
    case VARIABLE: OK(hipGetSymbolAddress(&device, HIP_SYMBOL(device_variable))); break;
    case PINNED: OK(hipHostMalloc(&host, BLOCK_BYTES)); device = host; break;
    case MANAGED: OK(hipMallocManaged(&host, BLOCK_BYTES)); device = host; break;
    default:
      host = std::aligned_alloc(4096, 4096);
      OK(hipHostRegister(host, BLOCK_BYTES, hipHostRegisterMapped));
      OK(hipHostGetDevicePointer(&device, host, 0));
  }
  if (host) std::memset(host, 0, BLOCK_BYTES);
  else OK(hipMemset(device, 0, BLOCK_BYTES));
  return {(unsigned*)host, (unsigned*)device};
}

struct Slot {
  unsigned *host, *device;
  Value value = {};
  // The stream that used it last, unless the program has waited for that.
  int stream = -1;
  // It holds the varying answer, which must last until it is read.
  bool is_kept = false;
};

// Work for a stream, which a graph may repeat. `model` does to the slots' values what `enqueue` has the GPU do.
struct Work {
  std::vector<Slot*> slots;
  std::function<void(hipStream_t)> enqueue;
  std::function<void()> model;
};

class Worker {
  std::mt19937 random;
  std::vector<Slot> slots;
  std::vector<hipStream_t> streams;
  unsigned *flag, flag_value = 0;

  unsigned below(size_t limit) { return random() % limit; }

  Slot& pick(bool on_host, const Slot* other = nullptr) {
    for (;;) {
      Slot& slot = slots[below(slots.size())];
      if ((slot.host || !on_host) && !slot.is_kept && &slot != other) return slot;
    }
  }

  static void then(hipStream_t stream, std::function<void()> work) {
    auto run = [](void* work) { (*(std::function<void()>*)work)(); };
    OK(hipLaunchHostFunc(stream, run, new std::function<void()>(work)));
  }

  hipEvent_t event_after(int stream) {
    hipEvent_t event;
    OK(hipEventCreateWithFlags(&event, below(2) ? hipEventDisableTiming : 0));
    OK(hipEventRecord(event, streams[stream]));
    return event;
  }

  void wait_for(int stream) {
    if (stream < 0) return;
    switch (below(6)) {
      case 0: OK(hipStreamSynchronize(streams[stream])); break;
      case 1: OK(hipEventSynchronize(event_after(stream))); break;
      case 2: while (hipStreamQuery(streams[stream]) == hipErrorNotReady) usleep(200); break;
      case 3: for (hipEvent_t event = event_after(stream); hipEventQuery(event) == hipErrorNotReady;) usleep(200); break;
      case 4: if (is_alone) { OK(hipDeviceSynchronize()); break; } [[fallthrough]];
      default:
        auto* is_done = new std::atomic<bool>(false);
        then(streams[stream], [=] { *is_done = true; });
        while (!*is_done) usleep(200);
    }
    for (Slot& slot : slots) slot.stream = slot.stream == stream ? -1 : slot.stream;
  }

  // Puts a stream behind the others that have used these slots.
  void order(int stream, const std::vector<Slot*>& used) {
    for (Slot* slot : used) {
      if (slot->stream >= 0 && slot->stream != stream) OK(hipStreamWaitEvent(streams[stream], event_after(slot->stream), 0));
      slot->stream = stream;
    }
  }

  Work kernel(const void* salt = nullptr) {
    Slot *out = &pick(false), *in = &pick(false);
    unsigned key = random(), way = below(3), **table = nullptr;
    if (way == 2) {
      unsigned* pointers[] = {out->device, in->device};
      OK(hipMalloc(&table, sizeof pointers));
      OK(hipMemcpy(table, pointers, sizeof pointers, hipMemcpyHostToDevice));
    }
    auto enqueue = [=](hipStream_t stream) {
      if (way == 0) direct<<<1, WORDS, 0, stream>>>(out->device, in->device, key, salt);
      if (way == 1) by_value<<<1, WORDS, 0, stream>>>({'j', out->device - 1, (uint64_t)in->device | 3ul << 60}, key, salt);
      if (way == 2) by_table<<<1, WORDS, 0, stream>>>(table, key, salt);
    };
    auto model = [=] {
      for (int at = 0; at < WORDS; at++) out->value[at] = mix(out->value[at], in->value[at], key, salt);
    };
    return {{out, in}, enqueue, model};
  }

  Work copy() {
    Slot *out = &pick(false), *in = &pick(false, out);
    // Between two host blocks, a runtime copies on the calling thread.
    while (in->host && out->host) in = &pick(false, out);
    auto enqueue = [=](hipStream_t stream) {
      auto address = [](Slot* slot) { return slot->host ? slot->host : slot->device; };
      OK(hipMemcpyAsync(address(out), address(in), sizeof(Value), hipMemcpyDefault, stream));
    };
    return {{out, in}, enqueue, [=] { out->value = in->value; }};
  }

  Work callback() {
    Slot *out = &pick(true), *in = &pick(true);
    unsigned key = random();
    auto apply = [=](unsigned* out, const unsigned* in) {
      for (int at = 0; at < WORDS; at++) out[at] = mix(out[at], in[at], key, nullptr);
    };
    auto enqueue = [=](hipStream_t stream) { then(stream, [=] { apply(out->host, in->host); }); };
    return {{out, in}, enqueue, [=] { apply(out->value.data(), in->value.data()); }};
  }

  Work any_work() {
    unsigned choice = below(has_callbacks ? 7 : 6);
    return choice < 4 ? kernel() : choice < 6 ? copy() : callback();
  }

  void run(const Work& work) {
    int stream = below(streams.size());
    order(stream, work.slots);
    work.enqueue(streams[stream]);
    work.model();
  }

  void run_graph() {
    std::vector<Work> works(2 + below(3));
    for (Work& work : works) work = any_work();
    hipStream_t capturing;
    hipGraph_t graph;
    hipGraphExec_t exec;
    OK(hipStreamCreateWithFlags(&capturing, hipStreamNonBlocking));
    OK(hipStreamBeginCapture(capturing, hipStreamCaptureModeRelaxed));
    for (Work& work : works) work.enqueue(capturing);
    OK(hipStreamEndCapture(capturing, &graph));
    OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    int stream = below(streams.size());
    for (unsigned launches = 1 + below(3); launches > 0; launches--) {
      for (Work& work : works) order(stream, work.slots), work.model();
      OK(hipGraphLaunch(exec, streams[stream]));
    }
  }

  void write(Slot& slot) {
    wait_for(slot.stream);
    for (unsigned& word : slot.value) word = random();
    if (slot.host) std::memcpy(slot.host, slot.value.data(), sizeof(Value));
    else OK(hipMemcpy(slot.device, slot.value.data(), sizeof(Value), hipMemcpyHostToDevice));
  }

  // A flag serves only for reading: what the CPU overwrites after one, no tape can hold.
  void read(Slot& slot, bool may_spin) {
    if (slot.host && slot.stream >= 0 && may_spin && below(3) == 0) {
      set_flag<<<1, 1, 0, streams[slot.stream]>>>(flag, ++flag_value);
      while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) != flag_value) usleep(200);
    } else {
      wait_for(slot.stream);
    }
    Value value;
    if (slot.host) std::memcpy(value.data(), slot.host, sizeof value);
    else OK(hipMemcpy(value.data(), slot.device, sizeof value, hipMemcpyDeviceToHost));
    REQUIRE(value == slot.value);
  }

public:
  bool is_alone, has_callbacks;

  Worker(unsigned seed, int number, bool is_alone) : random(seed * MAX_THREADS + number), is_alone(is_alone) {
    has_callbacks = below(3) > 0;
    for (const Block& block : blocks) {
      for (int slot = 0, at = number * SLOTS * WORDS; slot < SLOTS; slot++, at += WORDS) {
        slots.push_back({block.host ? block.host + at : nullptr, block.device + at});
      }
    }
    streams.resize(1 + below(3));
    for (hipStream_t& stream : streams) {
      unsigned kind = below(4);
      if (kind == 0 && &stream == &streams[0]) stream = is_alone ? nullptr : hipStreamPerThread;
      else OK(hipStreamCreateWithFlags(&stream, kind == 1 ? hipStreamDefault : hipStreamNonBlocking));
    }
    OK(hipHostMalloc(&flag, sizeof *flag));
    *flag = 0;
  }

  void work(const void* salt) {
    unsigned steps = 10 + below(30), salted = below(steps);
    for (unsigned step = 0; step < steps; step++) {
      unsigned choice = below(12);
      if (step == salted) {
        Work work = kernel(salt);
        run(work);
        work.slots[0]->is_kept = true;
      } else if (choice < 6) run(any_work());
      else if (choice < 7 && is_alone) run_graph();
      else if (choice < 10) write(pick(false));
      else read(pick(false), true);
    }
    for (Slot& slot : slots) read(slot, false);
    for (hipStream_t stream : streams) OK(hipStreamSynchronize(stream));
  }
};

int main(int count, char** words) {
  unsigned seed = std::atoi(words[1]);
  std::mt19937 random(~seed);
  void* salt;
  OK(hipMalloc(&salt, 4));
  // One kind for the device alone and one for the CPU too, and then any of the others.
  int first = random() % PINNED, second = PINNED + random() % (KINDS - PINNED);
  for (int kind = 0; kind < KINDS; kind++) {
    if (kind == first || kind == second || random() % 3 == 0) blocks.push_back(allocate(kind));
  }
  OK(hipDeviceSynchronize());
  int threads = random() % 3 == 0 ? 2 + random() % (MAX_THREADS - 1) : 1;
  std::vector<std::thread> others;
  for (int number = 1; number < threads; number++) others.emplace_back([=] { Worker(seed, number, false).work(nullptr); });
  Worker(seed, 0, threads == 1).work(count > 2 ? salt : nullptr);
  for (std::thread& other : others) other.join();
}
