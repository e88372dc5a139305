#pragma once

#include "access.cuh"

namespace ranvier::cuda::kernels {

// This thread's pack, where the result is dense runs of one length.
template <class T>
struct RunPack {
  template <class Arguments>
  DEVICE explicit RunPack(const Arguments& a) {
    run = thread_index();
    first = peel(run, a.packs_per_run) * kWidthOf<T>;
    count = count_within<kWidthOf<T>>(first, a.length);
    result = resolve<T>(a.result) + run * a.length + first;
  }

  i64 run;
  i64 first;  // within its run
  int count;
  T* result;
};

}  // namespace ranvier::cuda::kernels
