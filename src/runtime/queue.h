// What a front end needs of a device whose memory the host cannot read.
#pragma once

#include "base/storage.h"
#include "runtime/device.h"

namespace ranvier::runtime {

// One caller's line to the device. Its work is done in order.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual int ordinal() const = 0;
  // On which it works where the caller names none.
  virtual void* own_stream() const = 0;
  // Whether this is the device's memory and not the host's. Fails for another device's.
  virtual bool holds(const void* data) const = 0;

  // Memory for the caller, which may outlive the queue.
  virtual DeviceMemory allocate(size_t bytes) const = 0;
  // In any direction, after the work so far. It waits.
  virtual void copy(std::byte* to, const std::byte* from, size_t bytes) = 0;
  // Waits for the work so far, and throws what went wrong in it.
  virtual void wait() = 0;
  // Ends the loops that the device is running. Any thread may call it.
  virtual void interrupt() = 0;
};

// Owns a result on the device. It may outlive the engine, and serves any thread.
class DeviceStorage : public Storage {
 public:
  virtual int ordinal() const = 0;
  // Makes a stream wait for the run that computes it.
  virtual void order(void* stream) const = 0;
  // Waits for that run, and copies its first bytes to the host.
  virtual void read(std::byte* to, size_t bytes) const = 0;
};

}  // namespace ranvier::runtime
