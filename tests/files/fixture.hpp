// A runtime and an empty folder for each test of files.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <string>
#include <tenon/files.hpp>
#include <tenon/ops/views.hpp>
#include <vector>

#include "support/errors.hpp"

namespace tenon::test {

using Names = std::vector<std::string>;
using Numbers = std::vector<std::int64_t>;

inline constexpr std::array extensions{".npy", ".npz", ".safetensors"};

class FileTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(folder.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder + "/" + name; }

  /// Makes a file with these bytes, and returns its path.
  [[nodiscard]] std::string put(const std::string& name, const std::string& bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

  static std::string bytes_of(const std::string& file) {
    std::string bytes(std::filesystem::file_size(file), '\0');
    std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes));
    return bytes;
  }

  /// What the folder holds, hidden files too.
  [[nodiscard]] Names listing() const {
    Names names;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    return names;
  }

  /// 0, 1, 2 and so on, in row-major order.
  [[nodiscard]] Tensor counting(const Shape& shape, DType dtype = DType::int32) const {
    Numbers numbers(std::accumulate(shape.begin(), shape.end(), 1UL, std::multiplies{}));
    std::iota(numbers.begin(), numbers.end(), 0);
    return reshape(runtime.asarray(numbers, dtype), shape);
  }

  static Numbers numbers(const Tensor& tensor) { return tensor.to_vector<std::int64_t>(); }

  Runtime runtime;
  std::string folder = testing::TempDir() + "tenon-files-XXXXXX";
};

}  // namespace tenon::test
