// A model's matrices, each in the layout that its device multiplies fastest, and held only once.
#include "weights.hpp"

namespace generate {
namespace {

using tenon::DType;
using tenon::Encoded;

/// The CPU would otherwise keep its own arrangement beside the file's.
Encoded arranged(const Encoded& weight) {
  const Tensor& matrix = weight.bytes;
  const tenon::Device device = matrix.runtime().default_device();
  if (device != tenon::Cpu{}) return {matrix.to(device), weight.encoding};
  if (!weight.encoding.empty()) return interleave(weight);
  const auto width =
      matrix.runtime().call("panel_width", {}, {{"dtype", matrix.dtype()}})[0].item<std::int64_t>();
  if (matrix.size(0) % width != 0) return weight;
  return {contiguous(matrix_transpose(reshape(matrix, {-1, width, matrix.size(1)}))), ""};
}

}  // namespace

Weights::Weights(tenon::Runtime runtime, tenon::FileReader file)
    : runtime_(std::move(runtime)), file_(std::move(file)) {
  for (const tenon::FileEntry& entry : file_.entries()) names_.insert(entry.name);
}

Tensor Weights::vector(const std::string& name, bool is_needed) const {
  if (!is_needed && !has(name)) return {};
  return file_.read(runtime_, name, {.dtype = DType::float32, .frozen = true});
}

Encoded Weights::matrix(const std::string& name) const {
  const tenon::LoadOptions mapped{.device = tenon::Cpu{}, .map = true};
  if (!file_.encoding(name).empty()) return file_.read_encoded(runtime_, name, mapped);
  return {file_.read(runtime_, name, mapped), ""};
}

Projections::Projections(const Weights& weights, const std::vector<std::string>& names) {
  for (std::size_t i = 0; i < names.size();) {
    const Encoded first = weights.matrix(names[i] + ".weight");
    const bool has_bias = weights.has(names[i] + ".bias");
    std::vector<Tensor> matrices;
    std::vector<Tensor> biases;
    Product& product = products_.emplace_back();
    for (; i < names.size(); ++i) {
      const Encoded next = matrices.empty() ? first : weights.matrix(names[i] + ".weight");
      if (next.encoding != first.encoding || next.bytes.dtype() != first.bytes.dtype() ||
          weights.has(names[i] + ".bias") != has_bias)
        break;
      matrices.push_back(next.bytes);
      if (has_bias) biases.push_back(weights.vector(names[i] + ".bias"));
      product.sizes.push_back(next.bytes.size(0));
    }
    product.weight =
        arranged({matrices.size() == 1 ? first.bytes : concat(matrices), first.encoding});
    product.weight.bytes = freeze(product.weight.bytes);
    if (has_bias) product.bias = freeze(concat(biases));
  }
  // Nothing will need blocks of the copies' sizes again.
  weights.runtime().trim_memory(tenon::Cpu{});
}

std::vector<std::int64_t> Projections::sizes() const {
  std::vector<std::int64_t> all;
  for (const Product& product : products_)
    all.insert(all.end(), product.sizes.begin(), product.sizes.end());
  return all;
}

std::vector<Tensor> Projections::operator()(const Tensor& x, bool narrows) const {
  std::vector<Tensor> results;
  for (const auto& [weight, bias, sizes] : products_) {
    Tensor all;
    if (!weight.encoding.empty()) {
      all = quantized_matmul(x, weight, {bias, narrows});
    } else if (narrows && x.device() != tenon::Cpu{}) {
      // A GPU's products take one dtype, and a widened copy of the weights would be twice the size.
      all = astype(linear(astype(x, weight.bytes.dtype(), {.copy = false}), weight.bytes),
                   x.dtype(), {.copy = false});
      if (bias.defined()) all = all + bias;
    } else {
      all = tenon::call(weight.bytes.ndim() == 3 ? "panel_matmul" : "linear",
                        {x, weight.bytes, bias})[0];
    }
    for (std::int64_t start = 0; const std::int64_t size : sizes) {
      results.push_back(sizes.size() == 1 ? all : slice(all, -1, {start, start + size}));
      start += size;
    }
  }
  return results;
}

Tensor Projections::rows(const Tensor& indices) const {
  const Encoded& weight = products_.front().weight;
  if (!weight.encoding.empty()) return quantized_embedding(weight, indices);
  if (weight.bytes.ndim() == 2) return astype(embedding(weight.bytes, indices), DType::float32);
  const std::int64_t width = weight.bytes.size(2);
  const Tensor panels = take(weight.bytes, floor_divide(indices, width), 0);
  return astype(squeeze(take_along_axis(panels, reshape(indices % width, {-1, 1, 1}), 2), 2),
                DType::float32);
}

}  // namespace generate
