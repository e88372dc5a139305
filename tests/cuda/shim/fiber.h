#pragma once

#include <cstddef>

namespace ranvier::shim {

// A stack to run on. swapcontext takes ten times as long under ASan, so the switch is written out, for x86-64.
class Fiber {
 public:
  Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Makes the next `resume` call `body`, from which it returns when `body` does or pauses.
  void start(void (*body)());
  void resume();
  // Called on the fiber.
  void pause();

 private:
  static void enter();

  std::byte* stack_;
  void (*body_)() = nullptr;
  void* inner_ = nullptr;  // stack pointers
  void* outer_ = nullptr;
  const void* outer_stack_ = nullptr;
  size_t outer_size_ = 0;
  bool is_finished_ = true;
};

}  // namespace ranvier::shim
