// The public API, with the caller's own device memory and streams.
#include "cuda/card.h"
#include "cuda/device/helpers.h"
#include "ranvier/ranvier.h"

namespace ranvier::test {
namespace {

using cuda::Card;
using Floats = std::vector<float>;
using testing::ElementsAre;
using testing::HasSubstr;

Engine built(const std::string& name, const char* device = "cuda") {
  return build(MODELS "/" + name + ".onnx", Options().device(device));
}

template <class T>
std::vector<T> fetched(const void* data, size_t count) {
  std::vector<T> values(count);
  EXPECT_TRUE(Card::open(0).holds(data));
  Card::open(0).copy(reinterpret_cast<std::byte*>(values.data()), static_cast<const std::byte*>(data),
                     count * sizeof(T));
  return values;
}

template <class T>
std::shared_ptr<T> on_card(const std::vector<T>& values, int ordinal = 0) {
  const runtime::DeviceMemory memory = Card::open(ordinal).allocate(values.size() * sizeof(T));
  Card::open(ordinal).copy(memory.get(), reinterpret_cast<const std::byte*>(values.data()), values.size() * sizeof(T));
  return {memory, reinterpret_cast<T*>(memory.get())};
}

int64_t copies() {
  return count_in_double("device copies") + count_in_double("pinned copies") + count_in_double("pageable copies");
}

TEST(Api, ListsTheGpus) { EXPECT_THAT(gpus(), ElementsAre("Driver double 0", "Driver double 1")); }

TEST(Api, DeviceBuffersPassInAndOutWithoutACopy) {
  Context context = built("affine").context();
  const auto x = on_card(Floats{1, 2, 3});
  const auto y = on_card(Floats(3));
  context.set_output("y", y.get(), 3 * sizeof(float));
  const int64_t before = copies();
  EXPECT_EQ(context.run({{"x", {x.get(), {1, 3}}}})[0].data(), y.get());
  EXPECT_EQ(copies(), before);
  EXPECT_THAT(fetched<float>(y.get(), 3), ElementsAre(12, 24, 36));
}

TEST(Api, OutputsFollowTheInputsAndMayBeFedBack) {
  Context context = built("affine").context();
  const Floats host{1, 2, 3};
  EXPECT_EQ(context.run({{"x", {host.data(), {1, 3}}}})[0].elements<float>()[2], 36);
  const auto x = on_card(host);
  Value state = context.run({{"x", {x.get(), {1, 3}}}})[0];
  for (int i = 0; i < 2; ++i) state = context.run({{"x", state}})[0];
  EXPECT_THAT(fetched<float>(state.data(), 3), ElementsAre(78, 156, 234));
}

TEST(Api, AnOutputBufferMayBeOnEitherSideOrBeTheInput) {
  Context context = built("outer_product").context();
  const auto x = on_card(Floats{2, 3, 0, 0});
  Floats host(4);
  context.set_output("y", host.data(), 4 * sizeof(float));
  context.run({{"x", {x.get(), {2, 1}}}});
  EXPECT_THAT(host, ElementsAre(4, 6, 6, 9));
  context.set_output("y", x.get(), 4 * sizeof(float));
  EXPECT_THAT(error_of([&] { context.run({{"x", {x.get(), {3, 1}}}}); }), HasSubstr("its buffer holds 16"));
  context.run({{"x", {x.get(), {2, 1}}}});
  EXPECT_THAT(fetched<float>(x.get(), 4), ElementsAre(4, 6, 6, 9));
}

TEST(Api, ARunIsEnqueuedInTheOrderOfTheCallersStream) {
  const Card& card = Card::open(0);
  const Card::Use use(card);
  Context context = built("affine").context();
  const auto x = on_card(Floats{1, 2, 3});
  const auto y = on_card(Floats(3));
  context.set_output("y", y.get(), 3 * sizeof(float));
  const auto stream = card.make_stream();
  cuda::driver().cuMemsetD8Async(cuda::device_pointer(x.get()), 0, 3 * sizeof(float), stream.get());
  EXPECT_EQ(Traffic::of([&] { context.enqueue({{"x", {x.get(), {1, 3}}}}, stream.get()); }).waits, 0);
  EXPECT_THAT(fetched<float>(y.get(), 3), ElementsAre(0, 0, 0));
  cuda::driver().cuStreamSynchronize(stream.get());
  EXPECT_THAT(fetched<float>(y.get(), 3), ElementsAre(10, 20, 30));
}

TEST(Api, RunsOnTwoStreamsShareTheContextInOrder) {
  Context context = built("affine").context();
  const auto x = on_card(Floats{1, 2, 3});
  const Value first = context.enqueue({{"x", {x.get(), {1, 3}}}}, Card::open(0).make_stream().get())[0];
  const Value second = context.enqueue({{"x", first}}, Card::open(0).make_stream().get())[0];
  context.synchronize();
  EXPECT_THAT(fetched<float>(second.data(), 3), ElementsAre(34, 68, 102));
}

TEST(Api, CancellingEndsALoopThatWasEnqueued) {
  Context context = built("collatz").context();
  const auto endless = on_card(std::vector<int64_t>{0});
  const auto six = on_card(std::vector<int64_t>{6});
  context.prepare({}, true);
  context.enqueue({{"start", {endless.get(), {}}}}, nullptr);
  context.cancel();
  EXPECT_THAT(error_of([&] { context.synchronize(); }), HasSubstr("cancelled"));
  EXPECT_THAT(fetched<int64_t>(context.run({{"start", {six.get(), {}}}})[0].data(), 1), ElementsAre(8));
}

TEST(Api, RefusesTheWrongGpuAStreamThatIsCapturingAndAStreamOnACpu) {
  const auto x = on_card(Floats{1, 2, 3}, 1);
  const std::vector<Input> inputs = {{"x", {x.get(), {1, 3}}}};
  EXPECT_THAT(error_of([&] { built("affine").run(inputs); }), HasSubstr("on cuda:1, and the engine runs on cuda:0"));
  EXPECT_THAT(error_of([&] { built("affine", "cuda:2"); }), HasSubstr("there is no GPU 2"));
  Context context = built("affine", "cuda:1").context();
  EXPECT_EQ(error_of([&] { context.run(inputs); }), "no error");

  const Card::Use use(Card::open(1));
  const auto stream = Card::open(1).make_stream();
  CUgraph graph = nullptr;
  cuda::driver().cuStreamBeginCapture(stream.get(), CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_THAT(error_of([&] { context.enqueue(inputs, stream.get()); }), HasSubstr("being captured"));
  cuda::driver().cuStreamEndCapture(stream.get(), &graph);
  cuda::driver().cuGraphDestroy(graph);

  const Floats host(3);
  EXPECT_THAT(error_of([&] {
                built("affine", "cpu").context().enqueue({{"x", {host.data(), {1, 3}}}}, nullptr);
              }),
              HasSubstr("stream is for a GPU"));
}

}  // namespace
}  // namespace ranvier::test
