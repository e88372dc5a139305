#include "engine/helpers.h"

namespace ranvier {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

int64_t collatz_steps(Context& context, int64_t start) {
  return context.run({{"start", {&start, {}}}})[0].elements<int64_t>()[0];
}

TEST(Context, TakesItsOutputsAsInputs) {
  Context context = build(model_path("affine")).context();
  const Floats start = {1, 2, 3};
  Value x(start.data(), {1, 3});
  for (int turn = 0; turn < 3; ++turn) x = context.run({{"x", x}})[0];
  EXPECT_THAT(elements_of(x), ElementsAre(78, 156, 234));
  EXPECT_THAT(start, ElementsAre(1, 2, 3));
}

TEST(Context, TakesItsStringsAsInputs) {
  Context context = build(model_path("strings")).context();
  const std::string_view text = "long enough to be held on the heap";
  Value x(&text, {1});
  for (int turn = 0; turn < 2; ++turn) x = context.run({{"x", x}})[0];
  EXPECT_THAT(elements_of<std::string_view>(x), ElementsAre(text, text, text, text));
}

TEST(Context, TakesItsSequencesAsInputs) {
  Context context = build(model_path("sequence")).context();
  const Floats numbers = {1, 2, 3};
  Value items = Value::sequence({});
  for (int64_t size = 1; size <= 3; ++size) items = context.run({{"items", items}, {"x", {numbers.data(), {size}}}})[0];
  ASSERT_EQ(items.items().size(), 3);
  EXPECT_THAT(elements_of(items.items()[0]), ElementsAre(1));
  EXPECT_THAT(elements_of(items.items()[2]), ElementsAre(1, 2, 3));
}

TEST(Context, CarriesOptionals) {
  Context context = build(model_path("optional")).context();
  const float x = 7;
  EXPECT_THAT(elements_of(context.run({{"x", {&x, {1}}}})["y"]), ElementsAre(7));
  EXPECT_EQ(context.run({{"x", {}}})["y"].kind(), Value::Kind::None);
  EXPECT_FALSE(context.run({})["present"].elements<bool>()[0]);
}

TEST(Context, TakesAndGivesMaps) {
  const Engine engine = build(model_path("maps"));
  EXPECT_EQ(engine.inputs()[0].key_dtype(), DType::String);
  Context context = engine.context();
  const std::string_view key = "b";
  const float count = 3;
  const Value counts(&count, {1});
  const Value scores = context.run({{"counts", Value::map({&key, {1}}, counts)}})[0];
  ASSERT_EQ(scores.items().size(), 1);
  EXPECT_THAT(elements_of<int64_t>(scores.items()[0].keys()), ElementsAre(10, 20));
  EXPECT_THAT(elements_of(scores.items()[0].values()), ElementsAre(0, 3));
  EXPECT_REFUSED(Value::map({&key, {0}}, counts), "of one length");
  EXPECT_REFUSED(context.run({{"counts", Value::map(counts, counts)}}), "has float32 keys");
  EXPECT_REFUSED(context.run({{"counts", counts}}), "is a tensor, but the model expects map from string to float32");
}

TEST(Context, FillsTheCallersBufferWithinItsCapacity) {
  Context context = build(model_path("nonzero")).context();
  std::vector<int64_t> buffer(3, -1);
  context.set_output("y", buffer.data(), 2 * sizeof(int64_t));
  const Floats x = {0, 1, 0, 1, 1};
  EXPECT_REFUSED(context.run({{"x", {x.data(), {5}}}}), "needs 24 bytes, but its buffer holds 16");
  EXPECT_THAT(buffer, ElementsAre(-1, -1, -1));

  const Value y = context.run({{"x", {x.data(), {4}}}})[0];
  EXPECT_EQ(y.data(), buffer.data());
  EXPECT_THAT(shape_of(y), ElementsAre(1, 2));
  EXPECT_THAT(buffer, ElementsAre(1, 3, -1));

  context.set_output("y", nullptr, 0);
  EXPECT_THAT(elements_of<int64_t>(context.run({{"x", {x.data(), {5}}}})[0]), ElementsAre(1, 3, 4));
}

TEST(Context, TimesOutOfAnEndlessLoop) {
  Context context = build(model_path("collatz")).context();
  context.set_timeout(20ms);
  EXPECT_REFUSED(collatz_steps(context, 0), "time");
  context.set_timeout(std::nullopt);
  EXPECT_EQ(collatz_steps(context, 27), 111);
  EXPECT_REFUSED(context.set_timeout(-1s), "timeout is -1");
}

TEST(Context, KeepsWithinTheMemoryLimit) {
  Context context = build(model_path("outer_product"), Options().memory_limit(1 << 20)).context();
  const Floats x(1000, 2);
  EXPECT_REFUSED(context.run({{"x", {x.data(), {1000, 1}}}}), "limit");
  EXPECT_REFUSED(context.prepare({{"x", {1000, 1}}}), "limit");
  EXPECT_THAT(elements_of(context.run({{"x", {x.data(), {2, 1}}}})[0]), ElementsAre(4, 4, 4, 4));
}

TEST(Context, RefusesToAllocateWhenStrict) {
  Context context = build(model_path("outer_product")).context();
  const Floats x(1000, 2);
  EXPECT_REFUSED(context.prepare({}), "the shape of input 'x' is missing");
  EXPECT_GE(context.prepare({{"x", {100, 1}}}, true), 100 * 100 * sizeof(float));
  EXPECT_REFUSED(context.run({{"x", {x.data(), {1000, 1}}}}), "strict");
  EXPECT_EQ(context.run({{"x", {x.data(), {100, 1}}}})[0].elements<float>()[9999], 4);
  context.prepare({{"x", {100, 1}}}, false);
  EXPECT_THAT(shape_of(context.run({{"x", {x.data(), {1000, 1}}}})[0]), ElementsAre(1000, 1000));
}

TEST(Context, RefusesToCompileWhenStrict) {
  Context context = build(model_path("with_default")).context();
  const float three = 3;
  const std::vector<Input> inputs = {{"x", {&three, {1}}}, {"gain", {&three, {}}}};
  context.prepare({{"x", {1}}}, true);
  EXPECT_REFUSED(context.run(inputs), "strict");
  context.prepare({{"x", {1}}, {"gain", {}}}, true);
  EXPECT_THAT(elements_of(context.run(inputs)[0]), ElementsAre(9));
}

}  // namespace
}  // namespace ranvier
