// What the device and its steps ask of each other. Shapes and strides are always known on the host.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "cuda/workshop.h"
#include "plan/plan.h"

struct CUstream_st;

namespace ranvier::cuda {

// Work goes onto a stream, which may be recording a graph. The device's context is current.
class Enqueuer {
 public:
  virtual void launch(const Function& function, const Grid& grid, const Arguments& arguments) = 0;
  virtual FaultSink fault_sink() = 0;

 protected:
  ~Enqueuer() = default;
};

// A library's handle, or anything else of which each context needs its own.
struct ContextLocal {
  virtual ~ContextLocal() = default;
};

// `scratch` and `resize_output` give device memory, 256-byte aligned.
class Launch : public runtime::Launch, public Enqueuer {
 public:
  // Generated kernels take this, and never `Operand::data`, which is for steps that need fixed addresses.
  virtual Address address(const runtime::Operand& operand) const = 0;
  // A power of two, at most 16, that divides the address. The step is bound again before it would be less.
  virtual int alignment(const runtime::Operand& operand) const = 0;

  // For library calls. It differs from call to call.
  virtual CUstream_st* stream() const = 0;
  virtual void zero(std::byte* memory, size_t bytes) = 0;
  // Waits for the work so far and copies from the device. Only a step that decides sizes may, as it is never recorded.
  virtual void read(void* to, const std::byte* from, size_t bytes) = 0;

  // The context's object under `key`, which is any address that is unique to the caller.
  virtual ContextLocal& local(const void* key, std::unique_ptr<ContextLocal> (*make)()) = 0;

  // In `warm_up` only: which of `count` candidates, listed best guess first, to use. It is the engine's cached choice
  // for `problem`, or the fastest while the budget lasts, or else the first that works. `enqueue` runs one, and throws
  // where it cannot. The choice has run once on return. Hardware and library versions need not be in `problem`.
  virtual size_t choose(const std::string& problem, size_t count, const std::function<void(size_t)>& enqueue) = 0;

 protected:
  ~Launch() = default;
};

// The kernel of one task. Its `clone` may be CopyableStep's. Unlike on the CPU, a library's step may use the heap in
// `configure` and `warm_up`.
class Step : public runtime::Kernel {
 public:
  // As Kernel::bind. It enqueues nothing.
  virtual void configure(Launch& /*launch*/) {}
  // As Kernel::run. What it enqueues may be recorded and replayed, so it depends only on shapes and addresses.
  virtual void enqueue(Launch& launch) = 0;

  // After `configure`: whether it calls a library. Then an operand that moves on the card is copied to or from a fixed
  // place with the same strides, so that `Operand::data` holds, and `warm_up` comes before the next `enqueue`.
  virtual bool calls_library() const { return false; }
  // Chooses an algorithm and runs it once, on a stream that is not recording. The inputs hold anything, and the outputs
  // are stand-ins. Scratch was reserved in `configure`, for the hungriest candidate.
  virtual void warm_up(Launch& /*launch*/) {}

  // The error for what its kernel wrote to the fault sink.
  virtual std::string describe_fault(const FaultDetails& /*details*/) const { return "invalid data"; }

 private:
  void bind(runtime::Launch& launch) final { configure(static_cast<Launch&>(launch)); }
  void run(runtime::Launch& launch) final { enqueue(static_cast<Launch&>(launch)); }
};

template <class Derived>
class CopyableStep : public Step {
 public:
  std::unique_ptr<Kernel> clone() const final { return std::make_unique<Derived>(static_cast<const Derived&>(*this)); }
};

// What a persistent kernel sees of the run around its loop.
class LoopLaunch : public Enqueuer {
 public:
  // Of a Dim in the loop's steps (shape, stride, limit, attribute) that depends on no symbol that the loop sets.
  virtual int64_t size(Dim dim) const = 0;
  // The value of any one symbol from outside the loop.
  virtual int64_t symbol(Dim symbol) const = 0;
  // The start of the block of a buffer that the body reads or writes. Those that it writes have room.
  virtual std::byte* buffer(int index) const = 0;

 protected:
  ~LoopLaunch() = default;
};

// A whole counted loop as one kernel. It is shared by all contexts, and so keeps no state.
class PersistentLoop {
 public:
  virtual ~PersistentLoop() = default;
  // Whether it can run, and is likely to beat a graph of the body's kernels, for these sizes. Addresses are not ready.
  virtual bool suits(const LoopLaunch& launch) const = 0;
  // Runs every turn, of which there is at least one. The last value of each carried tensor goes to the first block of
  // its swap, where the first was. The body's Check steps have been seen to.
  virtual void enqueue(LoopLaunch& launch) const = 0;
  virtual std::string describe_fault(const FaultDetails& /*details*/) const { return "invalid data"; }
};

}  // namespace ranvier::cuda
