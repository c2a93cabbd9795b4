// Checks a device's memory: sizes, alignment, distinct blocks and running out.
#include <fmt/format.h>

#include "checks.hpp"

namespace tenon::cli {
namespace {

/// Around the sizes at which allocators tend to change their ways. Each is asked for twice.
constexpr std::int64_t sizes[] = {1, 63, 64, 65, 1000, 4097, 65'536, 300'001, (2 << 20) + 1};

std::uintptr_t address_of(const Tensor& block) {
  return reinterpret_cast<std::uintptr_t>(block.raw()->data);
}

void expect_apart(const Tensor& block, const std::vector<Tensor>& others) {
  const std::uintptr_t begin = address_of(block);
  if (begin == 0 || begin % 64 != 0) {
    throw Fault(fmt::format("{} bytes lie at {:#x}, which is not a block aligned to 64",
                            block.size(), begin));
  }
  for (const Tensor& other : others) {
    if (begin < address_of(other) + other.size() && address_of(other) < begin + block.size()) {
      throw Fault(fmt::format("{} bytes at {:#x} overlap {} bytes at {:#x}", block.size(), begin,
                              other.size(), address_of(other)));
    }
  }
}

std::vector<Tensor> allocate_blocks(const Place& place) {
  // The runtime's cache would otherwise answer in the backend's place.
  place.runtime.trim_memory(place.device);
  std::vector<Tensor> blocks;
  for (std::size_t i = 0; i < 2 * std::size(sizes); ++i) {
    const Tensor block = place.runtime.empty({sizes[i / 2]}, DType::uint8, place.device);
    expect_apart(block, blocks);
    blocks.push_back(block);
  }
  return blocks;
}

void check_running_out(Row& row, const Place& place) {
  for (const int power : {56, 62}) {
    ++row.cases;
    try {
      std::ignore = place.runtime.empty({std::int64_t{1} << power}, DType::uint8, place.device);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::out_of_memory) continue;
      throw Fault(fmt::format("the error is not TENON_ERROR_OUT_OF_MEMORY: {}", error.what()));
    }
    throw Fault(fmt::format("a request for 2^{} bytes succeeded", power));
  }
}

}  // namespace

void check_allocation(Row& row, const Place& place) {
  row.group("blocks", [&] { row.cases += allocate_blocks(place).size(); });
  if (!row.faults.empty()) return;
  row.group("a hopeless request", [&] { check_running_out(row, place); });
  row.group("blocks after running out", [&] { row.cases += allocate_blocks(place).size(); });
}

void check_memory(Row& row, const Place& place) {
  const std::vector<Tensor> blocks = allocate_blocks(place);
  std::vector<Values> contents;
  for (const Tensor& block : blocks) {
    const Values pool = random_values(DType::uint8, {251}, 0, 255, contents.size());
    contents.push_back(cycled(pool, block.shape()));
    check(tenon_tensor_write(block.raw(), TENON_UINT8, contents.back().at(0)));
  }
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    ++row.cases;
    const Values held = read_values(blocks[i]);
    if (const auto at = first_difference(held, contents[i])) {
      throw Fault(fmt::format("byte {} of {} was written as {} and read back as {}", *at,
                              held.count(), contents[i].element_text(*at), held.element_text(*at)));
    }
  }
}

}  // namespace tenon::cli
