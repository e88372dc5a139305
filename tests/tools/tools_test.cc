// Agreement with NumPy's own files, and the tools as a whole, are tested through the command, in tests/python.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>

#include "ranvier/error.h"
#include "tools/feed.h"
#include "tools/npy.h"
#include "tools/outputs.h"
#include "tools/report.h"

namespace ranvier::tools {
namespace {

using testing::ElementsAre;

Tensor read_from(const std::string& file) {
  StringPool strings;
  return read_npy(std::as_bytes(std::span(file)), DType::Undefined, strings);
}

std::string npy_with(const std::string& dict, size_t data_bytes) {
  return std::string("\x93NUMPY\x01\0", 8) + static_cast<char>(dict.size()) + '\0' + dict + std::string(data_bytes, 0);
}

TEST(Npy, ReadsWhatItWroteAndNoPartOfIt) {
  const std::vector<int16_t> numbers = {1, -2, 3, 4, 5, 6};
  std::string file;
  write_npy({numbers.data(), {2, 3}},
            [&](auto bytes) { file.append(reinterpret_cast<const char*>(bytes.data()), bytes.size()); });
  const Tensor tensor = read_from(file);
  EXPECT_EQ(tensor.dtype, DType::Int16);
  EXPECT_EQ(tensor.shape, (Extents{2, 3}));
  EXPECT_EQ(std::vector<int16_t>(tensor.as<int16_t>(), tensor.as<int16_t>() + 6), numbers);
  for (size_t size = 0; size < file.size(); ++size) EXPECT_THROW(read_from(file.substr(0, size)), Error);
}

TEST(Npy, RefusesWrongHeaders) {
  const auto with = [](const std::string& descr, const std::string& shape) {
    return npy_with("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}", 8);
  };
  EXPECT_EQ(read_from(with("'<f4'", "(2,)")).count(), 2);
  for (const char* shape : {"(3,)", "(-2,)", "(2", "(4611686018427387906,)", "(99999999999999999999,)", "two"}) {
    EXPECT_THROW(read_from(with("'<f4'", shape)), Error) << shape;
  }
  for (const char* descr : {"''", "'|O'", "'<f'", "'<U0'", "'|V4'", "'<M8[s]'", "[('a', '<f4')]"}) {
    EXPECT_THROW(read_from(with(descr, "(2,)")), Error) << descr;
  }
}

TEST(FileNames, StayInTheirFolder) {
  EXPECT_THAT(file_names({"y", "a/b:0", "../up", "/root", "..", "", "-f", "v1.2-b"}),
              ElementsAre("y.npy", "a_b_0.npy", "_._up.npy", "_root.npy", "_..npy", "_.npy", "_f.npy", "v1.2-b.npy"));
  EXPECT_LE(file_names({std::string(1000, 'a')})[0].size(), 255);
}

TEST(FileNames, NeverCollide) {
  EXPECT_THAT(file_names({"a:b", "a/b", "a_b", "A_B", "a_b_2"}),
              ElementsAre("a_b_3.npy", "a_b_4.npy", "a_b.npy", "A_B_2.npy", "a_b_2_2.npy"));
}

TEST(Latency, TakesPercentilesFromTheRuns) {
  std::vector<double> seconds(200);
  std::iota(seconds.rbegin(), seconds.rend(), 1);
  const Latency latency = Latency::of(seconds);
  EXPECT_THAT((std::vector{latency.min, latency.p50, latency.p90, latency.p95, latency.p99, latency.max, latency.mean}),
              ElementsAre(1, 100, 180, 190, 198, 200, 100.5));
  EXPECT_EQ(Latency::of({3}).p99, 3);
}

TEST(Printable, EscapesControlsAndKeepsOtherText) {
  EXPECT_EQ(printable("a\x1b[2J\n\u009b\u00e9"), "a\\x1b[2J\\x0a\\x9b\u00e9");
  EXPECT_EQ(printable_lines("a\r\nb"), "a\\x0d\nb");
}

TEST(Feed, GeneratesFloatsThatVaryAndIntegersThatAreSafe) {
  Feed feed;
  feed.generate({"floats", DType::Float32}, {100});
  feed.generate({"indices", DType::Int64}, {2});
  const std::vector<Input> inputs = feed.inputs();
  const Span<float> floats = inputs[0].value.elements<float>();
  EXPECT_NEAR(*std::min_element(floats.begin(), floats.end()), -0.9, 0.1);
  EXPECT_NEAR(*std::max_element(floats.begin(), floats.end()), 0.9, 0.1);
  EXPECT_EQ(inputs[1].value.elements<int64_t>()[1], 1);
}

}  // namespace
}  // namespace ranvier::tools
