// The double is the proof that the device keeps the driver's rules, so it is shown to catch what breaks them.
#include "cuda/card.h"
#include "cuda/device/helpers.h"

namespace ranvier::test {
namespace {

using cuda::Card;
using cuda::device_pointer;
using cuda::driver;

class Double : public testing::Test {
 protected:
  // A WHILE node whose body clears memory and sets no condition.
  CUgraph graph_with_loop(bool has_node) const {
    CUgraph graph = nullptr;
    CUstreamCaptureStatus status{};
    driver().cuStreamBeginCapture(stream.get(), CU_STREAM_CAPTURE_MODE_RELAXED);
    driver().cuStreamGetCaptureInfo(stream.get(), &status, nullptr, &graph, nullptr, nullptr, nullptr);
    CUgraphNodeParams node{};
    node.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    node.conditional = {0, CU_GRAPH_COND_TYPE_WHILE, 1, nullptr, card.context()};
    driver().cuGraphConditionalHandleCreate(&node.conditional.handle, graph, card.context(), 0, 0);
    if (has_node) {
      CUgraphNode made = nullptr;
      EXPECT_EQ(driver().cuGraphAddNode(&made, graph, nullptr, nullptr, 0, &node), CUDA_SUCCESS);
      const auto inner = card.make_stream();
      CUgraph body = node.conditional.phGraph_out[0];
      driver().cuStreamBeginCaptureToGraph(inner.get(), body, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_RELAXED);
      driver().cuMemsetD8Async(device_pointer(memory.get()), 0, 4, inner.get());
      driver().cuStreamEndCapture(inner.get(), &body);
    }
    driver().cuStreamEndCapture(stream.get(), &graph);
    return graph;
  }

  void clear(size_t bytes) const { driver().cuMemsetD8Async(device_pointer(memory.get()), 0, bytes, stream.get()); }
  CUresult wait() const { return driver().cuStreamSynchronize(stream.get()); }

  const Card& card = Card::open(0);
  const Card::Use use{card};
  const std::shared_ptr<CUstream_st> stream = card.make_stream();
  runtime::DeviceMemory memory = card.allocate(100);
};

TEST_F(Double, KeepsTheHostOutOfDeviceMemory) {
  EXPECT_DEATH(*static_cast<volatile std::byte*>(memory.get()) = {}, "");
}

TEST_F(Double, RunsNothingUntilItIsWaitedFor) {
  const std::shared_ptr<std::byte> pinned = card.allocate_pinned(1);
  *pinned = std::byte{7};
  clear(1);
  driver().cuMemcpyDtoHAsync(pinned.get(), device_pointer(memory.get()), 1, stream.get());
  EXPECT_EQ(*pinned, std::byte{7});
  wait();
  EXPECT_EQ(*pinned, std::byte{0});
}

TEST_F(Double, CatchesAnOverrunAndAUseAfterFree) {
  EXPECT_DEATH((clear(101), wait()), "not within live device memory");
  EXPECT_DEATH((clear(100), memory.reset(), wait()), "not within live device memory");
}

TEST_F(Double, AWaitSpoilsACapture) {
  CUgraph graph = nullptr;
  driver().cuStreamBeginCapture(stream.get(), CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(wait(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_EQ(driver().cuStreamEndCapture(stream.get(), &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_F(Double, EnforcesTheRulesOfConditionalNodes) {
  CUgraphExec executable = nullptr;
  CUgraph unused_handle = graph_with_loop(false);
  EXPECT_EQ(driver().cuGraphInstantiateWithFlags(&executable, unused_handle, 0), CUDA_ERROR_INVALID_VALUE);
  driver().cuGraphDestroy(unused_handle);

  CUgraph graph = graph_with_loop(true);
  ASSERT_EQ(driver().cuGraphInstantiateWithFlags(&executable, graph, 0), CUDA_SUCCESS);
  CUgraphExec second = nullptr;
  EXPECT_EQ(driver().cuGraphInstantiateWithFlags(&second, graph, 0), CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_DEATH((driver().cuGraphLaunch(executable, stream.get()), wait()), "a condition that nothing has set");
  driver().cuGraphExecDestroy(executable);
  driver().cuGraphDestroy(graph);
}

}  // namespace
}  // namespace ranvier::test
