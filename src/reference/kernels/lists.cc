// Lists, boxes and callbacks. Little is known of their values beforehand, so these kernels check what they take.
#include "ir/opaque.h"
#include "reference/datum_types.h"
#include "reference/kernels/kernel.h"

namespace ranvier::reference {
namespace {

std::span<const Datum> items_of(const Call& call) {
  const Datum& list = call.invocation.input(0);
  if (!list.is_list()) fail("expected a list, but got {}", describe(list));
  return list.items();
}

// The position that the last input gives in a list of `length`. `past_end` is 1 where it may be that length too.
size_t position_in(const Call& call, size_t length, int64_t past_end = 0) {
  const int64_t position = *call.in(call.input_count() - 1).as<int64_t>();
  const auto size = static_cast<int64_t>(length);
  if (position < -size || position >= size + past_end) {
    fail("position {} is out of range for a list of {} items", position, length);
  }
  return position < 0 ? position + size : position;
}

// Gives a value that nothing has vouched for yet.
void give_checked(const Call& call, size_t index, const Datum& value) {
  const ir::Value& output = *call.node.output(index);
  bool fits = conforms(value, output.type);
  for (int axis = 0; fits && output.type.is_tensor() && axis < output.rank(); ++axis) {
    const Dim size = output.dim(axis);
    const bool is_new = size.is_unknown() || std::count(call.node.symbols.begin(), call.node.symbols.end(), size) > 0;
    fits = is_new || call.invocation.size(size) == value.tensor().shape[axis];
  }
  if (!fits) fail("expected {}, but got {}", to_string(output.type), describe(value));
  call.invocation.set_output(index, output.type.is_tensor() || value.is_list() ? value : value.kept());
}

// The shape of the items side by side. `axis` becomes one of its axes.
Extents concatenated_shape(std::span<const Datum> items, bool new_axis, int64_t& axis) {
  if (items.empty()) fail("cannot concatenate an empty list");
  const Tensor& first = items[0].tensor();
  const int64_t rank = first.rank() + (new_axis ? 1 : 0);
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for a tensor of rank {}", axis, rank);
  if (axis < 0) axis += rank;
  int64_t total = 0;
  for (const Datum& item : items) {
    const Tensor& part = item.tensor();
    bool fits = !item.is_list() && part.dtype == first.dtype && part.rank() == first.rank();
    for (int i = 0; fits && i < part.rank(); ++i) fits = part.shape[i] == first.shape[i] || (!new_axis && i == axis);
    if (!fits) fail("cannot concatenate {} and {} on axis {}", describe(items[0]), describe(item), axis);
    total += new_axis ? 1 : part.shape[axis];
  }
  Extents shape;
  for (int64_t i = 0; i < rank; ++i) shape.push_back(i == axis ? total : first.shape[new_axis && i > axis ? i - 1 : i]);
  return shape;
}

}  // namespace

void run(const ir::ListMake& /*op*/, const Call& call) {
  std::vector<Datum> items;
  for (size_t i = 0; i < call.input_count(); ++i) items.push_back(call.invocation.input(i).kept());
  call.invocation.set_output(0, Datum::list(std::move(items)));
}

void run(const ir::ListInsert& /*op*/, const Call& call) {
  const std::span<const Datum> items = items_of(call);
  const Datum& item = call.invocation.input(1);
  const size_t position = call.input_count() == 3 ? position_in(call, items.size(), 1) : items.size();
  if (position == items.size()) return call.invocation.set_output(0, call.invocation.input(0).appended(item));
  std::vector<Datum> longer(items.begin(), items.end());
  longer.insert(longer.begin() + position, item.kept());
  call.invocation.set_output(0, Datum::list(std::move(longer)));
}

void run(const ir::ListErase& /*op*/, const Call& call) {
  const std::span<const Datum> items = items_of(call);
  std::vector<Datum> shorter(items.begin(), items.end());
  shorter.erase(shorter.begin() + position_in(call, items.size()));
  call.invocation.set_output(0, Datum::list(std::move(shorter)));
}

void run(const ir::ListAt& /*op*/, const Call& call) {
  const std::span<const Datum> items = items_of(call);
  give_checked(call, 0, items[position_in(call, items.size())]);
}

void run(const ir::ListLength& /*op*/, const Call& call) {
  *call.out().as<int64_t>() = static_cast<int64_t>(items_of(call).size());
}

void run(const ir::ListConcat& op, const Call& call) {
  const std::span<const Datum> items = items_of(call);
  int64_t axis = op.axis;
  const Extents shape = concatenated_shape(items, op.new_axis, axis);
  const ir::Type& type = call.node.output()->type;
  const Tensor shell{items[0].tensor().dtype, shape};
  if (!conforms(shell, type)) fail("expected {}, but got {}", to_string(type), describe(shell));
  const Tensor result = type.is_tensor() ? call.invocation.output(0, shape) : Tensor::allocate(shell.dtype, shape);
  const AxisSplit split(shape, axis);
  const size_t unit = split.inner * size_of(result.dtype);
  std::byte* to = result.data;
  for (int64_t outer = 0; outer < split.outer && split.size * unit > 0; ++outer) {
    for (const Datum& item : items) {
      const size_t bytes = (op.new_axis ? 1 : item.tensor().shape[axis]) * unit;
      copy_bytes(to, item.tensor().data + outer * bytes, bytes);
      to += bytes;
    }
  }
  if (!type.is_tensor()) call.invocation.set_output(0, result);
}

void run(const ir::Box& /*op*/, const Call& call) {
  const Datum& x = call.invocation.input(0);
  call.invocation.set_output(0, x.is_list() ? x : x.kept());
}

void run(const ir::Unbox& op, const Call& call) {
  Datum x = call.invocation.input(0);
  const Shape& shape = op.type.shape;
  if (op.type.is_tensor() && !x.is_list() && std::count(shape.begin(), shape.end(), Dim::unknown()) == 0) {
    const Extents wanted = call.sizes(shape);
    if (element_count(wanted) == x.tensor().count()) x.tensor().shape = wanted;
  }
  give_checked(call, 0, x);
}

void run(const ir::Call& op, const Call& call) {
  std::vector<Datum> inputs;
  for (size_t i = 0; i < call.input_count(); ++i) inputs.push_back(call.invocation.input(i));
  const std::vector<Datum> results = op.callback->run(inputs, call.invocation.strings());
  if (results.size() != call.node.outputs.size()) {
    fail("{} gave {} results, where {} were expected", op.callback->name(), results.size(), call.node.outputs.size());
  }
  for (size_t i = 0; i < results.size(); ++i) give_checked(call, i, results[i]);
}

}  // namespace ranvier::reference
