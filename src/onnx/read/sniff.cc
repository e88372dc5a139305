#include "onnx/read/sniff.h"

#include <algorithm>

#include "onnx/faults.h"

namespace ranvier::onnx {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  const char* description;
  const char* remedy;
};

constexpr const char* kPickle = "a Python pickle, such as a PyTorch checkpoint";
constexpr const char* kExport = "export it with torch.onnx.export";
constexpr const char* kTensorRtPlan = "an engine made by NVIDIA TensorRT";
constexpr const char* kUseItsSource = "use the ONNX file that it was built from";

constexpr Signature kSignatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer", "fetch the real file with `git lfs pull`"},
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch or Keras checkpoint", "unpack it, or export the model to ONNX"},
    {0, "\x1f\x8b", "a gzip archive", "unpack it first"},
    {0, "\x28\xb5\x2f\xfd", "a zstd archive", "unpack it first"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras checkpoint", "export the model to ONNX"},
    {0, "\x80\x02", kPickle, kExport},
    {0, "\x80\x03", kPickle, kExport},
    {0, "\x80\x04", kPickle, kExport},
    {0, "\x80\x05", kPickle, kExport},
    {0, "\x93NUMPY", "a NumPy array", "give the .onnx file instead"},
    {0, "ftrt", kTensorRtPlan, kUseItsSource},
    {0, "ptrt", kTensorRtPlan, kUseItsSource},
    {0, "GGUF", "a GGUF file", "export the original model to ONNX"},
    {4, "TFL3", "a TensorFlow Lite model", "convert it to ONNX"},
    {4, "ORTM", "a model in ONNX Runtime's own format", "use the .onnx file that it was made from"},
    {6, "\0\0{\""sv, "a safetensors file, which holds weights but no graph", "export the model to ONNX"},
    {257, "ustar", "a tar archive", "unpack it first"},
};

// The first field of a model, its IR version, has this tag.
constexpr char kModelStart = 0x08;

[[noreturn]] void refuse(const char* description, const char* remedy) {
  fail_with_remedy(fmt::format("this is not an ONNX model but {}", description), remedy);
}

}  // namespace

void refuse_other_formats(std::string_view head) {
  if (head.empty())
    fail_with_remedy("it is empty, as after an export or a download that failed", "export or download it again");
  if (head[0] == kModelStart) return;
  for (const Signature& signature : kSignatures) {
    if (head.size() >= signature.offset && head.substr(signature.offset).starts_with(signature.bytes)) {
      refuse(signature.description, signature.remedy);
    }
  }
  const std::string_view text = head.substr(std::min(head.find_first_not_of(" \t\r\n\xef\xbb\xbf"), head.size()));
  if (text.starts_with('<')) refuse("an HTML or XML page", "download the file again");
  if (text.starts_with('{')) refuse("JSON text", "give the .onnx file instead");
}

}  // namespace ranvier::onnx
