// A parent and a child that share GPU memory and an event. Pipes keep them in step.
#include <hip/hip_runtime.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#define OK(call) if ((call) != hipSuccess) exit(10)

__global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

struct Handles {
  hipIpcMemHandle_t memory;
  hipIpcEventHandle_t event;
};

// Sends or receives `size` bytes, and with them a descriptor if there is room for one.
static void pass(bool sends, int socket, void* data, size_t size, int* descriptor = nullptr) {
  alignas(cmsghdr) char room[CMSG_SPACE(sizeof(int))] = {};
  iovec bytes = {data, size};
  msghdr message = {nullptr, 0, &bytes, 1, room, descriptor ? sizeof room : 0, 0};
  auto* header = reinterpret_cast<cmsghdr*>(room);
  *header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  if (descriptor) memcpy(CMSG_DATA(header), descriptor, sizeof(int));
  if ((sends ? sendmsg(socket, &message, 0) : recvmsg(socket, &message, 0)) <= 0) exit(11);
  if (descriptor) memcpy(descriptor, CMSG_DATA(header), sizeof(int));
}

static int read_back(const int* number) {
  int value = 0;
  OK(hipMemcpy(&value, number, sizeof value, hipMemcpyDeviceToHost));
  return value;
}

constexpr size_t kGranule = 2 << 20;

static int* map(hipMemGenericAllocationHandle_t memory) {
  void* address;
  hipMemAccessDesc access = {{hipMemLocationTypeDevice, 0}, hipMemAccessFlagsProtReadWrite};
  OK(hipMemAddressReserve(&address, kGranule, 0, nullptr, 0));
  OK(hipMemMap(address, kGranule, 0, memory, 0));
  OK(hipMemSetAccess(address, kGranule, &access, 1));
  return static_cast<int*>(address);
}

// With an argument, the memory is shared by a file descriptor and not by an IPC handle.
int main(int argc, char**) {
  int sockets[2], descriptor = -1, *number;
  int* by_descriptor = argc > 1 ? &descriptor : nullptr;
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets)) return 12;
  const bool is_parent = fork() != 0;
  const int socket = sockets[is_parent];
  const auto kind = hipMemHandleTypePosixFileDescriptor;
  hipMemGenericAllocationHandle_t memory;
  Handles handles;
  hipEvent_t event;
  char turn = 0;

  if (!is_parent) {
    pass(false, socket, &handles, sizeof handles, by_descriptor);
    if (by_descriptor) {
      OK(hipMemImportFromShareableHandle(&memory, reinterpret_cast<void*>(long{descriptor}), kind));
      number = map(memory);
    } else {
      OK(hipIpcOpenMemHandle(reinterpret_cast<void**>(&number), handles.memory, hipIpcMemLazyEnablePeerAccess));
    }
    OK(hipIpcOpenEventHandle(&event, handles.event));
    OK(hipEventSynchronize(event));
    append<<<1, 1>>>(number, 2);
    const bool is_right = read_back(number) == 12;
    if (!by_descriptor) OK(hipIpcCloseMemHandle(number));
    pass(true, socket, &turn, 1);
    return !is_right;
  }

  if (by_descriptor) {
    hipMemAllocationProp properties = {};
    properties.type = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    properties.requestedHandleType = kind;
    OK(hipMemCreate(&memory, kGranule, &properties, 0));
    OK(hipMemExportToShareableHandle(&descriptor, memory, kind, 0));
    number = map(memory);
  } else {
    OK(hipMalloc(&number, kGranule));
    OK(hipIpcGetMemHandle(&handles.memory, number));
  }
  OK(hipEventCreateWithFlags(&event, hipEventInterprocess | hipEventDisableTiming));
  OK(hipIpcGetEventHandle(&handles.event, event));
  OK(hipMemset(number, 0, sizeof(int)));
  append<<<1, 1>>>(number, 1);
  OK(hipEventRecord(event));
  pass(true, socket, &handles, sizeof handles, by_descriptor);
  pass(false, socket, &turn, 1);
  append<<<1, 1>>>(number, 3);
  int status = 0;
  return read_back(number) != 123 || wait(&status) < 0 || status != 0;
}
