// What a format saves a model to.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "io/output.hpp"

struct TenonSink final : tenon::io::Output {
 public:
  /// Without a path, it drops what it is given.
  TenonSink(const std::optional<std::string>& path, std::string name);

  /// Calls `save`, and puts its files in place. A crash leaves the old model or the new one.
  static void replace(const std::string& path, const std::function<void(TenonSink&)>& save);

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  TenonSink& open(std::string_view suffix);

  void begin(std::size_t /*entry*/) override {}
  void append(std::span<const std::byte> bytes) override;
  /// Puts the others in place, and then this.
  void finish() override;

 private:
  [[nodiscard]] std::string suffix_of(const TenonSink& other) const {
    return other.name_.substr(name_.size());
  }

  /// What the others' paths start with, unless they are dropped.
  std::optional<std::string> stem_;
  std::string name_;
  std::optional<tenon::io::AtomicFile> file_;
  std::uint64_t size_ = 0;
  std::list<TenonSink> others_;
};
