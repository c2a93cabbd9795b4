// Runtimes, their devices, and profiles.
#include <tenon/ops/random.hpp>
#include <tenon/profile.hpp>
#include <tenon/stream.hpp>

#include "module.hpp"

namespace tenon::python {
namespace {

nb::object parsed(const std::string& json) {
  return call_python(nb::module_::import_("json").attr("loads"), decoded(json));
}

nb::handle registry() {
  static constinit PyObject* module = nullptr;
  return import_once(module, "tenon._runtimes");
}

void log_warning(const char* message) {
  const GilAcquire gil;
  if (!gil) return;
  try {
    call_python(registry().attr("log").attr("warning"), "%s", decoded(message));
  } catch (nb::python_error& error) {
    error.discard_as_unraisable("Tenon's log");
  }
}

Runtime start(nb::handle config, const std::vector<Path>& plugins) {
  const RuntimeOptions options{.plugins = {plugins.begin(), plugins.end()}, .log = log_warning};
  if (config.is_none()) return without_gil([&] { return Runtime(options); });
  const nb::object text = call_python(registry().attr("config_text"), config);
  if (text.is_none()) {
    const auto path = nb::cast<Path>(config);
    return without_gil([&] { return Runtime::from_file(path, options); });
  }
  const auto json = nb::cast<std::string>(text);
  return without_gil([&] { return Runtime::from_json(json, options); });
}

void bind_runtime(nb::module_& module) {
  using Self = nb::pointer_and_handle<Runtime>;
  nb::class_<Runtime>(module, "Runtime", nb::is_weak_referenceable(),
                      "The owner of plugins, threads and memory. Its config is a mapping, JSON "
                      "text, or a file's path.")
      .def(
          "__init__",
          [](Self self, nb::handle config, const std::vector<Path>& plugins) {
            new (self.p) Runtime(start(config, plugins));
            nb::inst_mark_ready(self.h);
            call_python(registry().attr("note_plugins"), self.h);
          },
          "config"_a = nb::none(), nb::kw_only(), "plugins"_a = nb::tuple())
      .def(
          "load_plugin",
          [](Self self, const Path& path) {
            without_gil([&] { self.p->load_plugin(path); });
            call_python(registry().attr("note_plugins"), self.h);
          },
          "path"_a, "Loads one more plugin, whose ops then appear as tenon.VENDOR.NAME.")
      .def(
          "info",
          [](const Runtime& self) { return parsed(without_gil([&] { return self.info(); })); },
          "Plugins, devices and defaults: what `tenon info --json` prints.")
      .def(
          "ops",
          [](const Runtime& self) { return parsed(without_gil([&] { return self.ops(); })); },
          "The record of every op: what `tenon ops --json` prints.")
      .def(
          "device",
          [](const Runtime& self, const std::optional<std::string>& name) {
            return RuntimeDevice{self, name ? Device(*name) : self.default_device()};
          },
          "name"_a = nb::none(), "One of its devices, such as \"cuda:1\", or the default one.")
      .def_prop_rw(
          "random_state",
          [](const Runtime& self) {
            const RandomState state = random_state(self);
            return std::pair(state.seed, state.draws);
          },
          [](const Runtime& self, std::pair<std::uint64_t, std::uint64_t> state) {
            set_random_state(self, {state.first, state.second});
          },
          "The seed of its random sequence, and the number of draws from it.")
      .def_prop_ro(
          "handle",
          [](const Runtime& self) { return reinterpret_cast<std::uintptr_t>(self.raw()); },
          "The address of its TenonRuntime, for C code.")
      .def(
          "__eq__", [](const Runtime& a, const Runtime& b) { return a == b; }, nb::is_operator())
      .def("__deepcopy__", [](nb::handle self, nb::handle /*memo*/) { return nb::borrow(self); })
      .def("__hash__", [](const Runtime& self) { return std::hash<void*>()(self.raw()); });
}

void bind_device(nb::module_& module) {
  using Self = RuntimeDevice;
  nb::class_<MemoryStatistics>(module, "MemoryStatistics", "One device's memory.")
      .def_ro("used_bytes", &MemoryStatistics::used_bytes)
      .def_ro("peak_bytes", &MemoryStatistics::peak_bytes)
      .def_ro("cached_bytes", &MemoryStatistics::cached_bytes)
      .def_ro("limit_bytes", &MemoryStatistics::limit_bytes)
      .def_ro("allocations", &MemoryStatistics::allocations)
      .def_ro("reuses", &MemoryStatistics::reuses);
  nb::class_<Self>(module, "Device", "A device of one runtime. Get it from Runtime.device.")
      .def_prop_ro("runtime", [](const Self& self) { return self.runtime; })
      .def_prop_ro("type", [](const Self& self) { return std::string(self.device.type()); })
      .def_prop_ro("index", [](const Self& self) { return self.device.index(); })
      .def_prop_ro(
          "stream",
          [](const Self& self) {
            return reinterpret_cast<std::uintptr_t>(
                without_gil([&] { return Stream::current(self.runtime, self.device).native(); }));
          },
          "The backend's handle of this thread's stream, such as a CUstream.")
      .def(
          "synchronize",
          [](const Self& self) { Stream::current(self.runtime, self.device).synchronize(); },
          WithoutGil(), "Waits for the work that this thread has queued.")
      .def(
          "memory_statistics",
          [](const Self& self) { return self.runtime.memory_statistics(self.device); },
          WithoutGil())
      .def(
          "trim_memory", [](const Self& self) { self.runtime.trim_memory(self.device); },
          WithoutGil(), "Gives the cached memory back to the backend.")
      .def(
          "__eq__",
          [](const Self& a, const Self& b) {
            return a.runtime == b.runtime && a.device == b.device;
          },
          nb::is_operator())
      .def("__hash__",
           [](const Self& self) { return std::hash<std::string>()(to_string(self.device)); })
      .def("__copy__", [](nb::handle self) { return nb::borrow(self); })
      .def("__deepcopy__", [](nb::handle self, nb::handle /*memo*/) { return nb::borrow(self); })
      // Like a tensor, it is unpickled into the default runtime.
      .def("__reduce__",
           [](const Self& self) {
             return nb::make_tuple(registry().attr("device_for"),
                                   nb::make_tuple(to_string(self.device)));
           })
      .def("__str__", [](const Self& self) { return to_string(self.device); })
      .def("__repr__",
           [](const Self& self) { return "<tenon.Device " + to_string(self.device) + ">"; });
}

void bind_profile(nb::module_& module) {
  nb::class_<Profile>(module, "Profile",
                      "Records a runtime's calls, from now until `stop` or the end of a `with`.")
      .def(
          "__init__",
          [](Profile* self, const std::optional<Runtime>& runtime, std::uint64_t trace_limit) {
            new (self) Profile(runtime ? *runtime : default_runtime(), {trace_limit});
          },
          "runtime"_a = nb::none(), nb::kw_only(), "trace_limit"_a = 0)
      .def("stop", &Profile::stop)
      .def("__enter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__exit__", [](const Profile& self, const nb::args& /*exception*/) { self.stop(); })
      .def(
          "table", [](const Profile& self) { return decoded(self.table()); },
          "A row for each op, as text.")
      .def(
          "report", [](const Profile& self) { return parsed(self.json()); },
          "The same, with exact numbers.")
      .def(
          "save_trace", [](const Profile& self, const Path& path) { self.save_trace(path); },
          "path"_a, WithoutGil(), "Saves a trace that Perfetto opens.");
}

}  // namespace

Runtime default_runtime() {
  return nb::cast<Runtime>(call_python(registry().attr("default_runtime")));
}

void bind_runtimes(nb::module_& module) {
  bind_runtime(module);
  bind_device(module);
  bind_profile(module);
}

}  // namespace tenon::python
