// What all fuzz targets share: a runtime, a folder, and the checks that hold for any input.
#include "harness.hpp"

#include <sanitizer/allocator_interface.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "../support/scratch_folder.hpp"

namespace tenon::fuzz {
namespace {

namespace fs = std::filesystem;

/// Bytes of the heap that this thread has taken and not freed, and the most that they have been.
thread_local std::int64_t held = 0;
thread_local std::int64_t most_held = 0;

void note_allocation(const volatile void* /*block*/, std::size_t size) {
  held += static_cast<std::int64_t>(size);
  most_held = std::max(most_held, held);
}

void note_release(const volatile void* block) {
  if (__sanitizer_get_ownership(block) == 0) return;
  held -= static_cast<std::int64_t>(__sanitizer_get_allocated_size(block));
}

bool is_printable(const std::string& text) {
  using nlohmann::json;
  const auto dump = [&](json::error_handler_t way) { return json(text).dump(-1, ' ', false, way); };
  const bool is_utf8 = dump(json::error_handler_t::ignore) == dump(json::error_handler_t::replace);
  return is_utf8 && std::ranges::none_of(text, [](unsigned char c) { return c < ' '; });
}

std::string bytes_of(const Tensor& tensor) {
  std::string bytes(static_cast<std::size_t>(tensor.size()) * size_of(tensor.dtype()), '\0');
  check(tenon_tensor_read(tensor.raw(), static_cast<TenonDType>(tensor.dtype()), bytes.data()));
  if (tensor.dtype() == DType::bool_) {
    for (char& byte : bytes) byte = byte != 0 ? '\1' : '\0';
  }
  return bytes;
}

}  // namespace

void require(bool holds, std::string_view property, std::string_view detail) {
  if (holds) return;
  std::cerr << "violated: " << property << ": " << detail << '\n';
  std::abort();
}

std::string plugin_path(const std::string& name) {
  const fs::path programs = fs::canonical("/proc/self/exe").parent_path();
  return fs::canonical(programs / "../../release/lib/tenon/plugins" / ("libtenon_" + name + ".so"));
}

const RuntimeOptions& runtime_options() {
  static const RuntimeOptions options{.plugins = {plugin_path("cpu")},
                                      .log = [](const char* /*warning*/) {}};
  return options;
}

const Runtime& runtime() {
  // Without a cache, AddressSanitizer sees each tensor's memory come and go.
  static const Runtime shared = Runtime::from_json(
      R"({"plugins": {"cpu": {"threads": 1, "memory_limit": "16MiB", "cache_limit": 0}}})",
      runtime_options());
  return shared;
}

std::string scratch_path(const std::string& name) {
  static const test::ScratchFolder folder;
  return folder.path() / name;
}

std::string write_file(const std::string& name, std::string_view content) {
  std::string path = scratch_path(name);
  fs::remove(path);
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

std::string read_file(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

std::optional<Error> attempt(const std::function<void()>& body) {
  constexpr std::size_t longest_message = 4000;
  try {
    body();
    return {};
  } catch (const Error& error) {
    const std::string message = error.what();
    require(error.code() != ErrorCode::foreign, "an error is Tenon's own", message);
    require(message.size() <= longest_message, "a message is short", message);
    require(is_printable(message), "a message is printable UTF-8", message);
    return error;
  }
}

std::optional<Error> attempt_within(std::size_t allowance, const std::function<void()>& body) {
  constexpr std::size_t for_any_input = 256 << 10;
  static const int hooks = __sanitizer_install_malloc_and_free_hooks(note_allocation, note_release);
  require(hooks != 0, "the heap can be watched");
  runtime();
  held = most_held = 0;
  std::optional<Error> error = attempt(body);
  if (error) {
    require(error->code() != ErrorCode::out_of_memory &&
                std::cmp_less_equal(most_held, for_any_input + allowance),
            "a refused input takes little memory", error->what());
  }
  return error;
}

bool same(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && bytes_of(a) == bytes_of(b);
}

void check_runtime() {
  require(runtime().memory_statistics().used_bytes == 0, "no tensor is left over");
  const Tensor sum = call("add", {runtime().full({}, 2), 3}).front();
  require(sum.item<int>() == 5, "the runtime still computes");
}

}  // namespace tenon::fuzz
