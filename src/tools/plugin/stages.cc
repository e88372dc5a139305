#include "tools/plugin/stages.h"

#include "base/error.h"

namespace ranvier::tools::plugin {
namespace {

using ir::Reduction;
using Body = std::function<void(Writer&, const Index&)>;

Stage make_stage(std::string name, const Shape& extent, const Buffers& buffers, const Body& body) {
  Index index;
  for (size_t axis = 0; axis < extent.size(); ++axis)
    index.push_back(extent[axis] == 1 ? "0" : fmt::format("i{}", axis));
  Writer writer(buffers);
  body(writer, index);
  return {std::move(name), extent, writer.text()};
}

void assign(Writer& w, const std::string& target, const std::string& value) { w.line(target + " = " + value + ";"); }

// A running reduction, in a variable.
class Total {
 public:
  Total(Writer& writer, Reduction reduction, DType dtype) : writer_(writer), reduction_(reduction) {
    const bool is_extreme = reduction == Reduction::Min || reduction == Reduction::Max;
    const std::string type = is_extreme ? computed_type(dtype) : is_float(dtype) ? "double" : "int64_t";
    name = writer.variable(type, "total", is_extreme ? limit(dtype) : reduction == Reduction::Product ? "1" : "0");
  }

  void add(const std::string& x) const {
    if (reduction_ == Reduction::Min || reduction_ == Reduction::Max) {
      return assign(writer_, name,
                    fmt::format("{}({}, {})", reduction_ == Reduction::Min ? "smaller" : "larger", name, x));
    }
    writer_.line(fmt::format("{} {}= {};", name, reduction_ == Reduction::Product ? '*' : '+', x));
  }

  std::string name;

 private:
  std::string limit(DType dtype) const {
    const bool highest = reduction_ == Reduction::Min;
    if (is_float(dtype)) return highest ? "INFINITY" : "-INFINITY";
    if (!is_signed_integer(dtype)) return highest ? stored_type(dtype) + "(-1)" : "0";
    return fmt::format("INT{}_{}", bits_of(dtype), highest ? "MAX" : "MIN");
  }

  Writer& writer_;
  Reduction reduction_;
};

// One node's stages. Most run once for each element of its output; the others, once for each line along an axis.
class Stager {
 public:
  Stager(const ir::Node& node, const Buffers& buffers)
      : node_(node), buffers_(buffers), x_(node.inputs[0]), y_(node.output()) {}

  std::vector<Stage> operator()(const ir::Reduce& op) const {
    Shape sizes;
    for (const int64_t axis : op.axes) sizes.push_back(x_->dim(axis));
    return each_element([&](Writer& w, Index index) {
      const Total total(w, op.reduction, x_->dtype());
      w.loops(sizes, [&](const Index& inner) {
        for (size_t i = 0; i < inner.size(); ++i) index[op.axes[i]] = inner[i];
        total.add(w.at(x_, index));
      });
      if (op.reduction != Reduction::Mean) return total.name;
      return fmt::format(fmt::runtime(is_float(x_->dtype()) ? "{} / {}" : "quotient<int64_t>({}, {})"), total.name,
                         factor(product(sizes)));
    });
  }

  std::vector<Stage> operator()(const ir::ArgReduce& op) const {
    return each_element([&](Writer& w, const Index& index) {
      std::string place = w.variable("int64_t", "place", "0");
      const std::string best = w.variable(computed_type(x_->dtype()), "best", "0");
      along(w, index, op.axis, [&](const Index& at) {
        const std::string x = w.at(x_, at);
        const auto beats = [&](const std::string& a, const std::string& b) {
          return fmt::format("({0} != {0} ? {1} == {1} : {0} {2} {1})", a, b, op.largest ? '>' : '<');
        };
        w.block(fmt::format("if ({} == 0 || {})", at[op.axis], op.last ? "!" + beats(best, x) : beats(x, best)), [&] {
          assign(w, best, x);
          assign(w, place, at[op.axis]);
        });
      });
      return place;
    });
  }

  std::vector<Stage> operator()(const ir::Cumulate& op) const {
    return each_line(op.axis, [&](Writer& w, const Index& index) {
      const Total total(w, op.reduction, x_->dtype());
      along(w, index, op.axis, [&](Index at) {
        if (op.reverse) at[op.axis] = w.let_index(to_string(x_->dim(op.axis) - 1) + " - " + at[op.axis]);
        if (!op.exclusive) total.add(w.at(x_, at));
        assign(w, w.place(y_, at), total.name);
        if (op.exclusive) total.add(w.at(x_, at));
      });
    });
  }

  std::vector<Stage> operator()(const ir::Softmax& op) const {
    return each_line(op.axis, [&](Writer& w, const Index& index) {
      const Total peak(w, Reduction::Max, x_->dtype());
      along(w, index, op.axis, [&](const Index& at) { peak.add(w.at(x_, at)); });
      const auto shifted = [&](const Index& at) { return w.at(x_, at) + " - " + peak.name; };
      const Total sum(w, Reduction::Sum, x_->dtype());
      along(w, index, op.axis, [&](const Index& at) { sum.add("exp(" + shifted(at) + ")"); });
      along(w, index, op.axis, [&](const Index& at) {
        assign(w, w.place(y_, at),
               fmt::format(fmt::runtime(op.log ? "{} - log({})" : "exp({}) / {}"), shifted(at), sum.name));
      });
    });
  }

  std::vector<Stage> operator()(const ir::Normalize& op) const {
    const int axis = x_->rank() - 1;
    const std::string width = factor(x_->dim(axis));
    return each_line(axis, [&](Writer& w, const Index& index) {
      std::string mean;
      if (op.center) {
        const Total sum(w, Reduction::Sum, x_->dtype());
        along(w, index, axis, [&](const Index& at) { sum.add(w.at(x_, at)); });
        mean = " - " + w.let("double", "mean", sum.name + " / " + width);
      }
      const auto deviation = [&](const Index& at) { return w.let("double", "deviation", w.at(x_, at) + mean); };
      const Total squares(w, Reduction::Sum, x_->dtype());
      along(w, index, axis, [&](const Index& at) { squares.add(fmt::format("{0} * {0}", deviation(at))); });
      const std::string scale =
          w.let("double", "scale", fmt::format("1 / sqrt({} / {} + {})", squares.name, width, op.epsilon));
      along(w, index, axis, [&](const Index& at) {
        std::string result = deviation(at) + " * " + scale;
        for (size_t i = 1; i < node_.inputs.size(); ++i)
          result += (i == 1 ? " * " : " + ") + w.at(node_.inputs[i], {at[axis]});
        assign(w, w.place(y_, at), result);
      });
    });
  }

  // Each element finds its own place, by counting those before it.
  std::vector<Stage> operator()(const ir::TopK& op) const {
    return {make_stage("top_k", x_->shape(), buffers_, [&](Writer& w, const Index& index) {
      const std::string own = w.at(x_, index);
      const std::string place = w.variable("int64_t", "place", "0");
      along(w, index, op.axis, [&](const Index& at) {
        const std::string other = w.at(x_, at);
        w.line(fmt::format("{0} += {1} < {2} ? !outranks({3}, {4}) : outranks({4}, {3});", place, at[op.axis],
                           index[op.axis], op.largest ? own : other, op.largest ? other : own));
      });
      w.block(fmt::format("if ({} < {})", place, to_string(op.k)), [&] {
        assign(w, w.place(y_, replaced(index, op.axis, place)), own);
        assign(w, w.place(node_.output(1), replaced(index, op.axis, place)), index[op.axis]);
      });
    })};
  }

  std::vector<Stage> operator()(const ir::MatMul& /*op*/) const {
    return each_element([&](Writer& w, const Index& index) {
      const int last = y_->rank() - 1;
      const Total total(w, Reduction::Sum, y_->dtype());
      w.loops({x_->dim(-1)}, [&](const Index& k) {
        const auto operand = [&](const ir::Value* value, int summed) {
          Shape shape = y_->shape();
          shape[summed] = value->dim(summed - last - 1);
          return w.at(value, replaced(index, summed, k[0]), shape);
        };
        const std::string a = operand(x_, last);
        total.add(a + " * " + operand(node_.inputs[1], last - 1));
      });
      return total.name;
    });
  }

  std::vector<Stage> operator()(const ir::Conv& op) const {
    const ir::Value* weights = node_.inputs[1];
    return each_element([&](Writer& w, const Index& index) {
      const Total total(w, Reduction::Sum, y_->dtype());
      const std::string first = op.groups == 1
                                    ? ""
                                    : fmt::format("{} / {} * {} + ", index.back(),
                                                  factor(floor_div(y_->dim(-1), op.groups)), factor(weights->dim(1)));
      slide(w, index, op.window, {weights->shape().begin() + 2, weights->shape().end()}, [&](Index pixel, Index tap) {
        w.loops({weights->dim(1)}, [&](const Index& channel) {
          pixel.back() = w.let_index(first + channel[0]);
          tap.insert(tap.begin(), {index.back(), channel[0]});
          const std::string x = w.at(x_, pixel);
          total.add(x + " * " + w.at(weights, tap));
        });
      });
      return total.name;
    });
  }

  std::vector<Stage> operator()(const ir::Pool& op) const {
    if (op.pooling == ir::Pooling::ArgMax) fail("it gives the positions of its maxima");
    return each_element([&](Writer& w, const Index& index) {
      const Total total(w, op.pooling == ir::Pooling::Max ? Reduction::Max : Reduction::Sum, x_->dtype());
      slide(w, index, op.window, to_dims(op.kernel),
            [&](const Index& pixel, const Index&) { total.add(w.at(x_, pixel)); });
      if (op.pooling == ir::Pooling::Max || op.pooling == ir::Pooling::Sum) return total.name;
      const std::string count = w.variable("int64_t", "count", "0");
      slide(
          w, index, op.window, to_dims(op.kernel), [&](const Index&, const Index&) { w.line("++" + count + ";"); },
          op.pooling == ir::Pooling::MeanPadded);
      return total.name + " / " + count;
    });
  }

  // Updates that may meet in one element are made by one thread, in order.
  std::vector<Stage> operator()(const ir::ScatterElements& op) const {
    const ir::Value* indices = node_.inputs[1];
    Shape lines = indices->shape();
    lines[op.axis] = 1;
    return scatter(lines, [&](Writer& w, const Index& index) {
      w.loops({indices->dim(op.axis)}, [&](const Index& k) {
        const Index at = replaced(index, op.axis, k[0]);
        const std::string position = w.position(indices, at, x_->dim(op.axis));
        update(w, op.combine, {position}, replaced(at, op.axis, position), at);
      });
    });
  }

  std::vector<Stage> operator()(const ir::ScatterNd& op) const {
    const ir::Value* indices = node_.inputs[1];
    const int64_t depth = indices->dim(-1).constant();
    return scatter({x_->shape().begin() + depth, x_->shape().end()}, [&](Writer& w, const Index& within) {
      w.loops({indices->shape().begin(), indices->shape().end() - 1}, [&](Index entry) {
        Index positions;
        entry.emplace_back();
        for (int64_t k = 0; k < depth; ++k) {
          positions.push_back(w.position(indices, replaced(entry, indices->rank() - 1, std::to_string(k)), x_->dim(k)));
        }
        entry.pop_back();
        Index target = positions;
        for (Index* index : {&target, &entry}) index->insert(index->end(), within.begin(), within.end());
        update(w, op.combine, positions, target, entry);
      });
    });
  }

 private:
  std::string name() const { return std::string(name_of(node_.op.kind())); }

  std::vector<Stage> each_element(const std::function<std::string(Writer&, const Index&)>& compute) const {
    return {make_stage(name(), y_->shape(), buffers_,
                       [&](Writer& w, const Index& index) { assign(w, w.place(y_, index), compute(w, index)); })};
  }

  std::vector<Stage> each_line(int64_t axis, const Body& body) const {
    Shape lines = y_->shape();
    lines[axis] = 1;
    return {make_stage(name(), lines, buffers_, body)};
  }

  void along(Writer& w, const Index& index, int64_t axis, const std::function<void(const Index&)>& visit) const {
    w.loops({x_->dim(axis)}, [&](const Index& k) { visit(replaced(index, axis, k[0])); });
  }

  // Visits each pixel of the image under the window at `index`, or of its padding too, with its place in the kernel.
  void slide(Writer& w, const Index& index, const ir::Window& window, const Shape& kernel,
             const std::function<void(const Index&, const Index&)>& visit, bool with_padding = false) const {
    w.loops(kernel, [&](const Index& tap) {
      Index pixel = index;
      std::vector<std::string> conditions;
      for (size_t i = 0; i < kernel.size(); ++i) {
        pixel[i + 1] = w.let_index(fmt::format("{} * {} + {} * {} - {}", index[i + 1], window.strides[i], tap[i],
                                               window.dilations[i], factor(window.before[i])));
        const std::string end = to_string(x_->shape()[i + 1] + (with_padding ? window.after[i] : 0));
        conditions.push_back(
            fmt::format(fmt::runtime(with_padding ? "{0} < {1}" : "0 <= {0} && {0} < {1}"), pixel[i + 1], end));
      }
      w.block("if (" + joined(conditions, " && ") + ")", [&] { visit(pixel, tap); });
    });
  }

  std::vector<Stage> scatter(const Shape& extent, const Body& body) const {
    return {stage_storing(x_, buffers_.at(y_), buffers_), make_stage(name(), extent, buffers_, body)};
  }

  void update(Writer& w, ir::Combine combine, const Index& positions, const Index& target, const Index& source) const {
    constexpr std::string_view kPatterns[] = {"{1}", "{0} + {1}", "{0} * {1}", "smaller<{2}>({0}, {1})",
                                              "larger<{2}>({0}, {1})"};
    w.block(positions.empty() ? "" : "if (" + joined(positions, " >= 0 && ") + " >= 0)", [&] {
      const std::string place = w.place(y_, target);
      assign(w, place,
             fmt::format(fmt::runtime(kPatterns[static_cast<size_t>(combine)]), place, w.at(node_.inputs[2], source),
                         computed_type(y_->dtype())));
    });
  }

  const ir::Node& node_;
  const Buffers& buffers_;
  const ir::Value* x_;
  const ir::Value* y_;
};

template <class... Ops>
struct StoredOps {
  static bool include(const ir::Node& node) { return (node.op.is<Ops>() || ...); }
  static std::vector<Stage> stage(const ir::Node& node, const Buffers& buffers) {
    std::vector<Stage> stages;
    ((node.op.is<Ops>() ? void(stages = Stager(node, buffers)(node.op.as<Ops>())) : void()), ...);
    return stages;
  }
};

using Stored = StoredOps<ir::Reduce, ir::ArgReduce, ir::Cumulate, ir::Softmax, ir::Normalize, ir::TopK, ir::MatMul,
                         ir::Conv, ir::Pool, ir::ScatterElements, ir::ScatterNd>;

}  // namespace

bool is_stored(const ir::Node& node) { return Stored::include(node); }

std::vector<Stage> stages_of(const ir::Node& node, const Buffers& buffers) { return Stored::stage(node, buffers); }

Stage stage_storing(const ir::Value* value, const std::string& buffer, const Buffers& buffers) {
  const Buffers target{{value, buffer}};
  return make_stage("fill", value->shape(), buffers, [&](Writer& w, const Index& index) {
    assign(w, Writer(target).place(value, index), w.at(value, index));
  });
}

}  // namespace ranvier::tools::plugin
