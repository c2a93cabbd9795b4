// From an image file to a network's input, as timm prepares it.
#pragma once

#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace classify {

struct Preprocessing {
  /// The side of the square that is cut from the middle.
  std::int64_t size;
  /// Its share of the image's shorter side.
  double crop;
  /// Of red, green and blue, from 0 to 1.
  std::vector<float> mean;
  std::vector<float> deviation;
};

/// A JPEG or PNG file as float32 (3, size, size). Grey is repeated, and alpha is dropped.
tenon::Tensor read_image(const tenon::Runtime& runtime, const std::string& path,
                         const Preprocessing& how);

}  // namespace classify
