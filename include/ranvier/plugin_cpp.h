// Writing a plugin in C++17. An operator is a class, which reports a fault by throwing:
//
//     struct Scale {
//       explicit Scale(const ranvier::plugin::Attributes& attributes) : factor(attributes.get<float>("factor", 1)) {}
//       void infer(ranvier::plugin::Inference& types) const { types.set_output(0, types.dtype(0), types.shape(0)); }
//       void run_cpu(ranvier::plugin::Call& call) const;
//       void run_cuda(ranvier::plugin::Call& call, void* stream) const;  // optional
//       float factor;
//     };
//
//     RANVIER_PLUGIN(ranvier::plugin::describe<Scale>("Scale", "com.example"))
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ranvier/plugin.h"

namespace ranvier::plugin {

// The element type that a C++ type stands for, or RANVIER_ABSENT.
template <class T>
constexpr int32_t dtype_of() {
  if (std::is_same_v<T, float>) return RANVIER_FLOAT32;
  if (std::is_same_v<T, double>) return RANVIER_FLOAT64;
  if (std::is_same_v<T, bool>) return RANVIER_BOOL;
  if (std::is_same_v<T, int8_t>) return RANVIER_INT8;
  if (std::is_same_v<T, int16_t>) return RANVIER_INT16;
  if (std::is_same_v<T, int32_t>) return RANVIER_INT32;
  if (std::is_same_v<T, int64_t>) return RANVIER_INT64;
  if (std::is_same_v<T, uint8_t>) return RANVIER_UINT8;
  if (std::is_same_v<T, uint16_t>) return RANVIER_UINT16;
  if (std::is_same_v<T, uint32_t>) return RANVIER_UINT32;
  if (std::is_same_v<T, uint64_t>) return RANVIER_UINT64;
  if (std::is_same_v<T, RanvierString>) return RANVIER_STRING;
  return RANVIER_ABSENT;
}

class Tensor {
 public:
  explicit Tensor(const RanvierTensor& tensor) : tensor_(&tensor) {}

  int32_t dtype() const { return tensor_->dtype; }
  int rank() const { return tensor_->rank; }
  // The axis may count from the end.
  int64_t dim(int axis) const { return tensor_->shape[axis < 0 ? axis + rank() : axis]; }
  int64_t count() const {
    int64_t product = 1;
    for (int axis = 0; axis < rank(); ++axis) product *= dim(axis);
    return product;
  }

  // Throws where T stands for another element type. A type of your own, as for float16, is taken on trust.
  template <class T>
  T* data() const {
    if (dtype_of<T>() != RANVIER_ABSENT && dtype_of<T>() != dtype()) {
      throw std::invalid_argument("expected ONNX's element type " + std::to_string(dtype_of<T>()) + ", but got " +
                                  std::to_string(dtype()));
    }
    return static_cast<T*>(tensor_->data);
  }

 private:
  const RanvierTensor* tensor_;
};

// In these, T is int64_t, float, std::string, or the element type of a tensor.
class Attributes {
 public:
  Attributes(const RanvierAttribute* attributes, size_t count) : attributes_(attributes), count_(count) {}

  bool has(std::string_view name) const { return find(name) != nullptr; }

  Tensor tensor(std::string_view name) const {
    if (!has(name)) refuse(name, "is required");
    return Tensor(*find(name));
  }

  template <class T>
  std::vector<T> list(std::string_view name) const {
    using Element = std::conditional_t<std::is_same_v<T, std::string>, RanvierString, T>;
    const Tensor value = tensor(name);
    if (value.dtype() != dtype_of<Element>()) refuse(name, "has the wrong type");
    const Element* elements = value.data<Element>();
    std::vector<T> items;
    for (int64_t i = 0; i < value.count(); ++i) {
      if constexpr (std::is_same_v<T, std::string>) {
        items.emplace_back(elements[i].data, elements[i].size);
      } else {
        items.push_back(elements[i]);
      }
    }
    return items;
  }

  template <class T>
  T get(std::string_view name) const {
    if (tensor(name).count() != 1) refuse(name, "must be one value");
    return list<T>(name)[0];
  }
  template <class T>
  T get(std::string_view name, T fallback) const {
    return has(name) ? get<T>(name) : fallback;
  }

 private:
  const RanvierTensor* find(std::string_view name) const {
    for (size_t i = 0; i < count_; ++i) {
      if (attributes_[i].name == name) return &attributes_[i].value;
    }
    return nullptr;
  }
  [[noreturn]] static void refuse(std::string_view name, const char* fault) {
    throw std::invalid_argument("the attribute '" + std::string(name) + "' " + fault);
  }

  const RanvierAttribute* attributes_;
  size_t count_;
};

// An integer that may be known only at run time. A condition is a size that is 0 or 1.
class Size {
 public:
  Size(int64_t value = 0) : value_(value) {}
  Size(RanvierInference& inference, RanvierSize size) : inference_(&inference), value_(size.id) {}

  RanvierSize in(RanvierInference& inference) const {
    return inference_ ? RanvierSize{value_} : inference.constant(&inference, value_);
  }

  friend Size operator+(Size a, Size b) { return combine(RANVIER_ADD, a, b, a.value_ + b.value_); }
  friend Size operator-(Size a, Size b) { return combine(RANVIER_SUBTRACT, a, b, a.value_ - b.value_); }
  friend Size operator*(Size a, Size b) { return combine(RANVIER_MULTIPLY, a, b, a.value_ * b.value_); }
  friend Size operator-(Size a) { return 0 - a; }
  friend Size floor_divide(Size a, Size b) {
    const int64_t x = a.value_;
    const int64_t y = b.value_;
    return combine(RANVIER_FLOOR_DIVIDE, a, b, y == 0 ? 0 : x / y - (x % y != 0 && (x < 0) != (y < 0)));
  }
  friend Size min(Size a, Size b) { return combine(RANVIER_MIN, a, b, a.value_ < b.value_ ? a.value_ : b.value_); }
  friend Size max(Size a, Size b) { return combine(RANVIER_MAX, a, b, a.value_ < b.value_ ? b.value_ : a.value_); }
  friend Size broadcast(Size a, Size b) {
    return combine(RANVIER_BROADCAST, a, b, a.value_ == 1 ? b.value_ : a.value_);
  }
  friend Size equal(Size a, Size b) { return combine(RANVIER_EQUAL, a, b, a.value_ == b.value_); }
  friend Size less(Size a, Size b) { return combine(RANVIER_LESS, a, b, a.value_ < b.value_); }

 private:
  static Size combine(int32_t operation, Size a, Size b, int64_t if_both_are_plain) {
    RanvierInference* inference = a.inference_ ? a.inference_ : b.inference_;
    if (inference == nullptr) return if_both_are_plain;
    return {*inference, inference->combine(inference, operation, a.in(*inference), b.in(*inference))};
  }

  RanvierInference* inference_ = nullptr;  // null for a plain number
  int64_t value_;
};

using Shape = std::vector<Size>;

class Inference {
 public:
  explicit Inference(RanvierInference& inference) : inference_(inference) {}

  size_t input_count() const { return inference_.input_count; }
  size_t output_count() const { return inference_.output_count; }
  // RANVIER_ABSENT for an input that is left out.
  int32_t dtype(size_t input) const { return input < input_count() ? inference_.inputs[input].dtype : 0; }

  Shape shape(size_t input) const {
    if (dtype(input) == RANVIER_ABSENT) throw std::invalid_argument("input " + std::to_string(input) + " is required");
    const RanvierType& type = inference_.inputs[input];
    Shape sizes;
    for (int axis = 0; axis < type.rank; ++axis) sizes.emplace_back(inference_, type.shape[axis]);
    return sizes;
  }

  Size decided_by_data() { return {inference_, inference_.decided_by_data(&inference_)}; }
  bool known(Size size, int64_t& value) { return inference_.known(&inference_, size.in(inference_), &value) != 0; }
  void require(Size condition, const char* message) {
    inference_.require(&inference_, condition.in(inference_), message);
  }

  void set_output(size_t output, int32_t dtype, const Shape& shape) {
    if (output >= output_count()) throw std::invalid_argument("the node lacks output " + std::to_string(output));
    if (shape.size() > RANVIER_MAX_RANK) throw std::invalid_argument("an output has too many axes");
    RanvierType& type = inference_.outputs[output];
    type.dtype = dtype;
    type.rank = static_cast<int32_t>(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) type.shape[axis] = shape[axis].in(inference_);
  }
  void set_workspace(Size bytes) { inference_.workspace_size = bytes.in(inference_); }

 private:
  RanvierInference& inference_;
};

class Call {
 public:
  explicit Call(RanvierCall& call) : call_(call) {}

  size_t input_count() const { return call_.input_count; }
  size_t output_count() const { return call_.output_count; }
  Tensor input(size_t index) const { return Tensor(call_.inputs[index]); }
  Tensor output(size_t index) const { return Tensor(call_.outputs[index]); }
  void* workspace() const { return call_.workspace; }

  // For an output with a size that data decides.
  Tensor allocate(size_t index, std::initializer_list<int64_t> shape) {
    if (index >= output_count() || shape.size() != static_cast<size_t>(output(index).rank()) ||
        call_.allocate(&call_, index, shape.begin()) == nullptr) {
      throw std::invalid_argument("cannot allocate output " + std::to_string(index) + " with that shape");
    }
    return output(index);
  }
  void set_string(size_t output, size_t element, std::string_view text) {
    call_.set_string(&call_, output, element, {text.data(), text.size()});
  }

 private:
  RanvierCall& call_;
};

namespace detail {

template <class Work>
const char* message_from(const Work& work) {
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    thread_local std::string message;
    message = error.what();
    return message.c_str();
  }
}

template <class Operator, class = void>
inline constexpr bool kRunsOnCuda = false;
template <class Operator>
inline constexpr bool kRunsOnCuda<Operator, std::void_t<decltype(&Operator::run_cuda)>> = true;

}  // namespace detail

template <class Operator>
RanvierOperator describe(const char* name, const char* domain, int32_t version = 1, uint32_t flags = 0) {
  RanvierOperator result{name, domain, version, flags, nullptr, nullptr, nullptr, nullptr, nullptr};
  result.create = [](const RanvierAttribute* attributes, size_t count, void** state) {
    return detail::message_from([&] {
      if constexpr (std::is_constructible_v<Operator, const Attributes&>) {
        *state = new Operator(Attributes(attributes, count));
      } else {
        *state = new Operator();
      }
    });
  };
  result.destroy = [](void* state) { delete static_cast<Operator*>(state); };
  result.infer = [](const void* state, RanvierInference* raw) {
    Inference inference(*raw);
    return detail::message_from([&] { static_cast<const Operator*>(state)->infer(inference); });
  };
  result.run_cpu = [](const void* state, RanvierCall* raw) {
    Call call(*raw);
    return detail::message_from([&] { static_cast<const Operator*>(state)->run_cpu(call); });
  };
  if constexpr (detail::kRunsOnCuda<Operator>) {
    result.run_cuda = [](const void* state, RanvierCall* raw, void* stream) {
      Call call(*raw);
      return detail::message_from([&] { static_cast<const Operator*>(state)->run_cuda(call, stream); });
    };
  }
  return result;
}

}  // namespace ranvier::plugin

// Once in a library, with what `describe` gives for each of its operators.
#define RANVIER_PLUGIN(...)                                                                                       \
  RANVIER_PLUGIN_ENTRY {                                                                                          \
    static const RanvierOperator operators[] = {__VA_ARGS__};                                                     \
    static const RanvierPlugin plugin{RANVIER_PLUGIN_VERSION, sizeof(operators) / sizeof(*operators), operators}; \
    return &plugin;                                                                                               \
  }
