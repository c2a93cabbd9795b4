// The images and labels of Fashion-MNIST, or of any data set in its form.
#pragma once

#include <string>
#include <tenon/tenon.hpp>

namespace train {

/// Bytes, on the runtime's default device.
struct Examples {
  /// (N, 28, 28)
  tenon::Tensor images;
  /// (N), from 0 to 9.
  tenon::Tensor labels;
};

/// Reads the two gzipped IDX files of a `part`, "train" or "t10k".
Examples read_examples(const tenon::Runtime& runtime, const std::string& folder,
                       const std::string& part);

}  // namespace train
