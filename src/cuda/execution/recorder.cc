#include "cuda/execution/recorder.h"

#include <cstring>

namespace ranvier::cuda {
namespace {

constexpr std::string_view kRecording = "recording a graph";
// The strict modes would refuse the allocations that binding makes, and disturb other threads.
constexpr CUstreamCaptureMode kMode = CU_STREAM_CAPTURE_MODE_RELAXED;

// Where the next node will go. The arrays last until the next call on the stream.
struct Frontier {
  CUgraph graph = nullptr;
  const CUgraphNode* nodes = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  size_t count = 0;
};

Frontier frontier_of(CUstream stream) {
  Frontier frontier;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check(driver().cuStreamGetCaptureInfo(stream, &status, nullptr, &frontier.graph, &frontier.nodes, &frontier.edges,
                                        &frontier.count),
        kRecording);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) fail_in_driver(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, kRecording);
  return frontier;
}

}  // namespace

Graph::Graph(CUgraphExec executable) : executable_(executable) {}

void Graph::upload(Queue& queue) const {
  driver().cuGraphUpload(executable_.get(), queue.stream());  // if it fails, the launch does the work
}

void Graph::launch(Queue& queue) const {
  check(driver().cuGraphLaunch(executable_.get(), queue.stream()), "launching a graph");
}

Graph record(Queue& queue, const std::function<void()>& work) {
  const Driver& cu = driver();
  const Queue::Detour detour(queue, Queue::Detour::To::SpareStream);
  CUstream stream = queue.stream();
  CUgraph graph = nullptr;
  check(cu.cuStreamBeginCapture(stream, kMode), kRecording);
  try {
    work();
  } catch (...) {
    if (cu.cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS) cu.cuGraphDestroy(graph);
    throw;
  }
  check(cu.cuStreamEndCapture(stream, &graph), kRecording);
  CUgraphExec executable = nullptr;
  const CUresult result = cu.cuGraphInstantiateWithFlags(&executable, graph, 0);
  cu.cuGraphDestroy(graph);
  check(result, "instantiating a graph");
  return Graph(executable);
}

Condition make_condition(Queue& queue) {
  Condition condition = 0;
  check(driver().cuGraphConditionalHandleCreate(&condition, frontier_of(queue.stream()).graph,
                                                queue.facilities().card.context(), 0, 0),
        kRecording);
  return condition;
}

void record_conditional(Queue& queue, CUgraphConditionalNodeType type, Condition condition,
                        const std::function<void()>& body) {
  const Driver& cu = driver();
  CUgraphNodeParams parameters;
  std::memset(&parameters, 0, sizeof(parameters));
  parameters.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  parameters.conditional.handle = condition;
  parameters.conditional.type = type;
  parameters.conditional.size = 1;
  parameters.conditional.ctx = queue.facilities().card.context();
  const Frontier before = frontier_of(queue.stream());
  CUgraphNode node = nullptr;
  check(cu.cuGraphAddNode(&node, before.graph, before.nodes, before.edges, before.count, &parameters), kRecording);
  check(cu.cuStreamUpdateCaptureDependencies(queue.stream(), &node, nullptr, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES),
        kRecording);

  const Queue::Detour detour(queue, Queue::Detour::To::SpareStream);
  CUstream stream = queue.stream();
  CUgraph graph = parameters.conditional.phGraph_out[0];  // the node owns it
  check(cu.cuStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, kMode), kRecording);
  try {
    body();
    if (frontier_of(stream).count == 0) queue.facilities().transfers.do_nothing(queue);
  } catch (...) {
    cu.cuStreamEndCapture(stream, &graph);
    throw;
  }
  check(cu.cuStreamEndCapture(stream, &graph), kRecording);
}

}  // namespace ranvier::cuda
