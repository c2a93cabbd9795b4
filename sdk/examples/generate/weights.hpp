// A model's matrices, each in the layout that its device multiplies fastest, and held only once.
#pragma once

#include <set>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace generate {

using tenon::Tensor;

class Weights {
 public:
  Weights(tenon::Runtime runtime, tenon::FileReader file);

  [[nodiscard]] bool has(const std::string& name) const { return names_.contains(name); }
  /// In float32. It is undefined if the file lacks it and `is_needed` is false.
  [[nodiscard]] Tensor vector(const std::string& name, bool is_needed = true) const;
  /// On the CPU. The encoding is empty for plain numbers.
  [[nodiscard]] tenon::Encoded matrix(const std::string& name) const;
  [[nodiscard]] const tenon::Runtime& runtime() const { return runtime_; }

 private:
  tenon::Runtime runtime_;
  tenon::FileReader file_;
  std::set<std::string> names_;
};

/// Linear layers that have the same input. Neighbours of one encoding become one product.
class Projections {
 public:
  Projections() = default;
  Projections(const Weights& weights, const std::vector<std::string>& names);

  /// The outputs of each layer.
  [[nodiscard]] std::vector<std::int64_t> sizes() const;
  /// The result of each layer, in float32. If it `narrows`, x may be rounded to suit the weights.
  [[nodiscard]] std::vector<Tensor> operator()(const Tensor& x, bool narrows) const;
  /// The first layer's rows at some indices, in float32.
  [[nodiscard]] Tensor rows(const Tensor& indices) const;

 private:
  struct Product {
    /// Plain numbers are a matrix, or panels with three axes.
    tenon::Encoded weight;
    Tensor bias;
    /// The outputs of each layer.
    std::vector<std::int64_t> sizes;
  };

  std::vector<Product> products_;
};

}  // namespace generate
