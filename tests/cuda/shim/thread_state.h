// What a kernel that is compiled for the CPU and the scheduler that runs it know of each other.
// It includes nothing, so that a kernel compiles quickly.
#pragma once

namespace ranvier::shim {

struct Dim3 {
  unsigned x = 1;
  unsigned y = 1;
  unsigned z = 1;
};

inline constexpr int kWarpSize = 32;

// What one lane shows to the others of its warp.
struct alignas(16) Offer {
  unsigned char bytes[32];
};

struct ThreadState {
  Dim3 thread;
  Dim3 block;
  Dim3 block_size;
  Dim3 grid_size;
  // A site is a line of source. Threads that meet must have come from the same one.
  void (*meet_block)(int site) = nullptr;
  // Gives the offer of each lane.
  const Offer* (*meet_warp)(int site, const void* offer, unsigned bytes) = nullptr;
  void (*set_conditional)(unsigned long long handle, unsigned value) = nullptr;
  void (*fail)(const char* message) = nullptr;
};

// One kernel in a shared library.
struct EntryPoint {
  void (*enter)(const void* parameter);
  unsigned long parameter_bytes;
};

// The one symbol that such a library has besides its entry points.
struct LibraryState {
  ThreadState* state;
  char* shared_begin;  // static shared memory is all that a library leaves uninitialised
  char* shared_end;
};

}  // namespace ranvier::shim
