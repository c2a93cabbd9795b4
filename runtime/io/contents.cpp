// What a file holds, in terms that all formats share.
#include "io/contents.hpp"

#include <algorithm>

#include "io/errors.hpp"

namespace tenon::io {
namespace {

constexpr std::uint64_t max_entries = 1'000'000;
/// As in the library of safetensors itself.
constexpr std::uint64_t max_listing_size = 100'000'000;

using Indices = std::unordered_map<std::string_view, std::size_t>;

/// The C ABI ends text at a zero, so it could neither list nor ask for text with one.
void require_no_zero(std::string_view text, ErrorCode blame) {
  if (text.find('\0') != std::string_view::npos) {
    fail(blame, "the text {} has a zero character, which names and metadata cannot", quote(text));
  }
}

void add_name(Indices& indices, std::string_view name, std::string_view what, ErrorCode blame) {
  require_no_zero(name, blame);
  if (!indices.emplace(name, indices.size()).second) {
    fail(blame, "the {} {} occurs twice", what, quote(name));
  }
}

}  // namespace

void require_few_enough(std::uint64_t count, std::string_view things) {
  if (count > max_entries) {
    fail(ErrorCode::format, "there are more {} than the limit of {}", things, max_entries);
  }
}

void require_small_enough(std::uint64_t size, std::string_view part) {
  if (size > max_listing_size) {
    fail(ErrorCode::format, "the {} has {} bytes, over the limit of {}", part, size,
         max_listing_size);
  }
}

std::uint64_t byte_count(const FileEntry& entry) {
  // An empty tensor has strides too, so its other sizes must not overflow either.
  auto bytes = static_cast<std::int64_t>(size_of(entry.dtype));
  bool empty = false;
  for (const std::int64_t size : entry.shape) {
    empty = empty || size == 0;
    if (size < 0 || __builtin_mul_overflow(bytes, std::max<std::int64_t>(size, 1), &bytes)) {
      fail(ErrorCode::shape, "no {} tensor can have the shape {}", to_string(entry.dtype),
           to_string(entry.shape));
    }
  }
  return empty ? 0 : static_cast<std::uint64_t>(bytes);
}

Contents::Contents(std::vector<FileEntry> entries, std::vector<MetadataItem> metadata,
                   ErrorCode blame)
    : entries_(std::move(entries)), metadata_(std::move(metadata)) {
  for (const FileEntry& entry : entries_) add_name(indices_, entry.name, "tensor name", blame);
  Indices keys;
  for (const auto& [key, value] : metadata_) {
    add_name(keys, key, "metadata key", blame);
    require_no_zero(value, blame);
  }
}

std::size_t Contents::only() const {
  if (entries_.size() != 1) {
    fail(ErrorCode::invalid_argument, "expected one tensor, but the file has {}", summary());
  }
  return 0;
}

std::size_t Contents::find(std::string_view name) const {
  const auto found = indices_.find(name);
  if (found == indices_.end()) {
    fail(ErrorCode::not_found, "there is no tensor {}; the file has {}", quote(name), summary());
  }
  return found->second;
}

std::string Contents::summary() const {
  constexpr std::size_t most_shown = 8;
  if (entries_.empty()) return "none";
  std::string text = std::to_string(entries_.size());
  for (std::size_t i = 0; i < std::min(entries_.size(), most_shown); ++i) {
    text += (i == 0 ? ": " : ", ") + quote(entries_[i].name);
  }
  return entries_.size() > most_shown ? text + ", ..." : text;
}

}  // namespace tenon::io
