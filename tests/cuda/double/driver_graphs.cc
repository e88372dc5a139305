// Capture, conditional nodes, and running a graph.
#include <algorithm>
#include <utility>

#include "cuda/double/driver.h"

namespace ranvier::cuda_double {
namespace {

struct Graphs {
  std::map<CUgraph, std::shared_ptr<Graph>> owned;  // by the caller; a body is its node's
  CUgraphConditionalHandle last_handle = 0;
};

Graphs& graphs() {
  static auto& state = *new Graphs;
  return state;
}

Graph& graph_of(CUgraph handle) {
  require_context("a function of graphs");
  return *reinterpret_cast<Graph*>(handle);
}
CUgraph handle_of(Graph& graph) { return reinterpret_cast<CUgraph>(&graph); }
CUgraphNode last_of(Graph& graph) {
  return graph.nodes.empty() ? nullptr : reinterpret_cast<CUgraphNode>(&graph.nodes.back());
}

bool is_complete(const Graph& graph) {
  const auto has_node = [&](CUgraphConditionalHandle handle) {
    return std::ranges::count(graph.nodes, handle, &Node::condition) == 1;
  };
  const auto is_sound = [](const Node& node) {
    return !node.body ||
           (setting("refuses conditionals", 0) == 0 && !node.body->nodes.empty() && is_complete(*node.body));
  };
  return !graph.is_capturing && std::ranges::all_of(graph.handles, has_node) &&
         std::ranges::all_of(graph.nodes, is_sound);
}

// One launch of a graph. It can pause between the turns of a loop.
class Run {
 public:
  explicit Run(std::shared_ptr<Graph> graph) : graph_(std::move(graph)), places_{{graph_.get(), 0}} {}

  bool operator()(int64_t& turns) {
    active = this;
    while (!places_.empty() && turns > 0) {
      auto& [graph, next] = places_.back();
      if (next == graph->nodes.size()) {
        places_.pop_back();
        continue;
      }
      const Node& node = graph->nodes[next];
      const bool enters = node.body && take(node.condition);
      if (!enters || !node.repeats) ++next;
      if (node.work) node.work();
      if (enters) places_.emplace_back(node.body.get(), 0);
      if (enters && node.repeats) --turns;
    }
    active = nullptr;
    return places_.empty();
  }

  // Only a kernel of the graph that holds the node, or of the node's body, sets one here.
  void set(CUgraphConditionalHandle handle, unsigned value) {
    const auto owns = [&](const auto& place) { return std::ranges::count(place.first->handles, handle) > 0; };
    if (std::ranges::none_of(places_, owns)) violation("a kernel sets a condition that is not of its graph");
    conditions_[handle] = value != 0;
  }

  static inline Run* active = nullptr;

 private:
  // A condition with no default starts undefined, and one that a turn does not set again never ends its loop.
  bool take(CUgraphConditionalHandle handle) {
    const auto value = conditions_.extract(handle);
    if (!value && setting("runs kernels", 1) != 0)
      violation("a conditional node reads a condition that nothing has set");
    return value && value.mapped();
  }

  std::shared_ptr<Graph> graph_;
  std::vector<std::pair<const Graph*, size_t>> places_;
  std::map<CUgraphConditionalHandle, bool> conditions_;
};

CUresult begin_capture(CUstream handle, std::shared_ptr<Graph> graph, CUstreamCaptureMode mode) {
  Stream& stream = stream_of(handle);
  if (stream.device < 0) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (stream.capture || graph->is_capturing) return CUDA_ERROR_ILLEGAL_STATE;
  if (mode != CU_STREAM_CAPTURE_MODE_RELAXED) violation("the calls that the stricter modes forbid are not modelled");
  graph->is_capturing = true;
  stream.capture = std::move(graph);
  stream.frontier = nullptr;
  stream.is_invalidated = false;
  return CUDA_SUCCESS;
}

CUstreamCaptureStatus status_of(const Stream& stream) {
  if (!stream.capture) return CU_STREAM_CAPTURE_STATUS_NONE;
  return stream.is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

struct Executable {
  std::shared_ptr<Graph> graph;
};

}  // namespace

void add_captured_node(Stream& stream, Node node) {
  if (stream.frontier != last_of(*stream.capture)) violation("a captured node does not depend on the node before it");
  stream.capture->nodes.push_back(std::move(node));
  stream.frontier = last_of(*stream.capture);
}

void set_conditional(unsigned long long handle, unsigned int value) {
  if (Run::active == nullptr) violation("a kernel sets a condition outside a graph");
  Run::active->set(handle, value);
}

RANVIER_DRIVER_DOUBLE(cuStreamBeginCapture, 10010, CUstream stream, CUstreamCaptureMode mode) {
  return begin_capture(stream, std::make_shared<Graph>(), mode);
}

RANVIER_DRIVER_DOUBLE(cuStreamBeginCaptureToGraph, 12030, CUstream stream, CUgraph graph, const CUgraphNode* /*nodes*/,
                      const CUgraphEdgeData* /*edges*/, size_t count, CUstreamCaptureMode mode) {
  if (count != 0) return CUDA_ERROR_INVALID_VALUE;
  return begin_capture(stream, graph_of(graph).shared_from_this(), mode);
}

RANVIER_DRIVER_DOUBLE(cuStreamEndCapture, 10000, CUstream handle, CUgraph* made) {
  Stream& stream = stream_of(handle);
  *made = nullptr;
  if (!stream.capture) return CUDA_ERROR_ILLEGAL_STATE;
  const std::shared_ptr<Graph> graph = std::move(stream.capture);
  graph->is_capturing = false;
  if (stream.is_invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  *made = handle_of(*graph);
  if (!graph->is_body) {
    graphs().owned[*made] = graph;
    ++counter("live objects");
  }
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuStreamIsCapturing, 10000, CUstream stream, CUstreamCaptureStatus* status) {
  *status = status_of(stream_of(stream));
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuStreamGetCaptureInfo, 12030, CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                      CUgraph* graph, const CUgraphNode** nodes, const CUgraphEdgeData** edges, size_t* count) {
  static const CUgraphEdgeData kPlainEdge{};
  Stream& stream = stream_of(handle);
  *status = status_of(stream);
  if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return CUDA_SUCCESS;
  if (nodes && !edges) return CUDA_ERROR_LOSSY_QUERY;  // as after a library's kernel with a programmatic edge
  if (id) *id = reinterpret_cast<uintptr_t>(stream.capture.get());
  if (graph) *graph = handle_of(*stream.capture);
  if (nodes) *nodes = &stream.frontier;
  if (edges) *edges = &kPlainEdge;
  if (count) *count = stream.frontier ? 1 : 0;
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuStreamUpdateCaptureDependencies, 12030, CUstream handle, CUgraphNode* nodes,
                      const CUgraphEdgeData* /*edges*/, size_t count, unsigned flags) {
  Stream& stream = stream_of(handle);
  if (!stream.capture) return CUDA_ERROR_ILLEGAL_STATE;
  if (count != 1 || flags != CU_STREAM_SET_CAPTURE_DEPENDENCIES) return CUDA_ERROR_INVALID_VALUE;
  stream.frontier = nodes[0];
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuGraphConditionalHandleCreate, 12030, CUgraphConditionalHandle* handle, CUgraph graph,
                      CUcontext context, unsigned /*default_value*/, unsigned flags) {
  if (context == nullptr || flags != 0) return CUDA_ERROR_INVALID_VALUE;
  graph_of(graph).handles.push_back(*handle = ++graphs().last_handle);
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuGraphAddNode, 12030, CUgraphNode* made, CUgraph handle, const CUgraphNode* nodes,
                      const CUgraphEdgeData* /*edges*/, size_t count, CUgraphNodeParams* parameters) {
  Graph& graph = graph_of(handle);
  CUDA_CONDITIONAL_NODE_PARAMS& node = parameters->conditional;
  const auto* const rest = reinterpret_cast<const char*>(&node + 1);
  const auto is_zero = [](auto value) { return value == 0; };
  const bool is_clean = std::all_of(rest, reinterpret_cast<const char*>(parameters + 1), is_zero) &&
                        std::ranges::all_of(parameters->reserved0, is_zero);
  // One body is all that a driver before 12.8 takes.
  if (parameters->type != CU_GRAPH_NODE_TYPE_CONDITIONAL || !is_clean || node.size != 1 || node.ctx == nullptr ||
      std::ranges::count(graph.handles, node.handle) == 0 ||
      std::ranges::count(graph.nodes, node.handle, &Node::condition) > 0) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if ((count == 0 ? nullptr : nodes[0]) != last_of(graph))
    violation("a conditional node does not depend on the node before it");

  const auto body = std::make_shared<Graph>();
  body->is_body = true;
  body->self = handle_of(*body);
  graph.nodes.push_back({{}, body, node.handle, node.type == CU_GRAPH_COND_TYPE_WHILE});
  node.phGraph_out = &body->self;
  *made = last_of(graph);
  ++counter("conditional nodes");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuGraphInstantiateWithFlags, 11040, CUgraphExec* made, CUgraph handle, unsigned long long flags) {
  Graph& graph = graph_of(handle);
  if (flags != 0 || graph.is_body || !is_complete(graph)) return CUDA_ERROR_INVALID_VALUE;
  if (std::exchange(graph.is_instantiated, true) && !graph.handles.empty()) return CUDA_ERROR_NOT_SUPPORTED;
  *made = reinterpret_cast<CUgraphExec>(new Executable{graph.shared_from_this()});
  ++counter("instantiations");
  ++counter("live objects");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuGraphUpload, 11010, CUgraphExec /*executable*/, CUstream stream) {
  return stream_of(stream).capture ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuGraphLaunch, 10000, CUgraphExec executable, CUstream handle) {
  Stream& stream = stream_of(handle);
  if (stream.capture) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  stream.jobs.emplace_back(Run(reinterpret_cast<Executable*>(executable)->graph));
  ++counter("graph launches");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuGraphDestroy, 10000, CUgraph graph) {
  require_context("cuGraphDestroy");
  if (graphs().owned.erase(graph) == 0) violation("a graph is destroyed that the caller does not own");
  --counter("live objects");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuGraphExecDestroy, 10000, CUgraphExec executable) {
  require_context("cuGraphExecDestroy");
  delete reinterpret_cast<Executable*>(executable);
  --counter("live objects");
  return CUDA_SUCCESS;
}

}  // namespace ranvier::cuda_double
