#include "dlpack.h"

#include <algorithm>

#include "arrays.h"
#include "base/error.h"
#include "gil.h"

namespace ranvier::python {
namespace {

using namespace nb::literals;

// The records of DLPack before version 1, which every producer gives by default and every consumer takes.
struct DlType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;

  bool operator==(const DlType& other) const = default;
};

struct DlTensor {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  DlType type;
  int64_t* shape;
  int64_t* strides;  // in elements; null stands for row-major
  uint64_t byte_offset;
  void* manager;
  void (*deleter)(DlTensor*);
};

constexpr const char* kCapsule = "dltensor";
constexpr int kCuda = 2;
constexpr int kCudaManaged = 13;
constexpr intptr_t kLegacyStream = 1;  // in the protocol and in CUDA alike
constexpr intptr_t kNoStream = -1;

struct TypeCode {
  DType dtype;
  uint8_t code;

  DlType type() const { return {code, static_cast<uint8_t>(8 * size_of(dtype)), 1}; }
};

constexpr TypeCode kTypeCodes[] = {
    {DType::Int8, 0},
    {DType::Int16, 0},
    {DType::Int32, 0},
    {DType::Int64, 0},
    {DType::UInt8, 1},
    {DType::UInt16, 1},
    {DType::UInt32, 1},
    {DType::UInt64, 1},
    {DType::Float16, 2},
    {DType::Float32, 2},
    {DType::Float64, 2},
    {DType::BFloat16, 4},
    {DType::Complex64, 5},
    {DType::Complex128, 5},
    {DType::Bool, 6},
    {DType::Float8E4M3FN, 10},
    {DType::Float8E4M3FNUZ, 11},
    {DType::Float8E5M2, 12},
    {DType::Float8E5M2FNUZ, 13},
    {DType::Float8E8M0, 14},
};

void* as_stream(intptr_t handle) {
  return reinterpret_cast<void*>(handle);  // NOLINT(performance-no-int-to-ptr): Python has no other kind of handle
}

bool is_row_major(const DlTensor& tensor) {
  if (tensor.strides == nullptr || std::count(tensor.shape, tensor.shape + tensor.rank, 0) > 0) return true;
  const Extents dense = dense_strides({tensor.shape, static_cast<size_t>(tensor.rank)});
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != dense[axis]) return false;
  }
  return true;
}

Value view_of(const DlTensor& tensor, const std::string& input) {
  const TypeCode* known = std::ranges::find(kTypeCodes, tensor.type, &TypeCode::type);
  if (known == std::end(kTypeCodes)) {
    fail("input '{}' has an element type that Ranvier lacks: DLPack's code {}, of {} bits", input, tensor.type.code,
         tensor.type.bits);
  }
  if (tensor.rank < 0 || tensor.rank > kMaxRank) {
    fail("input '{}' has rank {}, and at most {} is supported", input, tensor.rank, kMaxRank);
  }
  if (!is_row_major(tensor)) {
    fail("input '{}' is on the GPU and is not contiguous; pass a copy that is, such as `x.contiguous()`", input);
  }
  return {known->dtype, static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
          Span<int64_t>(tensor.shape, tensor.rank)};
}

class DeviceArray {
 public:
  explicit DeviceArray(Tensor tensor) : tensor_(std::move(tensor)) {}

  const runtime::DeviceStorage& storage() const { return static_cast<const runtime::DeviceStorage&>(*tensor_.owner); }
  Value value() const { return {tensor_.dtype, tensor_.data, tensor_.shape}; }
  nb::object dtype() const { return to_numpy_dtype(tensor_.dtype); }
  nb::tuple device() const { return nb::make_tuple(kCuda, storage().ordinal()); }

  nb::tuple shape() const {
    nb::list sizes;
    for (const int64_t size : tensor_.shape) sizes.append(size);
    return nb::tuple(sizes);
  }

  nb::object text() const {
    return to_str(fmt::format("<ranvier.DeviceArray {}{} on cuda:{}>", name_of(tensor_.dtype),
                              to_string(IntSpan(tensor_.shape)), storage().ordinal()));
  }

  nb::object to_numpy(nb::handle dtype, nb::handle copy) const {
    if (copy.is(Py_False)) throw nb::value_error("an array on the GPU cannot become NumPy's without a copy");
    const Tensor on_host = Tensor::allocate(tensor_.dtype, tensor_.shape);
    without_gil([&] { storage().read(on_host.data, on_host.bytes()); });
    const nb::object array = to_python({on_host.dtype, on_host.data, on_host.shape});
    return dtype.is_none() ? array : array.attr("astype")(dtype, "copy"_a = false);
  }

  nb::object lend(nb::handle stream, nb::handle /*max_version*/, nb::handle wanted_device, nb::handle copy) const {
    const TypeCode* known = std::ranges::find(kTypeCodes, tensor_.dtype, &TypeCode::dtype);
    if (known == std::end(kTypeCodes)) throw nb::buffer_error("DLPack has no such element type");
    if (copy.is(Py_True) || !(wanted_device.is_none() || wanted_device.equal(device()))) {
      throw nb::buffer_error("a DeviceArray is lent where it is; numpy.asarray copies it to the host");
    }
    void* const consumer = to_stream(stream).value_or(as_stream(kLegacyStream));
    if (consumer != as_stream(kNoStream)) storage().order(consumer);

    auto loan = std::make_unique<Loan>(Loan{{}, tensor_, dense_strides(tensor_.shape)});
    loan->record = {tensor_.data,         kCuda,
                    storage().ordinal(),  tensor_.rank(),
                    known->type(),        loan->tensor.shape.data(),
                    loan->strides.data(), 0,
                    loan.get(),           [](DlTensor* self) { delete static_cast<Loan*>(self->manager); }};
    nb::object capsule = own(PyCapsule_New(&loan->record, kCapsule, drop_unless_taken));
    loan.release();  // NOLINT(bugprone-unused-return-value): the capsule has it
    return capsule;
  }

 private:
  struct Loan {
    DlTensor record;
    Tensor tensor;
    Extents strides;
  };

  // A consumer renames the capsule, and calls the deleter itself.
  static void drop_unless_taken(PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kCapsule) == 0) return;
    auto* const record = static_cast<DlTensor*>(PyCapsule_GetPointer(capsule, kCapsule));
    record->deleter(record);
  }

  Tensor tensor_;
};

}  // namespace

std::optional<void*> to_stream(nb::handle object) {
  if (object.is_none()) return std::nullopt;
  const nb::object number = nb::getattr(object, "cuda_stream", nb::getattr(object, "ptr", object));
  intptr_t handle = 0;
  if (PyBool_Check(number.ptr()) || !nb::try_cast(number, handle)) {
    refuse("stream", object, "the handle of a CUDA stream, such as `torch.cuda.current_stream().cuda_stream`");
  }
  return as_stream(handle == 0 ? kLegacyStream : handle);
}

std::optional<Value> borrow_from_gpu(nb::handle object, const std::string& input, void* stream, nb::object& holder) {
  if (nb::isinstance<DeviceArray>(object)) {
    holder = nb::borrow(object);
    const auto& array = nb::cast<const DeviceArray&>(object);
    array.storage().order(stream);
    return array.value();
  }
  if (!nb::hasattr(object, "__dlpack_device__")) return std::nullopt;
  try {
    const int where = nb::cast<int>(nb::int_(object.attr("__dlpack_device__")()[0]));
    if (where != kCuda && where != kCudaManaged) return std::nullopt;
    // The capsule is left unconsumed, so that dropping it ends the loan.
    holder = object.attr("__dlpack__")("stream"_a = reinterpret_cast<intptr_t>(stream));
    const void* const record = PyCapsule_GetPointer(holder.ptr(), kCapsule);
    if (record == nullptr) throw nb::python_error();
    return view_of(*static_cast<const DlTensor*>(record), input);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    fail("input '{}' cannot be taken by DLPack: {}", input, nb::str(error.value()).c_str());
  }
}

nb::object to_device_array(const Tensor& tensor) {
  if (dynamic_cast<const runtime::DeviceStorage*>(tensor.owner.get()) == nullptr) return {};
  return nb::cast(DeviceArray(tensor));
}

void define_device_array(nb::module_& module) {
  nb::class_<DeviceArray>(module, "DeviceArray", nb::is_final(),
                          "An output on a GPU. `torch.from_dlpack` and `cupy.from_dlpack` take it without a copy, and "
                          "`numpy.asarray` copies it to the host.")
      .def_prop_ro("shape", &DeviceArray::shape)
      .def_prop_ro("dtype", &DeviceArray::dtype)
      .def("__repr__", &DeviceArray::text)
      .def("__array__", &DeviceArray::to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", &DeviceArray::device)
      .def("__dlpack__", &DeviceArray::lend, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .attr("__module__") = "ranvier";
}

}  // namespace ranvier::python
