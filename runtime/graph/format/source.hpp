// What a format reads a model from.
#pragma once

#include <set>

#include "core/tensor.hpp"
#include "io/input_file.hpp"

struct TenonSource {
 public:
  /// Where its tensors go.
  struct Placement {
    tenon::Runtime runtime;
    tenon::Device device;
    bool maps;
    /// Of all sources of one model.
    std::shared_ptr<std::set<std::string>> paths = std::make_shared<std::set<std::string>>();
  };

  TenonSource(const std::string& path, Placement placement)
      : file_(path), placement_(std::move(placement)) {
    placement_.paths->insert(path);
  }
  TenonSource(std::span<const std::byte> bytes, Placement placement)
      : file_(bytes), placement_(std::move(placement)) {}

  /// Empty for memory.
  [[nodiscard]] const std::string& path() const { return file_.path(); }
  /// Its own, and those of the files that have been opened from it.
  [[nodiscard]] const std::set<std::string>& paths() const { return *placement_.paths; }
  [[nodiscard]] std::uint64_t size() const { return file_.size(); }
  [[nodiscard]] std::string start(std::size_t most) const;
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  [[nodiscard]] tenon::Tensor tensor(std::uint64_t offset, tenon::DType dtype,
                                     const tenon::Shape& shape) const;
  [[nodiscard]] std::unique_ptr<TenonSource> open(const std::string& name) const;

 private:
  void check_range(std::uint64_t offset, std::uint64_t count) const;

  tenon::io::InputFile file_;
  Placement placement_;
};
