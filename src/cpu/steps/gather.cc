#include "cpu/steps/indexing.h"
#include "cpu/thread_pool.h"
#include "reference/strided.h"

namespace ranvier::cpu {
namespace {

using runtime::Launch;
using Rows = reference::Rows<1>;

// The data may have any strides, so that a gather from a slice or a transposition copies only what it takes.
template <class T>
class GatherKernel final : public runtime::CopyableKernel<GatherKernel<T>> {
 public:
  explicit GatherKernel(const StepSource& source) : pool_(source.pool), axis_(source.node.op.as<ir::Gather>().axis) {}

  std::string_view name() const override { return "gather"; }

  void bind(Launch& launch) override {
    const runtime::Operand& x = launch.inputs[0];
    // In place: where data decides the number of indices this runs on every turn, and Rows is large.
    std::construct_at(&outer_, x.shape.first(axis_), x.strides);
    std::construct_at(&inner_, x.shape.subspan(axis_ + 1), x.strides.subspan(axis_ + 1));
    count_ = reference::count_of(launch.inputs[1].shape);
    length_ = reference::count_of(x.shape.subspan(axis_ + 1));
    cycles_ = reference::count_of(x.shape.first(axis_)) * (2 + length_ * kSize / 16);
  }

  void run(Launch& launch) override {
    const runtime::Operand& x = launch.inputs[0];
    const reference::View indices = view_of(launch.inputs[1]);
    pool_.parallel_ranges(count_, cycles_, [&](int64_t begin, int64_t end, int /*worker*/) {
      std::byte* to = launch.outputs[0].data();
      outer_.for_each_element([&](const Rows::Offsets& at) {
        gather(x.data() + at[0] * kSize, x.shape[axis_], x.strides[axis_], indices, begin, end, to);
        to += count_ * length_ * kSize;
      });
    });
  }

 private:
  static constexpr int64_t kSize = sizeof(T);

  void gather(const std::byte* from, int64_t size, int64_t stride, const reference::View indices, int64_t begin,
              int64_t end, std::byte* to) const {
    const auto offset = [&](int64_t i) { return reference::position_of(indices, i, size) * stride; };
    if (length_ == 1) {
      for (int64_t i = begin; i < end; ++i)
        reference::store_element(to, i, reference::load_element<T>(from, offset(i)));
    } else if (inner_.length() == length_ && inner_.step(0) == 1) {
      const int64_t bytes = length_ * kSize;
      for (int64_t i = begin; i < end; ++i) reference::copy_bytes(to + i * bytes, from + offset(i) * kSize, bytes);
    } else if (const int64_t length = length_, step = inner_.step(0); inner_.length() == length) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t start = offset(i);
        for (int64_t j = 0; j < length; ++j) {
          reference::store_element(to, i * length + j, reference::load_element<T>(from, start + j * step));
        }
      }
    } else {
      for (int64_t i = begin, place = begin * length_; i < end; ++i) {
        inner_.for_each_element([&, start = offset(i)](const Rows::Offsets& at) {
          reference::store_element(to, place++, reference::load_element<T>(from, start + at[0]));
        });
      }
    }
  }

  ThreadPool& pool_;
  int64_t axis_;
  Rows outer_;
  Rows inner_;
  int64_t count_ = 0;   // of indices
  int64_t length_ = 0;  // of what one index takes from each outer position
  int64_t cycles_ = 0;  // for each index
};

std::optional<plan::Support> support(const ir::Node& /*node*/) { return plan::Support{{plan::Layout::Strided}}; }

std::unique_ptr<runtime::Kernel> compile(const StepSource& source) {
  return reference::with_element_size(
      size_of(source.node.output()->dtype()),
      [&]<class T>(T) -> std::unique_ptr<runtime::Kernel> { return std::make_unique<GatherKernel<T>>(source); });
}

}  // namespace

const StepKind kGatherStep{support, compile};

}  // namespace ranvier::cpu
