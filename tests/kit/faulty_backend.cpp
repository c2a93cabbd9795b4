// The faulty plugin's backend. It puts work off until someone waits for it, so that a missing wait
// shows every time.
#include <tenon/c/backend.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "faulty.hpp"

namespace tenon::test {
namespace {

struct Queue {
  std::deque<std::function<void()>> work;
  std::size_t done = 0;
};

/// A stream, or with `position` an event.
struct Mark {
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
  std::size_t position = 0;
};

struct Lazy {
  explicit Lazy(std::string planted) : fault(std::move(planted)) {}

  static Lazy& of(void* state) { return *static_cast<Lazy*>(state); }

  TenonError* push(void* stream, std::function<void()> work) {
    const std::scoped_lock lock(mutex);
    static_cast<Mark*>(stream)->queue->work.push_back(std::move(work));
    return nullptr;
  }

  Mark end_of(void* stream) {
    const std::scoped_lock lock(mutex);
    const auto& queue = static_cast<Mark*>(stream)->queue;
    return {queue, queue->done + queue->work.size()};
  }

  TenonError* reach(const Mark& mark) {
    const std::scoped_lock lock(mutex);
    for (Queue& queue = *mark.queue; queue.done < mark.position; ++queue.done) {
      queue.work.front()();
      queue.work.pop_front();
    }
    return nullptr;
  }

  [[nodiscard]] std::size_t skew() const { return fault == "misaligned" ? 16 : 0; }

  std::string fault;
  std::recursive_mutex mutex;
};

TenonError* allocate(void* state, std::int32_t /*device*/, std::size_t bytes, void** result) {
  const Lazy& lazy = Lazy::of(state);
  if (bytes > (1U << 30)) {
    return tenon_error_new(
        lazy.fault == "wrong_error" ? TENON_ERROR_DEVICE : TENON_ERROR_OUT_OF_MEMORY, "full");
  }
  const std::size_t given = lazy.fault == "short_blocks" ? bytes / 2 : bytes;
  *result = static_cast<char*>(std::aligned_alloc(64, (given + 127) / 64 * 64)) + lazy.skew();
  return nullptr;
}

void deallocate(void* state, std::int32_t /*device*/, void* memory, std::size_t /*bytes*/) {
  std::free(static_cast<char*>(memory) - Lazy::of(state).skew());
}

void add_streams(TenonBackend& backend) {
  backend.stream_new = [](void*, std::int32_t, void** result) {
    return guard([&] { *result = new Mark; });
  };
  backend.stream_destroy = backend.event_destroy = [](void*, std::int32_t, void* mark) {
    delete static_cast<Mark*>(mark);
  };
  backend.stream_synchronize = [](void* state, std::int32_t, void* stream) {
    return Lazy::of(state).reach(Lazy::of(state).end_of(stream));
  };
  backend.stream_wait = [](void* state, std::int32_t, void* stream, void* event) {
    Lazy& lazy = Lazy::of(state);
    return lazy.push(stream, [&lazy, mark = *static_cast<Mark*>(event)] {
      if (lazy.fault != "no_wait") lazy.reach(mark);
    });
  };
  backend.event_record = [](void* state, std::int32_t, void* stream, void** result) {
    return guard([&] { *result = new Mark(Lazy::of(state).end_of(stream)); });
  };
  backend.event_done = [](void* state, std::int32_t, void* event, std::int32_t* result) {
    return guard([&] {
      const std::scoped_lock lock(Lazy::of(state).mutex);
      const Mark& mark = *static_cast<Mark*>(event);
      *result = mark.queue->done >= mark.position ? 1 : 0;
    });
  };
  backend.event_synchronize = [](void* state, std::int32_t, void* event) {
    return Lazy::of(state).reach(*static_cast<Mark*>(event));
  };
}

TenonError* move_bytes(void* state, const TenonTensor* target, const TenonTensor* source,
                       void* stream) {
  Lazy& lazy = Lazy::of(state);
  std::size_t bytes = source->count * tenon_dtype_size(source->dtype);
  if (lazy.fault == "copy_overruns") bytes = (bytes + 7) / 8 * 8;
  if (lazy.fault == "copy_stops_short" && source->dtype == TENON_COMPLEX128) bytes /= 2;
  return lazy.push(
      stream, [to = target->data, from = source->data, bytes] { std::memcpy(to, from, bytes); });
}

/// float64 to bfloat16 on the CPU, by way of float32.
TenonError* round_twice(void* state, const TenonTensor* target, const TenonTensor* source,
                        void* /*stream*/) {
  if ((target->flags & source->flags & TENON_TENSOR_CONTIGUOUS) == 0 ||
      Lazy::of(state).fault == "copy_declines") {
    return tenon_error_new(TENON_ERROR_DECLINED, "declined");
  }
  for (std::int64_t i = 0; i < source->count; ++i) {
    static_cast<bfloat16*>(target->data)[i] =
        bfloat16(static_cast<float>(static_cast<const double*>(source->data)[i]));
  }
  return nullptr;
}

void add_copies(Registry& registry, Lazy& lazy) {
  for (const auto& [from, to] : {std::pair("cpu", "lazy"), {"lazy", "cpu"}, {"lazy", "lazy"}}) {
    const TenonCopyHandler handler{sizeof handler,   from,  to,        0, 0, 0,
                                   TENON_COPY_BYTES, &lazy, move_bytes};
    check(tenon_register_copy(registry.raw(), &handler));
  }
  if (lazy.fault != "copy_rounds_twice" && lazy.fault != "copy_declines") return;
  const TenonCopyHandler handler{sizeof handler,       "cpu", "cpu", 1U << TENON_FLOAT64,
                                 1U << TENON_BFLOAT16, 1,     0,     &lazy,
                                 round_twice};
  check(tenon_register_copy(registry.raw(), &handler));
}

}  // namespace

void register_faulty_backend(Registry& registry, const std::string& fault) {
  auto backend = detail::sized<TenonBackend>();
  backend.device_type = "lazy";
  backend.device_count = 1;
  backend.state = new Lazy(fault);
  backend.destroy = [](void* state) { delete &Lazy::of(state); };
  backend.allocate = allocate;
  backend.deallocate = deallocate;
  add_streams(backend);
  check(tenon_register_backend(registry.raw(), &backend));

  Lazy& lazy = Lazy::of(backend.state);
  add_copies(registry, lazy);
  const auto negative = [&lazy](Context context, Tensor x, Tensor y) {
    // 0 - x has the wrong sign at 0.
    const float zero = lazy.fault == "device_kernel_differs" ? 0.0F : -0.0F;
    const std::int64_t count = y.size() + (lazy.fault == "device_kernel_overruns" ? 1 : 0);
    lazy.push(context.stream(), [zero, count, in = x.data<const float>(), out = y.data<float>()] {
      for (std::int64_t i = 0; i < count; ++i) out[i] = zero - in[i];
    });
  };
  registry.kernel<float>("negative", "lazy", negative, {.contiguous = true});
}

}  // namespace tenon::test
