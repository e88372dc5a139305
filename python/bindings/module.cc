// ranvier._core. Its stub, _core.pyi, gives the types.
#include "addresses.h"
#include "arrays.h"
#include "base/error.h"
#include "cli/cli.h"
#include "dlpack.h"
#include "engine/devices.h"
#include "engine/session.h"
#include "gil.h"
#include "operators.h"
#include "queries.h"
#include "ranvier/engine.h"
#include "tensorflow.h"
#include "tools.h"
#include "trtexec/trtexec.h"

namespace ranvier::python {
namespace {

using namespace nb::literals;
using detail::Core;
using detail::PortInfo;
using detail::Session;

unsigned long main_thread = 0;

// Lets Ctrl-C stop long work. Only the main thread handles signals, so no other waits for the GIL here.
void check_signals() {
  if (PyThread_get_thread_ident() != main_thread) return;
  const nb::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// Runs sessions of one engine on Python's objects.
class Runner {
 public:
  explicit Runner(const Core& core) {
    import_numpy();
    for (const PortInfo& port : core.signature().outputs()) output_names_.push_back(to_str(port.name));
  }

  nb::dict run(Session& session, nb::handle mapping, std::optional<void*> stream = {}) const {
    void* const order = session.queue() ? stream.value_or(session.queue()->own_stream()) : nullptr;
    const BorrowedInputs inputs(session.core().signature(), mapping, order);
    const std::span<const Value> outputs = without_gil([&] {
      return session.run(inputs.inputs(), {stream, inputs.any_on_gpu()});
    });
    nb::dict results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const nb::object on_gpu = inputs.any_on_gpu() ? to_device_array(session.results()[i].tensor()) : nb::object();
      results[output_names_[i]] = on_gpu.is_valid() ? on_gpu : to_python(outputs[i]);
    }
    return results;
  }

 private:
  std::vector<nb::object> output_names_;
};

class Context {
 public:
  Context(std::shared_ptr<const Core> core, Runner runner) : session_(std::move(core)), runner_(std::move(runner)) {}

  nb::dict run(nb::handle inputs, nb::handle timeout, nb::handle stream) {
    const detail::Occupation occupation(busy_);
    session_.set_timeout(to_seconds(timeout, "timeout"));
    return runner_.run(session_, inputs, to_stream(stream));
  }

  void synchronize() {
    const detail::Occupation occupation(busy_);
    without_gil([&] { session_.synchronize(); });
  }

  size_t prepare(nb::handle shapes, nb::handle strict) {
    const detail::Occupation occupation(busy_);
    const std::map<std::string, Ints> sizes = to_shapes(shapes);
    const bool is_strict = static_cast<bool>(nb::bool_(strict));
    return without_gil([&] { return session_.prepare(sizes, is_strict); });
  }

  void cancel() { session_.cancel(); }

  void set_profiling(bool on) {
    const detail::Occupation occupation(busy_);
    session_.set_profiling(on);
  }

  nb::list profile() {
    const detail::Occupation occupation(busy_);
    return profile_of(session_);
  }

 private:
  Session session_;
  Runner runner_;
  std::atomic<bool> busy_ = false;  // unlike the session's own flag, it is held until the outputs are copied
};

class Engine {
 public:
  explicit Engine(const std::shared_ptr<const Core>& core) : core_(core), pool_(core), runner_(*core) {}

  const Core& core() const { return *core_; }
  nb::list inputs() const { return to_ports(core_->signature().inputs()); }
  nb::list outputs() const { return to_ports(core_->signature().outputs()); }
  nb::dict run(nb::handle inputs) const { return runner_.run(*pool_.borrow(), inputs); }
  Context* context() const { return new Context(core_, runner_); }
  AddressContext* address_context() const { return new AddressContext(core_); }

  void save(nb::handle path) const {
    const std::filesystem::path file = to_path(path);
    without_gil([&] { core_->save(file); });
  }

  nb::bytes serialize() const {
    const std::vector<std::byte> file = without_gil([&] { return core_->serialize(); });
    return nb::bytes(file.data(), file.size());
  }

  // For pickle. The file holds the other options.
  nb::tuple reduce() const {
    const detail::Settings& settings = core_->settings();
    const auto or_none = [](const auto& value) { return value ? nb::cast(*value) : nb::none(); };
    nb::dict options;
    options["device"] = to_str(settings.device);
    options["threads"] = or_none(settings.threads);
    options["memory_limit"] = or_none(settings.memory_limit);
    return nb::make_tuple(nb::module_::import_("ranvier._build").attr("unpickle"),
                          nb::make_tuple(serialize(), options));
  }

 private:
  std::shared_ptr<const Core> core_;
  detail::SessionPool pool_;
  Runner runner_;
};

// `make` is given a path or bytes, whichever `source` is.
template <class Make>
Engine* make_engine(nb::handle source, detail::Settings settings, const Make& make) {
  settings.poll = check_signals;
  if (PyBytes_Check(source.ptr())) {
    const auto bytes = nb::borrow<nb::bytes>(source);
    const std::span contents(static_cast<const std::byte*>(bytes.data()), bytes.size());
    return new Engine(without_gil([&] { return make(contents, settings); }));
  }
  const std::filesystem::path path = to_path(source);
  return new Engine(without_gil([&] { return make(path, settings); }));
}

Engine* build_engine(nb::handle source, detail::Settings settings, nb::handle metadata) {
  for (const auto& [key, value] : to_dict(metadata, "metadata", "a dict of str")) {
    settings.metadata[to_text(key, "a key of metadata")] = to_text(value, "a value of metadata");
  }
  if (nb::isinstance<Model>(source)) {
    settings.poll = check_signals;
    const Model& model = nb::cast<const Model&>(source);
    return new Engine(without_gil([&] { return Core::build(model.model, settings); }));
  }
  return make_engine(source, settings, [](const auto& from, const auto& how) { return Core::build(from, how); });
}

Engine* load_engine(nb::handle source, const detail::Settings& settings) {
  return make_engine(source, settings, [](const auto& from, const auto& how) { return Core::load(from, how); });
}

nb::list gpus() {
  nb::list names;
  for (const std::string& name : without_gil(detail::usable_gpus)) names.append(to_str(name));
  return names;
}

template <int (*Main)(const std::vector<std::string>&)>
int run_command(const nb::list& arguments) {
  std::vector<std::string> words;
  for (const nb::handle argument : arguments) words.emplace_back(nb::cast<nb::bytes>(argument).c_str());
  return without_gil([&] { return Main(words); });
}

void raise_error(const std::exception_ptr& thrown, void* error_type) {
  std::string message;
  try {
    std::rethrow_exception(thrown);
  } catch (const std::bad_alloc&) {
    message = "out of memory";
  } catch (const std::exception& error) {
    message = error.what();
  }
  const nb::object text = own(PyUnicode_DecodeUTF8(message.data(), message.size(), "backslashreplace"));
  PyErr_SetObject(static_cast<PyObject*>(error_type), text.ptr());
}

void define(nb::module_& module) {
  // A daemon thread may still hold an engine at exit.
  nb::set_leak_warnings(false);
  main_thread = nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));

  const nb::handle error =
      own(PyErr_NewExceptionWithDoc("ranvier.Error", "The base of all that Ranvier raises.", nullptr, nullptr))
          .release();
  nb::register_exception_translator(raise_error, error.ptr());
  module.attr("Error") = error;
  module.attr("__version__") = to_str(version());

  nb::class_<Context>(module, "Context", nb::is_final(), nb::is_weak_referenceable(),
                      "One caller's buffers. It serves one thread at a time; only `cancel` is for any thread.")
      .def("run", &Context::run, "inputs"_a.none(), nb::kw_only(), "timeout"_a = nb::none(), "stream"_a = nb::none(),
           nb::sig("def run(self, inputs: Mapping[str, Any], *, timeout: float | None = None, "
                   "stream: object = None) -> dict[str, Any]"),
           "As `Engine.run`, but fail after `timeout` seconds. On a GPU, work in the order of `stream`.")
      .def("synchronize", &Context::synchronize, "Wait for the runs on streams, and raise if one has failed.")
      .def("prepare", &Context::prepare, "shapes"_a.none(), nb::kw_only(), "strict"_a = false,
           nb::sig("def prepare(self, shapes: Mapping[str, Sequence[int]], *, strict: bool = False) -> int"),
           "Compile and allocate for these shapes now, and give the bytes that the context then holds.")
      .def("cancel", &Context::cancel, "Make the run in progress fail, if there is one.")
      .def("set_profiling", &Context::set_profiling, "on"_a, "Time each step of later runs, which slows them.")
      .def("profile", &Context::profile, "Give the steps that have been timed, with their totals.")
      .attr("__module__") = "ranvier";

  nb::class_<Engine>(module, "Engine", nb::is_final(), nb::is_weak_referenceable(),
                     "A compiled model, made by `build` or `load`. Any number of threads may share it.")
      .def_prop_ro("inputs", &Engine::inputs, "Inputs that have a default are not listed, but may be fed.")
      .def_prop_ro("outputs", &Engine::outputs)
      .def_prop_ro("metadata", [](const Engine& engine) { return metadata_of(engine.core()); })
      .def_prop_ro("shapes", [](const Engine& engine) { return shapes_of(engine.core()); })
      .def_prop_ro("steps", [](const Engine& engine) { return steps_of(engine.core()); })
      .def(
          "output_shapes",
          [](const Engine& engine, nb::handle shapes, nb::handle values) {
            return output_shapes_of(engine.core(), shapes, values);
          },
          "shapes"_a.none(), nb::kw_only(), "values"_a = nb::none(), "Give the shapes of the outputs, without a run.")
      .def("serialize", &Engine::serialize, "Give the bytes that `save` would write.")
      .def("__reduce__", &Engine::reduce)
      .def("run", &Engine::run, "inputs"_a.none(),
           nb::sig("def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]"),
           "Give the outputs by name, in the model's order.")
      .def("context", &Engine::context, "Make a context, for timeouts, cancelling, and preparing ahead.")
      .def("save", &Engine::save, "path"_a.none(), nb::sig("def save(self, path: str | os.PathLike[str]) -> None"),
           "Write a file that `load` reads, and that needs no other.")
      .attr("__module__") = "ranvier";

  const auto any = nb::arg().none();
  nb::class_<detail::Settings>(module, "Settings", nb::is_final())
      .def(
          "__init__",
          [](detail::Settings* self, nb::handle device, nb::handle threads, nb::handle precision, nb::handle shapes,
             nb::handle limit) { new (self) detail::Settings(to_settings(device, threads, precision, shapes, limit)); },
          any, any, any, any, any);
  for (const nb::handle folder : nb::module_::import_("sys").attr("path")) {
    if (PyUnicode_Check(folder.ptr()) && nb::len(folder) > 0) detail::add_package_folder(to_text(folder, "sys.path"));
  }
  define_device_array(module);
  module.def("gpus", gpus, nb::sig("def gpus() -> list[str]"),
             "Give the name of each GPU, or none where CUDA cannot be used.");
  define_model(module);
  define_operators(module);
  lend_tensorflow_to_the_command();
  define_address_context(module);
  module.def("address_context", &Engine::address_context);
  define_tools(module, check_signals);
  module.def("build", build_engine);
  module.def("load", load_engine);
  module.def("main", run_command<cli::main>);
  module.def("trtexec", run_command<trtexec::main>);
}

}  // namespace
}  // namespace ranvier::python

NB_MODULE(_core, module) { ranvier::python::define(module); }
