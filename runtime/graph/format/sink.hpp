// What a format saves a model to.
#pragma once

#include <filesystem>
#include <list>

#include "io/output.hpp"

struct TenonSink final : tenon::io::Output {
 public:
  explicit TenonSink(const std::string& path)
      : path_(path), name_(std::filesystem::path(path).filename()), file_(path) {}

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  TenonSink& open(std::string_view suffix) {
    return others_.emplace_back(path_ + std::string(suffix));
  }

  void begin(std::size_t /*entry*/) override {}
  void append(std::span<const std::byte> bytes) override {
    file_.write(size_, bytes);
    size_ += bytes.size();
  }
  /// Puts the others in place, and then this.
  void finish() override {
    for (TenonSink& other : others_) other.finish();
    file_.commit();
  }

 private:
  std::string path_;
  std::string name_;
  tenon::io::AtomicFile file_;
  std::uint64_t size_ = 0;
  std::list<TenonSink> others_;
};
