// Protobuf would hold every weight on the heap, and stops at 2 GiB. So the wire format is walked first, and large
// tensors go from the file to the weight store without passing through it.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/file.h"

namespace ranvier::onnx {

// The `location` of external data that lies in the model's own weight store.
inline constexpr std::string_view kStoreLocation = "#weights";

inline constexpr int kMaxSubgraphDepth = 64;
// Of protobuf messages. A subgraph takes three, and the types in the innermost a few more.
inline constexpr int kMaxMessageDepth = kMaxSubgraphDepth * 3 + 12;

// Gives the ModelProto in `file` or `bytes` with the data of its large tensors moved to `store`.
// Throws, naming what they hold instead, where that is no ModelProto.
std::string split_weights(const InputFile& file, Spool& store);
std::string split_weights(std::span<const std::byte> bytes, Spool& store);

}  // namespace ranvier::onnx
