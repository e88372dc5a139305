#include "cuda/shim/fiber.h"

#include <sys/mman.h>

#include <new>

extern "C" {
// Null unless the process has ASan.
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, size_t* old_size);

void ranvier_switch_stack(void** from, void* to);
}

asm(R"(
  .pushsection .text
  .type ranvier_switch_stack, @function
ranvier_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace ranvier::shim {
namespace {

constexpr size_t kStackBytes = 128 << 10;
constexpr size_t kGuardBytes = 4096;
constexpr int kSavedRegisters = 6;

Fiber* resumed_fiber = nullptr;

}  // namespace

Fiber::Fiber()
    : stack_(static_cast<std::byte*>(
          mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0))) {
  if (stack_ == MAP_FAILED) throw std::bad_alloc();
  mprotect(stack_, kGuardBytes, PROT_NONE);
}

Fiber::~Fiber() { munmap(stack_, kStackBytes); }

void Fiber::start(void (*body)()) {
  is_finished_ = false;
  body_ = body;
  // As if `enter` had been called from address 0, and had then switched away.
  auto* top = reinterpret_cast<void**>(stack_ + kStackBytes);
  *--top = nullptr;
  *--top = reinterpret_cast<void*>(&enter);
  inner_ = top - kSavedRegisters;
}

void Fiber::enter() {
  Fiber& self = *resumed_fiber;
  if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(nullptr, &self.outer_stack_, &self.outer_size_);
  self.body_();
  self.is_finished_ = true;
  self.pause();
}

void Fiber::resume() {
  resumed_fiber = this;
  void* fake_stack = nullptr;
  if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(&fake_stack, stack_, kStackBytes);
  ranvier_switch_stack(&outer_, inner_);
  if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

void Fiber::pause() {
  void* fake_stack = nullptr;
  if (__sanitizer_start_switch_fiber) {
    __sanitizer_start_switch_fiber(is_finished_ ? nullptr : &fake_stack, outer_stack_, outer_size_);
  }
  ranvier_switch_stack(&inner_, outer_);
  if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(fake_stack, &outer_stack_, &outer_size_);
}

}  // namespace ranvier::shim
