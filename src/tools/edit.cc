#include "tools/edit.h"

#include <algorithm>
#include <charconv>

#include "tools/model/rewriter.h"

namespace ranvier::tools {
namespace {

// A node, the graph that it is in, and the nodes around that graph, the outermost first.
struct Place {
  Graph* graph = nullptr;
  Node* node = nullptr;
  std::vector<Node*> holders;
};

void find_places(Graph& graph, const std::function<bool(const Node&)>& test, std::vector<Node*>& holders,
                 std::vector<Place>& found) {
  for (Node& node : graph.nodes) {
    if (test(node)) found.push_back({&graph, &node, holders});
    holders.push_back(&node);
    for (const Attribute& each : node.attributes) {
      if (each.graph) find_places(*each.graph, test, holders, found);
    }
    holders.pop_back();
  }
}

Node cast_node(const std::string& from, const std::string& to, DType dtype) {
  return make_node("Cast", {from}, to, {integer_attribute("to", static_cast<int64_t>(dtype))});
}

class Editor {
 public:
  explicit Editor(Document& document) : document_(document), graph_(document.graph()) {}

  void bypass(const std::string& name) {
    const Facts facts(document_);
    std::vector<Place> found = places([&](const Node& node) { return node.name == name; });
    if (found.empty()) found = makers(name);
    if (found.empty()) fail("there is no node '{}', and none makes a tensor of that name", name);
    if (found.size() > 1)
      fail("{} nodes are called '{}'; name a tensor that the one to bypass makes", found.size(), name);
    Node& node = *found[0].node;
    const auto data = std::ranges::find_if(node.inputs, [&](const std::string& each) {
      return !each.empty() && !(facts.value(each) && facts.value(each)->is_constant);
    });
    const std::string source = data == node.inputs.end() ? input(node, 0) : *data;
    if (source.empty() || node.outputs.empty())
      fail("node '{}' ({}) has no input to take its place", node.name, node.op_type);
    const std::string output = std::ranges::count(node.outputs, name) > 0 ? name : node.outputs[0];
    node.outputs = {output};
    become(node, "Identity", {source});
    if (find_port(found[0].graph->outputs, output) == nullptr) {
      std::erase_if(found[0].graph->nodes, [&](const Node& each) { return each.outputs == Names{output}; });
      for_each_mention(graph_, [&](std::string& each) { each = each == output ? source : each; });
    }
    document_.declared_shapes_are_stale = true;
  }

  void cut(const Edits& edits) {
    const Facts facts(document_);
    if (!edits.outputs.empty()) {
      const std::vector<Port> old = std::exchange(graph_.outputs, {});
      for (const std::string& name : edits.outputs) add_output(name, facts, find_port(old, name));
    }
    for (const std::string& name : edits.add_outputs) add_output(name, facts, nullptr);
    drop_outputs(graph_, edits.drop_outputs);
    for (const std::string& name : edits.inputs) add_input(name, facts, edits);
  }

  // Inputs that a cut leaves unread go too.
  void drop_unread_inputs(const Names& kept) {
    remove_dead_nodes(graph_);
    std::unordered_set<std::string> read(kept.begin(), kept.end());
    for (const Node& node : graph_.nodes) for_each_use(node, [&](const std::string& name) { read.insert(name); });
    std::erase_if(graph_.inputs,
                  [&](const Port& port) { return !read.contains(port.name) && !find_port(graph_.outputs, port.name); });
  }

  void set_dimension(const std::string& name, const Port::Axis& value) {
    bool is_found = false;
    for (Port& port : graph_.inputs) {
      if (!port.shape) continue;
      for (Port::Axis& axis : *port.shape) {
        if (axis.size || axis.name != name) continue;
        axis = value;
        is_found = true;
      }
    }
    if (!is_found) fail("no input has a dimension called '{}'", name);
    document_.declared_shapes_are_stale = true;
  }

  // An exporter that saw a batch of 1 wrote that 1 into each Reshape. Each that is mended shows the next.
  void free_reshapes(int64_t old_size, const std::string& input_name, std::vector<Remark>& notes) {
    for (bool changed = true; changed;) {
      const Facts facts(document_);
      const ir::Value* freed = facts.tensor(input_name);
      const Rewriter::Rule rule = [&](Rewriter& r, Node& node) {
        const ir::Value* x = is(node, "Reshape") ? facts.tensor(input(node, 0)) : nullptr;
        const std::optional<Tensor> shape =
            x && x->rank() > 0 ? facts.contents(facts.tensor(input(node, 1))) : std::nullopt;
        if (!shape || shape->count() == 0 || shape->dtype != DType::Int64 ||
            !depends_on(product(x->shape()), freed->dim(0)))
          return false;
        Ints sizes(shape->as<int64_t>(), shape->as<int64_t>() + shape->count());
        const bool is_batch_first = x->dim(0) == freed->dim(0) && sizes[0] == old_size;
        if (!is_batch_first && std::ranges::min(sizes) <= 0) return false;
        sizes[0] = is_batch_first ? 0 : -1;
        r.report(fmt::format("its shape fixed the size of '{}', and now starts with {}", input_name, sizes[0]));
        become(node, "Reshape", {node.inputs[0], r.indices(sizes)});
        return true;
      };
      changed = freed != nullptr && Rewriter(document_, facts, &notes).run({&rule, 1});
    }
  }

  void retype(const std::string& name, DType dtype) {
    const auto in = std::ranges::find(graph_.inputs, name, &Port::name);
    const auto out = std::ranges::find(graph_.outputs, name, &Port::name);
    const bool is_input = in != graph_.inputs.end();
    if (!is_input && out == graph_.outputs.end()) {
      fail("'{}' cannot be retyped: the inputs are {}, and the outputs {}", name, list_names(graph_.inputs),
           list_names(graph_.outputs));
    }
    const Port port = is_input ? *in : *out;
    if (port.is_sequence || port.is_optional || port.has_default || port.key_dtype != DType::Undefined) {
      fail("'{}' cannot be retyped: only a plain tensor without a default can", name);
    }
    if (port.dtype == dtype) return;
    const std::string inner = document_.fresh(fmt::format("{}_{}", name, name_of(port.dtype)));
    for_each_mention(graph_, [&](std::string& each) { each = each == name ? inner : each; });
    for (std::vector<Port>* ports : {&graph_.inputs, &graph_.outputs}) {
      for (Port& each : *ports) {
        if (each.name == inner) std::tie(each.name, each.dtype) = std::pair(name, dtype);
      }
    }
    graph_.nodes.push_back(is_input ? cast_node(name, inner, port.dtype) : cast_node(inner, name, dtype));
    if (is_input) skip_casts(name, inner, dtype);
  }

  void rename(const std::map<std::string, std::string>& names) {
    std::unordered_set<std::string> present;
    for_each_mention(graph_, [&](const std::string& name) { present.insert(name); });
    std::map<std::string, std::string> parked;
    // By way of other names, so that two can be swapped.
    for (const auto& [from, to] : names) {
      if (from.empty() || present.erase(from) == 0) fail("there is no tensor '{}' to rename", from);
      document_.rename(from, parked[from] = document_.fresh(from));
    }
    for (const auto& [from, to] : names) {
      if (to.empty() || !present.insert(to).second)
        fail("'{}' cannot be called '{}': that name is empty or taken", from, to);
      document_.rename(parked[from], to);
    }
  }

 private:
  std::vector<Place> places(const std::function<bool(const Node&)>& test) const {
    std::vector<Node*> holders;
    std::vector<Place> found;
    find_places(graph_, test, holders, found);
    return found;
  }

  std::vector<Place> makers(const std::string& name) const {
    return places([&](const Node& node) { return !name.empty() && std::ranges::count(node.outputs, name) > 0; });
  }

  bool defines(const std::string& name) const {
    bool found = false;
    for_each_definition(graph_, [&](const std::string& each) { found = found || each == name; });
    return found;
  }

  Port port_of(const std::string& name, const Facts& facts) const {
    std::optional<Port> port = facts.port(name);
    if (!port || (!port->shape && !port->is_sequence)) port = document_.declared_port(name);
    return port.value_or(facts.port(name).value_or(Port{name}));
  }

  // Casting to the old type and back would lose what a float holds beyond an integer.
  void skip_casts(const std::string& name, const std::string& inner, DType dtype) {
    for (const Place& place : places([&](const Node& node) { return is(node, "Cast") && input(node, 0) == inner; })) {
      if (integer(*place.node, "to", 0) == static_cast<int64_t>(dtype)) become(*place.node, "Identity", {name});
    }
  }

  // A tensor of a loop's body comes out stacked, with a row for each turn.
  void add_output(const std::string& name, const Facts& facts, const Port* declared) {
    if (find_port(graph_.outputs, name) != nullptr) return;
    Port port = declared ? *declared : port_of(name, facts);
    if (defines(name)) return graph_.outputs.push_back(port);
    const std::vector<Place> found = makers(name);
    if (found.empty()) fail("there is no tensor '{}' to make an output of", name);
    const std::vector<Node*>& holders = found[0].holders;
    for (const Node* holder : holders) {
      if (is(*holder, "Loop")) continue;
      fail("'{}' cannot be an output: it lies in node '{}' ({}), and only a Loop can give out its tensors", name,
           holder->name, holder->op_type);
    }
    document_.rename(name, port.name = document_.fresh(name));
    for (auto loop = holders.rbegin(); loop != holders.rend(); ++loop) {
      Graph& body = *subgraph(**loop, "body");
      body.nodes.push_back(make_node("Identity", {port.name}, document_.fresh(name)));
      port.name = body.nodes.back().outputs[0];
      (*loop)->outputs.resize(body.outputs.size() - 1);
      body.outputs.push_back(port);
      port.name = *loop == holders[0] ? name : document_.fresh(name);
      (*loop)->outputs.push_back(port.name);
      if (port.shape) port.shape->emplace(port.shape->begin());
    }
    graph_.outputs.push_back(port);
  }

  void add_input(const std::string& name, const Facts& facts, const Edits& edits) {
    if (find_port(graph_.inputs, name) != nullptr) return;
    if (!defines(name)) fail("the main graph has no tensor '{}' to make an input of", name);
    Port port = port_of(name, facts);
    if (port.dtype == DType::Undefined && edits.retype.contains(name)) port.dtype = edits.retype.at(name);
    if (port.dtype == DType::Undefined) fail("the type of '{}' is not known; retype it to say what it is", name);
    std::erase_if(graph_.initializers, [&](const auto& initializer) { return initializer.name == name; });
    for (const Place& place : makers(name)) std::ranges::replace(place.node->outputs, name, document_.fresh(name));
    graph_.inputs.push_back(port);
  }

  Document& document_;
  Graph& graph_;
};

}  // namespace

Port::Axis parse_axis(const std::string& text) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (text == "?" || text == "-1") return {};
  if (end != text.data() + text.size()) return {.name = text};
  if (error != std::errc() || size < 0) fail("'{}' is not a size, a name or '?'", text);
  return {size};
}

DType parse_dtype(const std::string& name) {
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype || dtype == DType::Undefined) fail("'{}' is not an element type, such as float32, int32 or uint8", name);
  return *dtype;
}

void set_input_shape(Document& document, const std::string& name, const std::vector<Port::Axis>& axes) {
  std::vector<Port>& inputs = document.graph().inputs;
  const auto port = std::ranges::find(inputs, name, &Port::name);
  if (port == inputs.end()) fail("the model has no input '{}'; its inputs are {}", name, list_names(inputs));
  if (port->shape && port->shape->size() != axes.size()) {
    fail("input '{}' has {} axes, but its new shape has {}", name, port->shape->size(), axes.size());
  }
  const std::vector<Port::Axis> old = port->shape.value_or(axes);
  port->shape = axes;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!axes[i].size && axes[i].name.empty()) (*port->shape)[i].name = old[i].name;
  }
  document.declared_shapes_are_stale = true;
}

void drop_outputs(Graph& graph, const Names& names) {
  for (const std::string& name : names) {
    if (!find_port(graph.outputs, name))
      fail("the model has no output '{}'; its outputs are {}", name, list_names(graph.outputs));
  }
  std::erase_if(graph.outputs, [&](const Port& port) { return std::ranges::count(names, port.name) > 0; });
  if (graph.outputs.empty()) fail("the model would have no output left");
}

std::vector<Remark> edit(Document& document, const Edits& edits) {
  Graph& graph = document.graph();
  Editor editor(document);
  std::vector<Remark> notes;
  for (const std::string& name : edits.bypass) editor.bypass(name);
  editor.cut(edits);
  if (!edits.inputs.empty() || !edits.outputs.empty()) editor.drop_unread_inputs(edits.inputs);
  for (const auto& [name, axis] : edits.dimensions) editor.set_dimension(name, axis);
  const std::vector<Port> before = graph.inputs;
  for (const auto& [name, axes] : edits.shapes) set_input_shape(document, name, axes);
  for (const auto& [name, axes] : edits.shapes) {
    const auto& old = find_port(before, name)->shape;
    if (!old || axes.empty() || axes[0].size) continue;
    if (const std::optional<int64_t> size = (*old)[0].size) editor.free_reshapes(*size, name, notes);
  }
  for (const auto& [name, dtype] : edits.retype) editor.retype(name, dtype);
  editor.rename(edits.rename);
  try {
    document.model();
    remove_dead_nodes(graph);
    restate_types(document, Facts(document).of_valid_model());
  } catch (const Error& error) {
    fail("the edited model would not be valid: {}", error.what());
  }
  return notes;
}

}  // namespace ranvier::tools
