#include <optional>

#include "engine/helpers.h"

namespace ranvier {
namespace {

using testing::ElementsAre;

const Floats kRow = {1, 2, 3};

TEST(Engine, DescribesItsPorts) {
  const Engine engine = build(model_path("affine"));
  ASSERT_EQ(engine.inputs().size(), 1);
  EXPECT_EQ(engine.inputs()[0].name(), "x");
  EXPECT_EQ(engine.inputs()[0].dtype(), DType::Float32);
  EXPECT_EQ(engine.outputs()[0].shape(), (std::vector<Dimension>{"batch", 3}));
  EXPECT_TRUE(build(model_path("sequence")).inputs()[0].is_sequence());
  EXPECT_TRUE(build(model_path("optional")).inputs()[0].is_optional());
}

TEST(Engine, OutputsOutliveLaterRunsAndTheEngine) {
  std::optional<Engine> engine = build(model_path("affine"));
  const Floats zeros(6);
  const Outputs first = engine->run({{"x", {kRow.data(), {1, 3}}}});
  const Outputs second = engine->run({{"x", {zeros.data(), {2, 3}}}});
  engine.reset();
  EXPECT_THAT(elements_of(first["y"]), ElementsAre(12, 24, 36));
  EXPECT_THAT(elements_of(second[0]), ElementsAre(10, 20, 30, 10, 20, 30));
  EXPECT_REFUSED(first["z"], "no output 'z'; its outputs are 'y'");
  EXPECT_REFUSED(first[1], "no output 1");
  EXPECT_REFUSED(first[0].elements<double>(), "float32, and was read as float64");
}

TEST(Engine, OutputsOutliveTheInputs) {
  Floats x = kRow;
  const Outputs outputs = build(model_path("passthrough")).run({{"x", {x.data(), {3}}}});
  x.assign(3, 0);
  EXPECT_EQ(elements_of(outputs[0]), kRow);
}

TEST(Engine, NamesWhatIsWrongWithAnInputAndGoesOnWorking) {
  const Engine engine = build(model_path("affine"));
  const Value x(kRow.data(), {1, 3});
  const auto run = [&](const Value& value) { engine.run({{"x", value}}); };
  const std::vector<double> doubles(3);
  EXPECT_REFUSED(engine.run({}), "input 'x' is missing");
  EXPECT_REFUSED(engine.run({{"x", x}, {"z", x}}), "no input 'z'; its inputs are 'x'");
  EXPECT_REFUSED(engine.run({{"x", x}, {"x", x}}), "'x' is given twice");
  EXPECT_REFUSED(run({doubles.data(), {1, 3}}), "element type float64, but the model expects float32");
  EXPECT_REFUSED(run({kRow.data(), {3}}), "rank 1");
  EXPECT_REFUSED(run({kRow.data(), {3, 1}}), "size 1 on axis 1");
  EXPECT_REFUSED(run({kRow.data(), {int64_t{1} << 31, 3}}), "from 0 to 2147483647");
  EXPECT_REFUSED(run({DType::Float32, nullptr, {1, 3}}), "its data is null");
  EXPECT_REFUSED(run({DType::Float32, reinterpret_cast<const char*>(doubles.data()) + 1, {1, 3}}), "not aligned");
  EXPECT_REFUSED(run({}), "is empty");
  EXPECT_REFUSED(run(Value::sequence({})), "is a sequence");
  EXPECT_THAT(elements_of(engine.run({{"x", x}})[0]), ElementsAre(12, 24, 36));
  EXPECT_THAT(shape_of(engine.run({{"x", {DType::Float32, nullptr, {0, 3}}}})[0]), ElementsAre(0, 3));
}

TEST(Engine, ChecksItsOptions) {
  const auto with = [](const Options& options) { build(model_path("affine"), options); };
  EXPECT_REFUSED(with(Options().device("cuda:")), "unknown device 'cuda:'");
  EXPECT_REFUSED(with(Options().device("tpu")), "unknown device 'tpu'");
  EXPECT_REFUSED(with(Options().threads(0)), "threads is 0");
  EXPECT_REFUSED(with(Options().precision("int8")), "unknown precision 'int8'");
  EXPECT_REFUSED(with(Options().shape("z", {1, 3})), "no input 'z'");
  EXPECT_REFUSED(with(Options().shape("x", {1, 4})), "size 4 on axis 1");
  EXPECT_REFUSED(with(Options().shape("x", {4, 3}, {2, 3}, {8, 3})), "min <= opt <= max");
}

TEST(Engine, OneShapeFixesAnInputAndARangeDoesNot) {
  const Engine fixed = build(model_path("affine"), Options().shape("x", {2, 3}));
  EXPECT_EQ(fixed.outputs()[0].shape(), (std::vector<Dimension>{2, 3}));
  EXPECT_REFUSED(fixed.run({{"x", {kRow.data(), {1, 3}}}}), "size 1 on axis 0");
  const Engine tuned = build(model_path("affine"), Options().shape("x", {2, 3}, {4, 3}, {8, 3}));
  EXPECT_THAT(elements_of(tuned.run({{"x", {kRow.data(), {1, 3}}}})[0]), ElementsAre(12, 24, 36));
}

TEST(Engine, CompilesOnceForAnInputThatReplacesItsDefault) {
  int messages = 0;
  const Engine engine =
      build(model_path("with_default"), Options().log([&](Severity, std::string_view) { ++messages; }));
  EXPECT_EQ(engine.inputs().size(), 1);
  const float gain = 5;
  const std::vector<Input> inputs = {{"x", {kRow.data(), {3}}}, {"gain", {&gain, {}}}};
  messages = 0;
  EXPECT_THAT(elements_of(engine.run(inputs)[0]), ElementsAre(5, 10, 15));
  EXPECT_GT(messages, 0);
  messages = 0;
  EXPECT_THAT(elements_of(engine.run({inputs[0]})[0]), ElementsAre(2, 4, 6));
  Context context = engine.context();
  EXPECT_THAT(elements_of(context.run(inputs)[0]), ElementsAre(5, 10, 15));
  EXPECT_EQ(messages, 0);
}

TEST(Engine, WarnsOfAPrecisionThatHasNoEffect) {
  std::string warnings;
  build(model_path("affine"), Options().precision("fp16").log([&](Severity severity, std::string_view message) {
    if (severity == Severity::Warning) warnings += message;
  }));
  EXPECT_THAT(warnings, testing::HasSubstr("'fp16' has no effect"));
}

}  // namespace
}  // namespace ranvier
