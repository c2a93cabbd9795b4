// A device plugin that shows whether it has started: only then is there the op "test.started".
#include <tenon/c/backend.h>

#include <new>
#include <tenon/plugin/registry.hpp>

TENON_DEVICE_PLUGIN("probe", "1", registry) {
  auto backend = tenon::detail::sized<TenonBackend>();
  backend.device_type = "probe";
  backend.device_count = 1;
  backend.allocate = [](void*, std::int32_t, std::size_t bytes, void** result) {
    return tenon::guard([&] { *result = operator new(bytes, std::align_val_t{64}); });
  };
  backend.deallocate = [](void*, std::int32_t, void* memory, std::size_t) {
    operator delete(memory, std::align_val_t{64});
  };
  tenon::check(tenon_register_backend(registry.raw(), &backend));
  registry.op("test.started", "Gives x.").input("x").define([](tenon::Tensor x) { return x; });
}
