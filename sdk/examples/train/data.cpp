// Reads IDX files: a code for the dtype and rank, the sizes, and the elements, all big-endian.
#include "data.hpp"

#include <zlib.h>

#include <array>
#include <functional>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <tenon/tenon.hpp>

using tenon::Shape;
using tenon::Tensor;

namespace train {
namespace {

constexpr std::int64_t most_examples = 1'000'000;

/// A list of bytes, or of arrays of them that have the shape `item`.
Tensor read_idx(const tenon::Runtime& runtime, const std::string& path, const Shape& item) {
  const auto fault = [&](const std::string& what) {
    return std::runtime_error(
        path + " " + what +
        ".\nFashion-MNIST is in Debian's package dataset-fashion-mnist. Or download its four .gz "
        "files from\nhttps://github.com/zalandoresearch/fashion-mnist, and name their folder.");
  };
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw fault("cannot be opened");
  const auto read = [&](void* bytes, std::int64_t most) {
    const std::int64_t count = gzread(file.get(), bytes, static_cast<unsigned>(most));
    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status != Z_OK) throw fault("is cut short or damaged");
    return count;
  };
  const auto read_number = [&] {
    std::array<std::uint8_t, 4> bytes{};
    if (read(bytes.data(), 4) != 4) throw fault("is cut short");
    std::int64_t number = 0;
    for (const std::uint8_t byte : bytes) number = (number * 256) + byte;
    return number;
  };

  constexpr std::int64_t list_of_bytes = 0x801;
  const std::string foreign = item.empty() ? "is not an IDX file of labels"
                                           : "is not an IDX file of images of " + to_string(item);
  if (read_number() != list_of_bytes + std::ssize(item)) throw fault(foreign);
  Shape shape{read_number()};
  for (const std::int64_t size : item) {
    if (read_number() != size) throw fault(foreign);
    shape.push_back(size);
  }
  if (shape[0] < 1 || shape[0] > most_examples) {
    throw fault("has " + std::to_string(shape[0]) + " examples, and not 1 to " +
                std::to_string(most_examples));
  }
  // Asking for one byte more makes zlib go on to the checksum.
  const std::int64_t size =
      std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
  const Tensor bytes = runtime.empty({size + 1}, tenon::DType::uint8, tenon::Cpu{});
  const std::int64_t count = read(bytes.data<std::uint8_t>(), size + 1);
  if (count < size) throw fault("is cut short");
  if (count > size) throw fault("is longer than its header says");
  return reshape(bytes[tenon::Slice{0, size}], shape);
}

}  // namespace

Examples read_examples(const tenon::Runtime& runtime, const std::string& folder,
                       const std::string& part) {
  const std::string labels_path = folder + "/" + part + "-labels-idx1-ubyte.gz";
  const Tensor images = read_idx(runtime, folder + "/" + part + "-images-idx3-ubyte.gz", {28, 28});
  const Tensor labels = read_idx(runtime, labels_path, {});
  if (labels.size() != images.size(0) || max(labels).item<int>() > 9) {
    throw std::runtime_error(labels_path + " does not have a label from 0 to 9 for each of the " +
                             std::to_string(images.size(0)) + " images");
  }
  return {images.to(runtime.default_device()), labels.to(runtime.default_device())};
}

}  // namespace train
