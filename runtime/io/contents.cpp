// What a file holds, in terms that all formats share.
#include "io/contents.hpp"

#include <algorithm>

#include "io/errors.hpp"

namespace tenon::io {
namespace {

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
                   ErrorCode blame, std::vector<UnreadableMember> unreadable)
    : entries_(std::move(entries)),
      metadata_(std::move(metadata)),
      unreadable_(std::move(unreadable)) {
  for (const FileEntry& entry : entries_) add_name(indices_, entry.name, "tensor name", blame);
  for (const auto& member : unreadable_) add_name(indices_, member.name, "tensor name", blame);
  Indices keys;
  for (const auto& [key, value] : metadata_) {
    add_name(keys, key, "metadata key", blame);
    require_no_zero(value, blame);
  }
}

std::size_t Contents::only() const {
  std::size_t arrays = entries_.size();
  std::string_view name = entries_.empty() ? std::string_view() : entries_[0].name;
  for (const UnreadableMember& member : unreadable_) {
    if (member.code == ErrorCode::format) continue;
    ++arrays;
    name = member.name;
  }
  if (arrays != 1) {
    fail(ErrorCode::invalid_argument, "expected one tensor, but the file has {}", summary());
  }
  return find(name);
}

std::size_t Contents::find(std::string_view name) const {
  const auto found = indices_.find(name);
  if (found == indices_.end()) {
    fail(ErrorCode::not_found, "there is no tensor {}; the file has {}", quote(name), summary());
  }
  if (found->second >= entries_.size()) {
    const UnreadableMember& member = unreadable_[found->second - entries_.size()];
    fail(member.code, "tensor {}: {}", quote(name), member.reason);
  }
  return found->second;
}

std::string Contents::summary() const {
  constexpr std::size_t most_shown = 8;
  const std::size_t count = indices_.size();
  if (count == 0) return "none";
  std::string text = std::to_string(count);
  for (std::size_t i = 0; i < std::min(count, most_shown); ++i) {
    text += i == 0 ? ": " : ", ";
    text += i < entries_.size() ? quote(entries_[i].name)
                                : quote(unreadable_[i - entries_.size()].name) + " (unreadable)";
  }
  return count > most_shown ? text + ", ..." : text;
}

}  // namespace tenon::io
