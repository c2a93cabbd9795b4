// A backend for tests, with memory of its own and streams that run late.
#include "support/mock_backend.hpp"

#include <sys/mman.h>

#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <tenon/plugin.hpp>

namespace tenon::test {
namespace {

constexpr DTypeSet convertible = DType::float16 | DType::float32 | DType::float64;

struct Queue {
  std::deque<std::function<void()>> tasks;
  std::size_t finished = 0;

  void run_until(std::size_t position) {
    while (finished < position) {
      const auto task = std::move(tasks.front());
      tasks.pop_front();
      task();
      ++finished;
    }
  }
  [[nodiscard]] std::size_t end() const { return finished + tasks.size(); }
};

using StreamHandle = std::shared_ptr<Queue>;

struct Position {
  StreamHandle queue;
  std::size_t end;
};

Queue& queue_of(void* stream) { return **static_cast<StreamHandle*>(stream); }

/// A tensor as queued work remembers it: the tensor itself may be gone by then.
struct Operand {
  explicit Operand(const TenonTensor& x)
      : data(static_cast<std::byte*>(x.data)),
        dtype(DType{x.dtype}),
        shape(x.shape, x.shape + x.rank),
        strides(x.strides, x.strides + x.rank) {}

  [[nodiscard]] std::byte* element(std::int64_t index) const {
    std::int64_t offset = 0;
    for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
      offset += index % shape[axis] * strides[axis];
    }
    return data + (offset * static_cast<std::int64_t>(size_of(dtype)));
  }

  std::byte* data;
  DType dtype;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
};

class Mock {
 public:
  Mock(MockOptions given, std::shared_ptr<MockCounts> seen)
      : options(std::move(given)), counts(std::move(seen)) {}

  /// Runs one of the backend's functions.
  template <class Body>
  static TenonError* with(void* state, const Body& body) {
    auto& mock = *static_cast<Mock*>(state);
    const std::scoped_lock lock(mock.mutex_);
    return guard([&] { body(mock); });
  }

  void may_fail(ErrorCode code = ErrorCode::device) const {
    if (options.fails != nullptr && options.fails()) throw Error(code, "an injected failure");
  }

  void* allocate(std::size_t bytes) {
    may_fail(ErrorCode::out_of_memory);
    if (bytes > options.capacity - counts->bytes_held)
      throw Error(ErrorCode::out_of_memory, "full");
    // The record is made first, since that can fail.
    Blocks made;
    made[nullptr].assign(bytes, std::byte{0xAB});
    auto block = made.extract(made.begin());
    void* address = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    block.key() = static_cast<std::byte*>(address);
    blocks_.insert(std::move(block));
    counts->bytes_held += bytes;
    return address;
  }

  void deallocate(void* address, std::size_t bytes) {
    blocks_.erase(static_cast<std::byte*>(address));
    munmap(address, bytes);
    counts->bytes_held -= bytes;
  }

  /// Where device memory really is.
  std::byte* resolve(const void* address, std::size_t bytes) {
    const auto* wanted = static_cast<const std::byte*>(address);
    const auto block = blocks_.lower_bound(wanted);
    if (block == blocks_.end() || wanted + bytes > block->first + block->second.size()) {
      ++counts->stray_accesses;
      throw Error(ErrorCode::device, "a stray access");
    }
    return block->second.data() + (wanted - block->first);
  }

  template <class T>
  T& at(const Operand& operand, std::int64_t index) {
    return *reinterpret_cast<T*>(resolve(operand.element(index), sizeof(T)));
  }

  MockOptions options;
  std::shared_ptr<MockCounts> counts;

 private:
  using Blocks = std::map<const std::byte*, std::vector<std::byte>, std::greater<>>;

  std::mutex mutex_;
  Blocks blocks_;
};

TenonError* move_bytes(void* state, const TenonTensor* target, const TenonTensor* source,
                       void* stream) {
  return Mock::with(state, [&](Mock& mock) {
    mock.may_fail();
    const std::size_t bytes =
        static_cast<std::size_t>(target->count) * size_of(DType{target->dtype});
    const bool up = Device(source->device).is<Cpu>();
    (up ? mock.counts->bytes_up : mock.counts->bytes_down) += bytes;
    queue_of(stream).tasks.emplace_back([&mock, up, bytes, to = target->data, from = source->data] {
      std::memcpy(up ? mock.resolve(to, bytes) : to, up ? from : mock.resolve(from, bytes), bytes);
    });
  });
}

TenonError* convert(void* state, const TenonTensor* target, const TenonTensor* source,
                    void* stream) {
  return Mock::with(state, [&](Mock& mock) {
    mock.may_fail();
    queue_of(stream).tasks.emplace_back([&mock, count = target->count, to = Operand(*target),
                                         from = Operand(*source)] {
      for (std::int64_t i = 0; i < count; ++i) {
        double value = 0;
        visit_type<convertible.bits()>(from.dtype, [&]<class T>() { value = mock.at<T>(from, i); });
        visit_type<convertible.bits()>(to.dtype,
                                       [&]<class T>() { mock.at<T>(to, i) = cast<T>(value); });
      }
    });
  });
}

void add_streams(TenonBackend& backend) {
  backend.stream_new = [](void* state, std::int32_t, void** result) {
    return Mock::with(state, [&](Mock& mock) {
      mock.may_fail();
      *result = new StreamHandle(std::make_shared<Queue>());
      ++mock.counts->streams;
    });
  };
  backend.stream_destroy = [](void* state, std::int32_t, void* stream) {
    delete static_cast<StreamHandle*>(stream);
    check(Mock::with(state, [](Mock& mock) { --mock.counts->streams; }));
  };
  backend.stream_synchronize = [](void* state, std::int32_t, void* stream) {
    return Mock::with(state, [&](Mock& mock) {
      queue_of(stream).run_until(queue_of(stream).end());
      mock.may_fail();
    });
  };
  backend.stream_wait = [](void* state, std::int32_t, void* stream, void* event) {
    return Mock::with(state, [&](Mock& mock) {
      mock.may_fail();
      ++mock.counts->stream_waits;
      queue_of(stream).tasks.emplace_back(
          [position = *static_cast<Position*>(event)] { position.queue->run_until(position.end); });
    });
  };
  backend.event_record = [](void* state, std::int32_t, void* stream, void** result) {
    return Mock::with(state, [&](Mock& mock) {
      mock.may_fail();
      *result = new Position{*static_cast<StreamHandle*>(stream), queue_of(stream).end()};
      ++mock.counts->events;
    });
  };
  backend.event_done = [](void* state, std::int32_t, void* event, std::int32_t* result) {
    const auto& position = *static_cast<Position*>(event);
    return Mock::with(state, [&](Mock& mock) {
      mock.may_fail();
      *result = position.queue->finished >= position.end ? 1 : 0;
    });
  };
  backend.event_synchronize = [](void* state, std::int32_t, void* event) {
    const auto& position = *static_cast<Position*>(event);
    return Mock::with(state, [&](Mock& mock) {
      position.queue->run_until(position.end);
      mock.may_fail();
    });
  };
  backend.event_destroy = [](void* state, std::int32_t, void* event) {
    delete static_cast<Position*>(event);
    check(Mock::with(state, [](Mock& mock) { --mock.counts->events; }));
  };
}

void register_mock(Registry& registry, Mock* mock) {
  const char* type = mock->options.type.c_str();
  auto backend = detail::sized<TenonBackend>();
  backend.device_type = type;
  backend.device_count = mock->options.devices;
  backend.state = mock;
  backend.destroy = [](void* state) {
    static_cast<Mock*>(state)->counts->destroyed = true;
    delete static_cast<Mock*>(state);
  };
  backend.allocate = [](void* state, std::int32_t, std::size_t bytes, void** result) {
    return Mock::with(state, [&](Mock& own) { *result = own.allocate(bytes); });
  };
  backend.deallocate = [](void* state, std::int32_t, void* memory, std::size_t bytes) {
    check(Mock::with(state, [&](Mock& own) { own.deallocate(memory, bytes); }));
  };
  add_streams(backend);
  check(tenon_register_backend(registry.raw(), &backend));

  const auto add_handler = [&](const char* from, const char* to, bool bytes_only) {
    const TenonDTypeSet set = bytes_only ? 0 : convertible.bits();
    const TenonCopyHandler handler{sizeof(handler),
                                   from,
                                   to,
                                   set,
                                   set,
                                   0,
                                   bytes_only ? std::uint32_t{TENON_COPY_BYTES} : 0,
                                   mock,
                                   bytes_only ? move_bytes : convert};
    check(tenon_register_copy(registry.raw(), &handler));
  };
  add_handler("cpu", type, true);
  add_handler(type, "cpu", true);
  if (mock->options.converts) add_handler(type, type, false);

  registry.kernel<float>("negative", type, [mock](const Context& context, Tensor x, Tensor y) {
    check(Mock::with(mock, [&](Mock&) {
      mock->may_fail();
      ++mock->counts->kernel_calls;
      queue_of(context.stream())
          .tasks.emplace_back(
              [mock, count = y.size(), to = Operand(*y.raw()), from = Operand(*x.raw())] {
                --mock->counts->kernels_pending;
                for (std::int64_t i = 0; i < count; ++i)
                  mock->at<float>(to, i) = -mock->at<float>(from, i);
              });
      ++mock->counts->kernels_pending;
    }));
  });
}

}  // namespace

std::shared_ptr<const MockCounts> add_mock_backend(const Runtime& runtime,
                                                   const MockOptions& options) {
  auto counts = std::make_shared<MockCounts>();
  add_plugin(runtime, options.type,
             [&](Registry& registry) { register_mock(registry, new Mock(options, counts)); });
  return counts;
}

void register_mock_backend(Registry& registry, const MockOptions& options) {
  register_mock(registry, new Mock(options, std::make_shared<MockCounts>()));
}

}  // namespace tenon::test
