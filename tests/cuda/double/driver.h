// The inside of the driver's double. It is stricter than a driver: queued work runs only when something waits for it,
// the host cannot touch device memory, and what is undefined on a GPU ends the process.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "cuda/double/double.h"

namespace ranvier::cuda_double {

std::recursive_mutex& big_lock();

// What tests read with `ranvier_double_get` and change with `ranvier_double_set`. A setting starts as the environment
// variable of its name, as RANVIER_DOUBLE_DRIVER_VERSION for "driver version".
int64_t& counter(const std::string& name);
int64_t& setting(const std::string& name, int64_t otherwise);

int current_device();

// ---- Memory

// Device memory can be touched while one lives.
class DeviceAccess {
 public:
  DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();
};

bool is_freed(uintptr_t address);

// ---- Graphs and streams

struct Graph;

struct Node {
  std::function<void()> work;
  // Of a conditional node.
  std::shared_ptr<Graph> body;
  CUgraphConditionalHandle condition = 0;
  bool repeats = false;
};

// Each node depends on the one before, which is all that one stream can record.
struct Graph : std::enable_shared_from_this<Graph> {
  std::deque<Node> nodes;
  std::vector<CUgraphConditionalHandle> handles;
  bool is_body = false;
  bool is_capturing = false;
  bool is_instantiated = false;
  CUgraph self = nullptr;  // what phGraph_out points to
};

// Does some of its work, lowering `turns` for each turn of a loop, and tells whether it has done all.
using Job = std::function<bool(int64_t& turns)>;

struct Stream : std::enable_shared_from_this<Stream> {
  int device = -1;  // for the default stream, which any context may use
  std::deque<Job> jobs;
  int64_t done = 0;

  std::shared_ptr<Graph> capture;
  bool is_invalidated = false;
  CUgraphNode frontier = nullptr;  // the node on which the next will depend

  int64_t submitted() const { return done + std::ssize(jobs); }
  // Runs jobs until `target` are done, or the turns are spent.
  bool advance(int64_t target, int64_t& turns);
  void finish();
};

Stream& stream_of(CUstream handle);
void add_captured_node(Stream& stream, Node node);

// ---- The table behind cuGetProcAddress

struct Registration {
  Registration(const char* name, int since, void* function);
};

template <auto Function>
struct Locked;
template <class... Parameters, CUresult (*Function)(Parameters...)>
struct Locked<Function> {
  static CUresult call(Parameters... parameters) {
    const std::lock_guard lock(big_lock());
    return Function(parameters...);
  }
};

// Defines the function as it has been since a version. The compiler holds its parameters against NVIDIA's header.
#define RANVIER_DRIVER_DOUBLE(name, since, ...)                                                                   \
  static CUresult double_of_##name(__VA_ARGS__);                                                                  \
  static const Registration registration_of_##name(                                                               \
      #name, since, reinterpret_cast<void*>(static_cast<PFN_##name##_v##since>(Locked<double_of_##name>::call))); \
  static CUresult double_of_##name(__VA_ARGS__)

}  // namespace ranvier::cuda_double
