// Reading a file's tensors.
#pragma once

#include <map>
#include <tenon/plugin/format.hpp>
#include <unordered_map>

#include "file/messages.hpp"

namespace tenon::onnx {

/// The tensors whose elements the outline lacks or has not as they are now, by their message's
/// bytes.
using StoredTensors = std::unordered_map<const char*, Tensor>;

class TensorReader {
 public:
  TensorReader(const Load& load, StoredTensors& stored) : load_(load), stored_(stored) {}

  /// Its type must have a dtype. It is frozen, and a message that is read again gives the same.
  Tensor read(const TensorMessage& message);
  /// The same for one that is read once, and then held by the caller alone.
  Tensor take(const TensorMessage& message);
  /// A large matrix, or its transpose, as `panel_matmul` takes it; or else none. Only those are
  /// kept, so that a backend which packs weights holds one copy, and not two.
  Tensor read_panels(const TensorMessage& message, bool transposed);
  /// Sees to it that the elements are in the outline or among the stored tensors.
  void keep(const TensorMessage& message);

 private:
  Tensor read_stored(const TensorMessage& message, DType dtype, const Shape& shape);
  Tensor read_external(const TensorMessage& message, DType dtype, const Shape& shape);
  Tensor read_sparse(const TensorMessage& message);

  const Load& load_;
  StoredTensors& stored_;
  std::unordered_map<const TensorMessage*, Tensor> known_;
  std::map<std::pair<const TensorMessage*, bool>, Tensor> panels_;
  /// The file of external data that was read last. A model may have thousands.
  Text location_;
  std::optional<Source> external_;
};

}  // namespace tenon::onnx
