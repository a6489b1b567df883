// Correct programs whose memory is hard to follow. The first argument picks one, and each checks its own answer.
// With `varying` as the second, one kernel's answer depends on where memory happens to lie.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define REQUIRE(condition) ((condition) ? (void)0 : (std::fprintf(stderr, "line %d failed\n", __LINE__), std::exit(1)))
#define OK(call) REQUIRE((call) == hipSuccess)
#define SHAPE(name) \
  static void name(); \
  static const bool has_##name = shapes().emplace(#name, name).second; \
  static void name()
#pragma clang diagnostic ignored "-Wdeprecated-declarations"

static std::map<std::string, void (*)()>& shapes() {
  static std::map<std::string, void (*)()> all;
  return all;
}

// Null, unless the answer is to vary.
static int* salt;
static char** arguments;

__host__ __device__ static int bias(const int* salt) { return (uintptr_t)salt >> 12 & 0xfffffff; }
__device__ static unsigned lane() { return __builtin_amdgcn_workitem_id_x(); }
static int tripled(int value) { return 3 * value + bias(salt); }

struct __attribute__((packed)) Packed {
  char kind;
  int* target;
};
struct Padded {
  char tag;
  long value;
  short count;
};
struct Link {
  Link* next;
  int value;
};
struct Rule {
  __device__ virtual int apply(int value) = 0;
};
struct Triple : Rule {
  __device__ int apply(int value) override { return 3 * value; }
};

__device__ int triple_one(int value) { return 3 * value; }
__device__ int (*chosen)(int) = triple_one;
__device__ int* remembered;

__global__ void triple(int* out, const int* in, int* salt) { out[lane()] = 3 * in[lane()] + bias(salt); }
__global__ void triple_at(int* block, int to, int from, int* salt) { block[to] = 3 * block[from] + bias(salt); }
__global__ void set_flag(int* flag, int value) { __hip_atomic_store(flag, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM); }
__global__ void await_flag(int* flag) { while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)); }
__global__ void remember(int* pointer) { remembered = pointer; }
__global__ void triple_remembered(int* salt) { *remembered = 3 * *remembered + bias(salt); }
__global__ void triple_packed(Packed* jobs, int* salt) { *jobs[lane()].target = 3 * *jobs[lane()].target + bias(salt); }
__global__ void triple_table(int** table, int at, int* salt) { *table[at] = 3 * *table[at] + bias(salt); }
__global__ void triple_one_based(int* values, int* salt) { values[1] = 3 * values[1] + bias(salt); }
__global__ void triple_range(int* begin, int* end, int* salt) { if (end - begin == 1024) end[-1] = 3 * end[-1] + bias(salt); }
__global__ void triple_tagged(uint64_t high, uint64_t* low, int* salt) {
  *(int*)(high << 16 >> 16) = 3 * *(int*)(*low >> 16) + bias(salt);
}
__global__ void triple_shifted(uint64_t bits, int* salt) { *(int*)(bits << 8) = 3 * *(int*)(bits << 8) + bias(salt); }
__global__ void triple_byte(char* bytes, int at) { bytes[at] = 3 * bytes[at - 1]; }
__global__ void count_slowly(volatile int* count, int steps, int* salt) {
  for (int step = 1; step < steps; step++) *count = step;
  *count = steps + bias(salt);
}
__global__ void retag(uint64_t* slot, int* pointer) { *slot = (uint64_t)pointer | 9ul << 56; }
__global__ void call(int (*function)(int), int* value, int* salt) { *value = function(*value) + bias(salt); }
__global__ void call_from(int (**table)(int), int* value, int* salt) { *value = table[0](*value) + bias(salt); }
__global__ void construct(void* place) { new (place) Triple; }
__global__ void apply(Rule* rule, int* value, int* salt) { *value = rule->apply(*value) + bias(salt); }
__global__ void chain(Link* links, int* salt) { links[lane()] = {links + lane() + 1, 3 * (int)lane() + bias(salt)}; }
__global__ void fill_padded(Padded* out, int* salt) { out[lane()].tag = 1, out[lane()].value = bias(salt), out[lane()].count = 3; }

template <class T = int> static T* device(size_t count = 256) {
  T* memory;
  OK(hipMalloc(&memory, count * sizeof(T)));
  return memory;
}
template <class T> static T* uploaded(const std::vector<T>& values) {
  T* memory = device<T>(values.size());
  OK(hipMemcpy(memory, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice));
  return memory;
}
static int* holding(int value) { return uploaded<int>({value}); }
template <class T = int> static T* pinned(size_t count = 256) {
  void* memory;
  OK(hipHostMalloc(&memory, count * sizeof(T)));
  return (T*)std::memset(memory, 0, count * sizeof(T));
}
template <class T = int> static T* managed(size_t count = 256) {
  void* memory;
  OK(hipMallocManaged(&memory, count * sizeof(T)));
  return (T*)std::memset(memory, 0, count * sizeof(T));
}
template <class T> static T fetch(const T* memory) {
  T value;
  OK(hipMemcpy(&value, memory, sizeof value, hipMemcpyDeviceToHost));
  return value;
}
static hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}
static void copy(void* to, const void* from, hipStream_t stream, size_t bytes = sizeof(int)) {
  OK(hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, stream));
}
template <class Work> static void then(hipStream_t stream, Work work) {
  OK(hipLaunchHostFunc(stream, [](void* work) { (*(Work*)work)(); }, new Work(work)));
}
static void await_callback(hipStream_t stream) {
  auto* is_done = new std::atomic<bool>(false);
  then(stream, [=] { *is_done = true; });
  while (!*is_done) usleep(100);
}
static void spin(volatile int* flag, int value) {
  do usleep(100);
  while (*flag != value);
}

// Slots of one block

static void slots(int* block, int stride) {
  hipStream_t stream = new_stream();
  for (int slot = 0; slot < 6; slot++) {
    block[slot * stride] = slot + 1;
    triple_at<<<1, 1, 0, stream>>>(block, slot * stride + 1, slot * stride, salt);
  }
  OK(hipStreamSynchronize(stream));
  for (int slot = 0; slot < 6; slot++) REQUIRE(block[slot * stride + 1] == tripled(slot + 1));
}
SHAPE(pinned_slots) { slots(pinned(6 << 10), 1 << 10); }
SHAPE(managed_slots_in_one_page) { slots(managed(), 2); }
SHAPE(slots_of_a_large_block) { slots(managed(6 << 18), 1 << 18); }

SHAPE(slots_in_one_word) {
  char* block = pinned<char>();
  for (int slot = 0; slot < 8; slot++) {
    block[2 * slot] = slot + 1;
    triple_byte<<<1, 1>>>(block, 2 * slot + 1);
  }
  OK(hipDeviceSynchronize());
  for (int slot = 0; slot < 8; slot++) REQUIRE(block[2 * slot + 1] == 3 * (slot + 1));
}

SHAPE(double_buffer) {
  int *block = pinned(), *out = device();
  hipStream_t stream = new_stream();
  hipEvent_t used[2];
  for (auto& event : used) OK(hipEventCreate(&event));
  for (int round = 0; round < 8; round++) {
    if (round >= 2) OK(hipEventSynchronize(used[round % 2]));
    block[round % 2 * 16] = round + 1;
    triple<<<1, 1, 0, stream>>>(out + round, block + round % 2 * 16, salt);
    OK(hipEventRecord(used[round % 2], stream));
  }
  OK(hipStreamSynchronize(stream));
  for (int round = 0; round < 8; round++) REQUIRE(fetch(out + round) == tripled(round + 1));
}

SHAPE(in_place_double_buffer) {
  int* block = pinned();
  hipStream_t stream = new_stream();
  hipEvent_t used[2];
  for (auto& event : used) OK(hipEventCreate(&event));
  for (int round = 0; round < 8; round++) {
    int* slot = block + round % 2 * 16;
    if (round >= 2) OK(hipEventSynchronize(used[round % 2]));
    REQUIRE(round < 2 || *slot == tripled(round - 1));
    *slot = round + 1;
    triple<<<1, 1, 0, stream>>>(slot, slot, salt);
    OK(hipEventRecord(used[round % 2], stream));
  }
  OK(hipStreamSynchronize(stream));
}

SHAPE(cpu_works_beside_kernel) {
  int* block = managed();
  block[0] = 5;
  triple<<<1, 1>>>(block + 1, block, salt);
  block[100] = 7;
  OK(hipDeviceSynchronize());
  REQUIRE(block[1] == tripled(5));
}

SHAPE(slots_of_threads) {
  int* block = managed();
  std::vector<std::thread> threads;
  for (int slot = 0; slot < 64; slot += 16) {
    threads.emplace_back([=] {
      hipStream_t stream = new_stream();
      for (int round = 1; round < 5; round++) {
        block[slot] = slot + round;
        triple<<<1, 1, 0, stream>>>(block + slot + round, block + slot, salt);
        OK(hipStreamSynchronize(stream));
        REQUIRE(block[slot + round] == tripled(slot + round));
      }
    });
  }
  for (auto& thread : threads) thread.join();
}

SHAPE(in_place_slots_of_threads) {
  int* block = pinned();
  std::vector<std::thread> threads;
  for (int slot = 0; slot < 64; slot += 16) {
    threads.emplace_back([=] {
      hipStream_t stream = new_stream();
      for (int round = 1; round < 5; round++) {
        block[slot] = slot + round;
        triple<<<1, 1, 0, stream>>>(block + slot, block + slot, salt);
        OK(hipStreamSynchronize(stream));
        REQUIRE(block[slot] == tripled(slot + round));
      }
    });
  }
  for (auto& thread : threads) thread.join();
}

// Callbacks and host nodes

SHAPE(callback_is_the_wait) {
  int *value = device(), *host = pinned();
  hipStream_t stream = new_stream();
  for (int round = 1; round < 8; round++) {
    *host = round;
    copy(value, host, stream);
    triple<<<1, 1, 0, stream>>>(value, value, salt);
    copy(host, value, stream);
    await_callback(stream);
    REQUIRE(*host == tripled(round));
  }
  *host = -1;
  OK(hipStreamSynchronize(stream));
}

SHAPE(copy_changes_nothing_and_is_overwritten) {
  int *zero = holding(0), *host = pinned();
  hipStream_t stream = new_stream();
  *host = 0;
  copy(host, zero, stream);
  await_callback(stream);
  *host = 5;
  triple<<<1, 1, 0, stream>>>(host + 1, host, salt);
  OK(hipStreamSynchronize(stream));
  REQUIRE(host[1] == tripled(5));
}

SHAPE(one_based_beside_a_copy) {
  int *value = holding(2), *host = pinned();
  hipStream_t stream = new_stream();
  *host = 2;
  copy(host + 8, value, stream);
  triple_one_based<<<1, 1, 0, stream>>>(host - 1, salt);
  await_callback(stream);
  triple<<<1, 1, 0, stream>>>(host + 4, value, nullptr);
  OK(hipStreamSynchronize(stream));
  REQUIRE(*host == tripled(2));
}

SHAPE(work_starts_while_a_callback_runs) {
  int *value = holding(2), *host = pinned(), *block = managed();
  hipStream_t held = new_stream(), other = new_stream();
  std::atomic<int> stage = 0;
  then(held, [&] {
    for (stage = 1; stage != 2;) usleep(200);
  });
  while (stage != 1) usleep(200);
  *host = 0;
  triple<<<1, 1, 0, other>>>(block, value, salt);
  copy(host, value, other);
  while (__atomic_load_n(host, __ATOMIC_ACQUIRE) != 2) usleep(200);
  stage = 2;
  OK(hipStreamSynchronize(held));
  OK(hipStreamSynchronize(other));
  REQUIRE(*block == tripled(2));
}

SHAPE(callback_is_the_last_wait) {
  int *value = holding(4), *host = pinned();
  hipStream_t stream = new_stream();
  triple<<<1, 1, 0, stream>>>(value, value, salt);
  copy(host, value, stream);
  await_callback(stream);
  REQUIRE(*host == tripled(4));
}

SHAPE(callback_orders_streams) {
  int* value = holding(1);
  hipStream_t streams[] = {new_stream(), new_stream()};
  int expected = 1;
  for (int round = 0; round < 6; round++) {
    triple<<<1, 1, 0, streams[round % 2]>>>(value, value, salt);
    await_callback(streams[round % 2]);
    expected = 3u * expected + bias(salt);
  }
  REQUIRE(fetch(value) == expected);
}

static void pipeline(hipStream_t stream, int* host, int* value, int round) {
  then(stream, [=] { host[0] = round; });
  copy(value, host, stream);
  triple<<<1, 1, 0, stream>>>(value, value, salt);
  copy(host + 1, value, stream);
  then(stream, [=] { REQUIRE(host[1] == tripled(round)), host[1] = 0; });
}

SHAPE(callbacks_fill_and_clear) {
  int *value = device(), *host = pinned();
  hipStream_t stream = new_stream();
  for (int round = 1; round < 8; round++) pipeline(stream, host, value, round);
  OK(hipStreamSynchronize(stream));
}

SHAPE(callbacks_on_three_streams) {
  int *values = device(), *host = pinned();
  hipStream_t streams[] = {new_stream(), new_stream(), new_stream()};
  for (int round = 1; round < 13; round++) pipeline(streams[round % 3], host + round % 3 * 8, values + round % 3, round);
  OK(hipDeviceSynchronize());
}

SHAPE(callbacks_between_kernels) {
  int* block = managed();
  hipStream_t streams[] = {new_stream(), new_stream()};
  for (int round = 1; round < 7; round++) {
    int* slot = block + round % 2 * 8;
    then(streams[round % 2], [=] { *slot = round; });
    triple<<<1, 1, 0, streams[round % 2]>>>(slot + round, slot, salt);
    then(streams[round % 2], [=] { REQUIRE(slot[round] == tripled(round)), slot[round] = -1; });
  }
  OK(hipDeviceSynchronize());
}

SHAPE(callback_frees) {
  int* value = device();
  hipStream_t stream = new_stream();
  for (int round = 1; round < 6; round++) {
    int *in = new int[64]{round}, *out = new int[64];
    copy(value, in, stream, 256);
    triple<<<1, 1, 0, stream>>>(value, value, salt);
    copy(out, value, stream, 256);
    then(stream, [=] { REQUIRE(*out == tripled(round)), delete[] in, delete[] out; });
  }
  OK(hipStreamSynchronize(stream));
}

SHAPE(callback_waits_for_the_cpu) {
  int *value = device(), *host = pinned();
  hipStream_t stream = new_stream();
  auto* is_filled = new std::atomic<bool>(false);
  then(stream, [=] { while (!*is_filled) usleep(100); });
  copy(value, host, stream);
  triple<<<1, 1, 0, stream>>>(host + 1, value, salt);
  REQUIRE(hipStreamQuery(stream) == hipErrorNotReady);
  *host = 6;
  *is_filled = true;
  OK(hipStreamSynchronize(stream));
  REQUIRE(host[1] == tripled(6));
}

SHAPE(captured_host_nodes) {
  int *value = device(), *host = pinned(), *round = new int{};
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  hipGraphExec_t exec;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  then(stream, [=] { host[0] = ++*round; });
  copy(value, host, stream);
  triple<<<1, 1, 0, stream>>>(value, value, salt);
  copy(host + 1, value, stream);
  then(stream, [=] { REQUIRE(host[1] == tripled(*round)), host[1] = 0; });
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  for (int launch = 0; launch < 5; launch++) {
    OK(hipGraphLaunch(exec, stream));
    if (launch % 2 == 0) OK(hipStreamSynchronize(stream));
  }
}

SHAPE(added_host_node) {
  int* block = managed();
  hipGraph_t graph;
  hipGraphExec_t exec;
  hipGraphNode_t first, second;
  hipHostNodeParams host = {[](void* block) { *(int*)block += 2; }, block};
  int* out = block + 1;
  void* values[] = {&out, &block, &salt};
  hipKernelNodeParams kernel = {dim3(1), nullptr, (void*)triple, dim3(1), values, 0};
  OK(hipGraphCreate(&graph, 0));
  OK(hipGraphAddHostNode(&first, graph, nullptr, 0, &host));
  OK(hipGraphAddKernelNode(&second, graph, &first, 1, &kernel));
  OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  for (int launch = 1; launch < 4; launch++) {
    OK(hipGraphLaunch(exec, nullptr));
    OK(hipStreamSynchronize(nullptr));
    REQUIRE(*out == tripled(2 * launch));
  }
}

// Flags

SHAPE(spin_is_the_last_wait) {
  int *out = pinned(), *flag = pinned();
  hipStream_t stream = new_stream();
  triple<<<1, 1, 0, stream>>>(out, holding(2), salt);
  set_flag<<<1, 1, 0, stream>>>(flag, 1);
  spin(flag, 1);
  REQUIRE(*out == tripled(2));
}

SHAPE(spin_in_each_round) {
  int *block = pinned(), *flag = pinned();
  hipStream_t stream = new_stream();
  for (int round = 1; round < 6; round++) {
    block[0] = round, *flag = 0;
    triple<<<1, 1, 0, stream>>>(block + 1, block, salt);
    set_flag<<<1, 1, 0, stream>>>(flag, 1);
    spin(flag, 1);
    REQUIRE(block[1] == tripled(round));
  }
  OK(hipStreamSynchronize(stream));
}

SHAPE(spin_then_free) {
  int *value = device(), *in = pinned(), *out = pinned(), *flag = pinned();
  hipStream_t stream = new_stream();
  for (int round = 1; round < 6; round++) {
    *in = round;
    copy(value, in, stream);
    triple<<<1, 1, 0, stream>>>(value, value, salt);
    copy(out + round, value, stream);
    set_flag<<<1, 1, 0, stream>>>(flag, round);
    spin(flag, round);
    REQUIRE(out[round] == tripled(round));
  }
  for (int* memory : {out, in, flag}) OK(hipHostFree(memory));
}

SHAPE(spin_and_overwrite) {
  int *value = pinned(), *flag = pinned();
  hipStream_t stream = new_stream();
  for (int round = 1; round < 6; round++) {
    *value = round;
    triple<<<1, 1, 0, stream>>>(value, value, salt);
    set_flag<<<1, 1, 0, stream>>>(flag, round);
    spin(flag, round);
    REQUIRE(*value == tripled(round));
  }
  *value = -1;
  OK(hipStreamSynchronize(stream));
}

SHAPE(data_behind_a_stream_wait) {
  int *block = pinned(), *flag = pinned();
  hipStream_t stream = new_stream();
  OK(hipStreamWaitValue32(stream, flag, 1, hipStreamWaitValueEq, ~0u));
  triple<<<1, 16, 0, stream>>>(block + 16, block, salt);
  for (int at = 0; at < 16; at++) block[at] = at + 1;
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  OK(hipStreamSynchronize(stream));
  REQUIRE(block[31] == tripled(16));
}

// The callback has run by the time of the wait, which is the first call to see the flag.
SHAPE(callback_behind_a_spinning_kernel) {
  int *flag = pinned(), has_run = 0;
  hipStream_t first = new_stream(), second = new_stream();
  hipEvent_t event;
  OK(hipEventCreate(&event));
  await_flag<<<1, 1, 0, first>>>(flag);
  OK(hipEventRecord(event, first));
  OK(hipStreamWaitEvent(second, event, 0));
  OK(hipLaunchHostFunc(second, [](void* it) { __atomic_store_n((int*)it, 1, __ATOMIC_RELEASE); }, &has_run));
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  spin(&has_run, 1);
  OK(hipStreamSynchronize(second));
}

SHAPE(data_behind_a_spinning_kernel) {
  int *in = pinned(), *out = device(), *flag = pinned();
  hipStream_t stream = new_stream();
  await_flag<<<1, 1, 0, stream>>>(flag);
  triple<<<1, 16, 0, stream>>>(out, in, salt);
  for (int at = 0; at < 16; at++) in[at] = at + 1;
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  OK(hipStreamSynchronize(stream));
  REQUIRE(fetch(out + 15) == tripled(16));
}

SHAPE(copies_poll_a_counter) {
  int *count = holding(0), *seen = pinned(), steps = 300'000;
  hipStream_t work = new_stream(), polls = new_stream();
  count_slowly<<<1, 1, 0, work>>>(count, steps, salt);
  while (*seen != steps + bias(salt)) {
    copy(seen, count, polls);
    OK(hipStreamSynchronize(polls));
  }
}

// Pointers

SHAPE(stored_pointer) {
  int* value = pinned();
  remember<<<1, 1>>>(value);
  for (int round = 1; round < 4; round++) {
    OK(hipDeviceSynchronize());
    *value = round;
    triple_remembered<<<1, 1>>>(salt);
    OK(hipDeviceSynchronize());
    REQUIRE(*value == tripled(round));
  }
}

SHAPE(packed_pointers) {
  int *near = holding(1), *far = managed();
  *far = 2;
  triple_packed<<<1, 2>>>(uploaded<Packed>({{'a', near}, {'b', far}}), salt);
  REQUIRE(fetch(near) == tripled(1) && *far == tripled(2));
}

SHAPE(tagged_pointers) {
  int *out = device(), *in = pinned();
  in[3] = 8;
  uint64_t* slot = uploaded<uint64_t>({(uint64_t)(in + 3) << 16 | 77});
  triple_tagged<<<1, 1>>>((uint64_t)(out + 1) | 0xbeeful << 48, slot, salt);
  retag<<<1, 1>>>(slot, out + 2);
  REQUIRE(fetch(out + 1) == tripled(8) && fetch(slot) >> 56 == 9);
}

SHAPE(large_table) {
  std::vector<int*> table(1 << 15);
  int* value = managed();
  *value = 4, table[30000] = value + 0;
  triple_table<<<1, 1>>>(uploaded(table), 30000, salt);
  OK(hipDeviceSynchronize());
  REQUIRE(*value == tripled(4));
}

SHAPE(one_pointer_among_numbers) {
  std::vector<int*> table(1 << 12, (int*)5);
  int* values = uploaded<int>({0, 0, 9});
  table[1000] = values + 2;
  triple_table<<<1, 1>>>(uploaded(table), 1000, salt);
  REQUIRE(fetch(values + 2) == tripled(9));
}

SHAPE(one_based_pointers) {
  int *first = device(1024), *second = uploaded(std::vector<int>(1024, 2)), *large = uploaded(std::vector<int>(1 << 20, 3));
  int* host = pinned();
  *host = 4;
  for (int* values : {second, large, host}) triple_one_based<<<1, 1>>>(values - 1, salt);
  REQUIRE(fetch(second) == tripled(2) && fetch(large) == tripled(3) && *host == tripled(4));
  OK(hipFree(first));
}

SHAPE(end_pointers) {
  int *first = uploaded(std::vector<int>(1024, 2)), *second = uploaded(std::vector<int>(1024, 3));
  for (int* values : {first, second}) triple_range<<<1, 1>>>(values, values + 1024, salt);
  REQUIRE(fetch(first + 1023) == tripled(2) && fetch(second + 1023) == tripled(3));
}

SHAPE(function_pointers) {
  int (*function)(int), *value = holding(1);
  OK(hipMemcpyFromSymbol(&function, HIP_SYMBOL(chosen), sizeof function));
  call<<<1, 1>>>(function, value, nullptr);
  call_from<<<1, 1>>>(uploaded<int (*)(int)>({function}), value, salt);
  REQUIRE(fetch(value) == tripled(3));
}

SHAPE(vtable_pointers) {
  uint64_t *shared = managed<uint64_t>(), *own = device<uint64_t>();
  int* value = holding(1);
  for (uint64_t* place : {shared, own}) construct<<<1, 1>>>(place);
  uint64_t* moved = uploaded<uint64_t>({fetch(own)});
  shared[1] = 1;
  apply<<<1, 1>>>((Rule*)shared, value, nullptr);
  apply<<<1, 1>>>((Rule*)moved, value, salt);
  REQUIRE(fetch(value) == tripled(3));
}

SHAPE(linked_list) {
  Link *shared = managed<Link>(), *own = device<Link>();
  for (Link* links : {shared, own}) chain<<<1, 8>>>(links, salt);
  REQUIRE(fetch(own + 7).next == own + 8 && shared->next->value == tripled(1));
}

SHAPE(pointer_to_a_graphs_memory) {
  int *host = &(*pinned() = 5), **table = pinned<int*>();
  hipStream_t stream = new_stream();
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipMallocAsync(table, 4096, stream));
  copy(*table, host, stream);
  triple_table<<<1, 1, 0, stream>>>(table, 0, salt);
  copy(host + 1, *table, stream);
  OK(hipFreeAsync(*table, stream));
  hipGraph_t graph;
  hipGraphExec_t exec;
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  OK(hipGraphLaunch(exec, stream));
  OK(hipStreamSynchronize(stream));
  REQUIRE(host[1] == tripled(5));
}

// Pointers that no search of the bytes can find

static void shifted(int* value) {
  triple_shifted<<<1, 1>>>((uint64_t)value >> 8, salt);
  REQUIRE(fetch(value) == tripled(5));
}
SHAPE(shifted_pointer) { shifted(holding(5)); }
SHAPE(shifted_pointer_to_pinned_memory) { shifted(&(*pinned() = 5)); }

SHAPE(distant_base) {
  int *value = holding(5), distance = 50'000'000;
  triple_at<<<1, 1>>>(value - distance, distance, distance, salt);
  REQUIRE(fetch(value) == tripled(5));
}

SHAPE(pointer_stored_in_halves) {
  int *value = holding(5), **table = device<int*>();
  OK(hipMemsetD32(table, (uint64_t)value, 1));
  OK(hipMemsetD32((int*)table + 1, (uint64_t)value >> 32, 1));
  triple_table<<<1, 1>>>(table, 0, salt);
  REQUIRE(fetch(value) == tripled(5));
}

// What nothing wrote

SHAPE(padding_over_old_pointers) {
  int* value = device();
  OK(hipFree(uploaded(std::vector<int*>(512, value))));
  Padded *out = device<Padded>(8), host[8];
  fill_padded<<<1, 8>>>(out, salt);
  OK(hipMemcpy(host, out, sizeof host, hipMemcpyDeviceToHost));
  REQUIRE(host[7].value == bias(salt));
}

SHAPE(unwritten_tail) {
  int* old = device();
  OK(hipFree(uploaded(std::vector<int*>(512, old))));
  OK(hipFree(old));
  int *out = device(1024), host[1024];
  triple<<<1, 1>>>(out, holding(5), salt);
  OK(hipMemcpy(host, out, sizeof host, hipMemcpyDeviceToHost));
  REQUIRE(host[0] == tripled(5));
}

// Others

SHAPE(failed_module_loads) {
  hipModule_t module;
  for (const char* content : {"", "no code", "\x7f" "ELF\2\1\1 cut short"}) {
    FILE* file = std::fopen("broken.hsaco", "w");
    std::fputs(content, file), std::fclose(file);
    REQUIRE(hipModuleLoad(&module, "broken.hsaco") != hipSuccess);
  }
  int* value = holding(1);
  triple<<<1, 1>>>(value, value, salt);
  REQUIRE(fetch(value) == tripled(1));
}

// It needs two GPUs.
SHAPE(context_of_another_gpu) {
  hipCtx_t context;
  hipStream_t stream;
  int* value = pinned();
  OK(hipSetDevice(1));
  OK(hipStreamCreate(&stream));
  OK(hipSetDevice(0));
  OK(hipDevicePrimaryCtxRetain(&context, 1));
  OK(hipCtxSetCurrent(context));
  for (int round = 1; round < 4; round++) {
    *value = round;
    triple<<<1, 1, 0, stream>>>(value, value, salt);
    OK(hipDeviceSynchronize());
    REQUIRE(*value == tripled(round));
  }
}

// These two need a GPU whose memory the CPU can reach.
SHAPE(cpu_uses_device_memory) {
  int *in = device(), *out = device();
  for (int round = 1; round < 4; round++) {
    *(volatile int*)in = round;
    triple<<<1, 1>>>(out, in, salt);
    REQUIRE(fetch(out) == tripled(round));
  }
}

SHAPE(cpu_reads_device_memory) {
  int *out = device(), *in = holding(2);
  triple<<<1, 1>>>(out, in, salt);
  OK(hipDeviceSynchronize());
  REQUIRE(*(volatile int*)out == tripled(2));
}

SHAPE(pools_and_resets) {
  for (int life = 0; life < 2; life++) {
    hipStream_t stream = new_stream();
    hipMemPool_t pool;
    uint64_t used;
    int* in = holding(2);
    OK(hipDeviceGetDefaultMemPool(&pool, 0));
    for (int round = 0; round < 4; round++) {
      int *out, host;
      OK(hipMallocAsync(&out, 4096 << round % 2, stream));
      OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
      triple<<<1, 1, 0, stream>>>(out, in, nullptr);
      copy(&host, out, stream);
      then(stream, [] {});
      OK(hipFreeAsync(out, stream));
      OK(hipStreamSynchronize(stream));
      REQUIRE(host == 6);
    }
    if (life == 0) OK(hipDeviceReset());
  }
}

// Each job has a managed buffer that an uploaded descriptor names. The third argument counts them.
SHAPE(jobs) {
  int** descriptor = device<int*>();
  for (int job = 0; job < (arguments[2] && arguments[3] ? std::atoi(arguments[3]) : 100); job++) {
    int* buffer = managed();
    *buffer = job;
    OK(hipMemcpy(descriptor, &buffer, sizeof buffer, hipMemcpyHostToDevice));
    triple_table<<<1, 1>>>(descriptor, 0, salt);
    OK(hipDeviceSynchronize());
    REQUIRE(*buffer == tripled(job));
  }
}

int main(int count, char** words) {
  arguments = words;
  if (count > 2 && std::string(words[2]) == "varying") salt = device();
  shapes().at(words[1])();
}
