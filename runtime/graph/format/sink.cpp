// Replaces a model that has several files.
#include "graph/format/sink.hpp"

#include <algorithm>
#include <filesystem>

TenonSink::TenonSink(const std::optional<std::string>& path, std::string name)
    : stem_(path), name_(std::move(name)) {
  if (path) file_.emplace(*path);
}

TenonSink& TenonSink::open(std::string_view suffix) {
  const std::string own(suffix);
  return others_.emplace_back(stem_ ? std::optional(*stem_ + own) : std::nullopt, name_ + own);
}

void TenonSink::append(std::span<const std::byte> bytes) {
  if (file_) file_->write(size_, bytes);
  size_ += bytes.size();
}

void TenonSink::finish() {
  for (TenonSink& other : others_) other.finish();
  if (file_) file_->commit();
}

/// The old model needs its other files until it is gone, and the new one needs those names. So for
/// a moment the path holds a draft of the new one, which knows its files by second, hidden names.
void TenonSink::replace(const std::string& path, const std::function<void(TenonSink&)>& save) {
  namespace fs = std::filesystem;
  TenonSink sink(path, fs::path(path).filename());
  save(sink);
  std::error_code ignored;
  const auto is_taken = [&](const TenonSink& other) {
    return fs::exists(path + sink.suffix_of(other), ignored);
  };
  if (std::ranges::none_of(sink.others_, is_taken)) return sink.finish();

  TenonSink draft(path, tenon::io::hidden_name());
  draft.stem_.reset();
  save(draft);
  const auto hidden = [&](const TenonSink& other) {
    return fs::path(path).parent_path() / (draft.name_ + sink.suffix_of(other));
  };
  const auto remove_hidden = [&] {
    for (const TenonSink& other : sink.others_) fs::remove(hidden(other), ignored);
  };
  try {
    const auto gets_name = [&](TenonSink& other) {
      return other.file_ && other.file_->add_name(hidden(other));
    };
    if (std::ranges::all_of(sink.others_, gets_name)) draft.finish();
  } catch (...) {
    remove_hidden();
    throw;
  }
  sink.finish();
  remove_hidden();
}
