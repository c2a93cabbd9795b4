// A runtime and an empty folder for each test of files.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "support/errors.hpp"
#include "support/scratch_folder.hpp"
#include "support/tensors.hpp"

namespace tenon::test {

using Names = std::vector<std::string>;

inline constexpr std::array extensions{".npy", ".npz", ".safetensors"};

class FileTest : public testing::Test {
 protected:
  [[nodiscard]] std::string path(const std::string& name) const { return folder / name; }

  /// Makes a file with these bytes, and returns its path.
  [[nodiscard]] std::string put(const std::string& name, const std::string& bytes) const {
    std::filesystem::remove(path(name));  // ext4 waits for the disk if a file is overwritten
    return scratch.write(name, bytes);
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

  [[nodiscard]] Tensor counting(const Shape& shape, DType dtype = DType::int32) const {
    return test::counting(runtime, shape, dtype);
  }

  Runtime runtime;
  ScratchFolder scratch;
  std::filesystem::path folder = scratch.path();
};

}  // namespace tenon::test
