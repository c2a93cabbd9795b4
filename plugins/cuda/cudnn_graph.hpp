// Builds graphs of operations in cuDNN's backend API, and finds plans for them.
#pragma once

#include <cudnn_graph.h>

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "api.hpp"

namespace tenon::cuda {

struct DnnApi {
  support::Library library;

  // NOLINTBEGIN(readability-identifier-naming)
  TENON_IMPORT(cudnnBackendCreateDescriptor);
  TENON_IMPORT(cudnnBackendDestroyDescriptor);
  TENON_IMPORT(cudnnBackendExecute);
  TENON_IMPORT(cudnnBackendFinalize);
  TENON_IMPORT(cudnnBackendGetAttribute);
  TENON_IMPORT(cudnnBackendSetAttribute);
  TENON_IMPORT(cudnnCreate);
  TENON_IMPORT(cudnnDestroy);
  TENON_IMPORT(cudnnGetErrorString);
  TENON_IMPORT(cudnnSetStream);
  // NOLINTEND(readability-identifier-naming)
};

/// What a call of the backend API throws.
struct DnnFailure : std::exception {
  explicit DnnFailure(cudnnStatus_t given) : status(given) {}

  cudnnStatus_t status;
};

inline void require(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) throw DnnFailure(status);
}

/// A tensor, an operation, a plan or any other object of the backend API.
class DnnDescriptor {
 public:
  DnnDescriptor(const DnnApi& api, cudnnBackendDescriptorType_t type) : api_(api) {
    require(api.cudnnBackendCreateDescriptor(type, &raw_));
  }
  DnnDescriptor(const DnnDescriptor&) = delete;
  DnnDescriptor& operator=(const DnnDescriptor&) = delete;
  ~DnnDescriptor() { api_.cudnnBackendDestroyDescriptor(raw_); }

  [[nodiscard]] cudnnBackendDescriptor_t raw() const { return raw_; }

  /// To one value, or to a vector of them.
  template <class Value>
  DnnDescriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     const Value& value) {
    require(api_.cudnnBackendSetAttribute(raw_, name, type, 1, static_cast<const void*>(&value)));
    return *this;
  }
  template <class Value>
  DnnDescriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     const std::vector<Value>& values) {
    require(api_.cudnnBackendSetAttribute(raw_, name, type, std::ssize(values),
                                          static_cast<const void*>(values.data())));
    return *this;
  }
  DnnDescriptor& set(cudnnBackendAttributeName_t name, const DnnDescriptor& other) {
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other.raw_);
  }
  DnnDescriptor& finalize() {
    require(api_.cudnnBackendFinalize(raw_));
    return *this;
  }

  /// Fills some of `values`, and gives those. Descriptors among them must have been created.
  template <class Value>
  [[nodiscard]] std::vector<Value> get(cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type,
                                       std::vector<Value> values) const {
    std::int64_t count = 0;
    require(api_.cudnnBackendGetAttribute(raw_, name, type, std::ssize(values), &count,
                                          static_cast<void*>(values.data())));
    values.resize(std::min(values.size(), static_cast<std::size_t>(count)));
    return values;
  }

 private:
  const DnnApi& api_;
  cudnnBackendDescriptor_t raw_ = nullptr;
};

/// Its functions throw DnnFailure.
class DnnGraph {
 public:
  using Sizes = std::vector<std::int64_t>;

  struct Value {
    const DnnDescriptor& tensor;
    Sizes shape;
  };

  explicit DnnGraph(const DnnApi& api) : api_(api) {}

  // `run` takes an address for each of these, in their order.
  Value array(cudnnDataType_t type, const gpu::Array& array);
  /// A float32 in the host's memory, for tensors of rank 4.
  Value number();

  /// A value that is never stored.
  Value inner(cudnnDataType_t type, const Sizes& shape);

  // These give their `result`.
  Value matmul(const Value& a, const Value& b, Value result);
  Value reduce(cudnnReduceTensorOp_t how, const Value& x, Value result);
  /// It computes in the result's `type`. `axis` is for CUDNN_POINTWISE_GEN_INDEX.
  Value pointwise(cudnnPointwiseMode_t mode, std::initializer_list<Value> inputs,
                  cudnnDataType_t type = CUDNN_DATA_FLOAT, std::int64_t axis = -1);
  Value divide(const Value& a, const Value& b, Value result);
  void correlate(const gpu::Correlation& job, const Value& x, const Value& weight, const Value& y);

  struct Demands {
    bool allows_matrix_cores;
    std::int64_t most_workspace_bytes;
  };
  /// Takes the first engine that cuDNN suggests whose results are exact enough, and the same in
  /// each run. Returns false if there is none.
  bool choose_plan(cudnnHandle_t handle, Demands demands);

  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }
  void run(cudnnHandle_t handle, const std::vector<void*>& addresses, void* workspace) const;

 private:
  DnnDescriptor& add(cudnnBackendDescriptorType_t type) {
    return descriptors_.emplace_back(api_, type);
  }
  DnnDescriptor& add_operation(cudnnBackendDescriptorType_t type);
  DnnDescriptor& add_tensor(cudnnDataType_t type, const Sizes& shape, const Sizes& strides,
                            std::int64_t alignment);
  void add_pointwise(cudnnPointwiseMode_t mode, std::initializer_list<Value> inputs,
                     const Value& result, cudnnDataType_t type, std::int64_t axis);
  [[nodiscard]] bool is_exact(const DnnDescriptor& config, bool allows_matrix_cores) const;
  bool try_config(cudnnHandle_t handle, const DnnDescriptor& config, Demands demands);

  const DnnApi& api_;
  /// A plan may refer to all that it was made from.
  std::deque<DnnDescriptor> descriptors_;
  std::vector<cudnnBackendDescriptor_t> operations_;
  std::int64_t tensor_count_ = 0;
  Sizes bound_ids_;
  std::unique_ptr<DnnDescriptor> plan_;
  std::size_t workspace_bytes_ = 0;
};

/// As cuDNN needs to know it: up to 16 bytes.
inline std::int64_t alignment_of(const void* address) {
  const std::int64_t bits = 16 | reinterpret_cast<std::intptr_t>(address);
  return bits & -bits;
}

}  // namespace tenon::cuda
