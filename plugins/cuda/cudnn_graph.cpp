// Builds graphs of operations in cuDNN's backend API, and finds plans for them.
#include "cudnn_graph.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace tenon::cuda {

DnnDescriptor& DnnGraph::add_tensor(cudnnDataType_t type, const Sizes& shape, const Sizes& strides,
                                    std::int64_t alignment) {
  return add(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, ++tensor_count_)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, alignment);
}

DnnDescriptor& DnnGraph::add_operation(cudnnBackendDescriptorType_t type) {
  DnnDescriptor& operation = add(type);
  operations_.push_back(operation.raw());
  return operation;
}

DnnGraph::Value DnnGraph::array(cudnnDataType_t type, const gpu::Array& array) {
  DnnDescriptor& tensor = add_tensor(type, array.shape, array.strides, alignment_of(array.data));
  bound_ids_.push_back(tensor_count_);
  return {tensor.finalize(), array.shape};
}

DnnGraph::Value DnnGraph::number() {
  const Sizes ones(4, 1);
  DnnDescriptor& tensor = add_tensor(CUDNN_DATA_FLOAT, ones, ones, 16);
  bound_ids_.push_back(tensor_count_);
  return {tensor.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true).finalize(), ones};
}

DnnGraph::Value DnnGraph::inner(cudnnDataType_t type, const Sizes& shape) {
  Sizes strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::int64_t{1},
                      std::multiplies());
  return {add_tensor(type, shape, strides, 16)
              .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, true)
              .finalize(),
          shape};
}

DnnGraph::Value DnnGraph::matmul(const Value& a, const Value& b, Value result) {
  const DnnDescriptor& settings =
      add(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
          .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .finalize();
  add_operation(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.tensor)
      .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.tensor)
      .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, result.tensor)
      .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, settings)
      .finalize();
  return result;
}

DnnGraph::Value DnnGraph::reduce(cudnnReduceTensorOp_t how, const Value& x, Value result) {
  const DnnDescriptor& settings =
      add(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, how)
          .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .finalize();
  add_operation(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.tensor)
      .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result.tensor)
      .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, settings)
      .finalize();
  return result;
}

void DnnGraph::add_pointwise(cudnnPointwiseMode_t mode, std::initializer_list<Value> inputs,
                             const Value& result, cudnnDataType_t type, std::int64_t axis) {
  DnnDescriptor& settings = add(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                                .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
                                .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, type);
  if (axis >= 0) settings.set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, axis);
  DnnDescriptor& operation =
      add_operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, settings.finalize())
          .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result.tensor);
  constexpr std::array names{CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                             CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                             CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  for (std::size_t i = 0; const Value& input : inputs) operation.set(names.at(i++), input.tensor);
  operation.finalize();
}

DnnGraph::Value DnnGraph::pointwise(cudnnPointwiseMode_t mode, std::initializer_list<Value> inputs,
                                    cudnnDataType_t type, std::int64_t axis) {
  Value result = inner(type, inputs.begin()->shape);
  add_pointwise(mode, inputs, result, type, axis);
  return result;
}

DnnGraph::Value DnnGraph::divide(const Value& a, const Value& b, Value result) {
  add_pointwise(CUDNN_POINTWISE_DIV, {a, b}, result, CUDNN_DATA_FLOAT, -1);
  return result;
}

void DnnGraph::correlate(const gpu::Correlation& job, const Value& x, const Value& weight,
                         const Value& y) {
  const bool is_double = job.dtype == DType::float64;
  const DnnDescriptor& settings =
      add(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
               is_double ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION)
          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64,
               std::int64_t{std::ssize(job.stride)})
          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, job.padding_before)
          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, job.padding_after)
          .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, job.dilation)
          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, job.stride)
          .finalize();

  struct Names {
    cudnnBackendDescriptorType_t operation;
    cudnnBackendAttributeName_t x, weight, y, settings, alpha, beta;
  };
  constexpr Names forward{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};
  constexpr Names backward{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA};
  const Names& names = job.gives_weight ? backward : forward;
  DnnDescriptor& operation = add_operation(names.operation)
                                 .set(names.x, x.tensor)
                                 .set(names.weight, weight.tensor)
                                 .set(names.y, y.tensor)
                                 .set(names.settings, settings);
  if (is_double) {
    operation.set(names.alpha, CUDNN_TYPE_DOUBLE, 1.0).set(names.beta, CUDNN_TYPE_DOUBLE, 0.0);
  } else {
    operation.set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F).set(names.beta, CUDNN_TYPE_FLOAT, 0.0F);
  }
  operation.finalize();
}

/// Transforms would also spread a NaN to results that do not depend on it.
bool DnnGraph::is_exact(const DnnDescriptor& config, bool allows_matrix_cores) const {
  const DnnDescriptor engine(api_, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  std::ignore = config.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                           std::vector{engine.raw()});
  const auto notes =
      engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                 std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT));
  return std::ranges::none_of(notes, [&](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
           note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC || note == CUDNN_NUMERICAL_NOTE_FFT ||
           note == CUDNN_NUMERICAL_NOTE_WINOGRAD ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !allows_matrix_cores);
  });
}

/// A suggestion is no promise that a plan can be made.
bool DnnGraph::try_config(cudnnHandle_t handle, const DnnDescriptor& config, Demands demands) {
  if (!is_exact(config, demands.allows_matrix_cores)) return false;
  auto plan = std::make_unique<DnnDescriptor>(api_, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan->set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
  if (api_.cudnnBackendFinalize(plan->raw()) != CUDNN_STATUS_SUCCESS) return false;
  const std::int64_t bytes =
      plan->get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, Sizes(1)).at(0);
  if (bytes > demands.most_workspace_bytes) return false;
  plan_ = std::move(plan);
  workspace_bytes_ = static_cast<std::size_t>(bytes);
  return true;
}

bool DnnGraph::choose_plan(cudnnHandle_t handle, Demands demands) {
  const DnnDescriptor& graph =
      add(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operations_)
          .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
          .finalize();
  const DnnDescriptor& heuristics =
      add(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
          .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
          .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A)
          .finalize();
  // Tenon's own kernel is likely to beat those that come later.
  constexpr int most_configs = 32;
  const std::size_t first = descriptors_.size();
  std::vector<cudnnBackendDescriptor_t> configs(most_configs);
  for (auto& config : configs) config = add(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).raw();
  const std::size_t count =
      heuristics.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, configs).size();
  for (std::size_t i = first; i < first + count; ++i) {
    if (!try_config(handle, descriptors_[i], demands)) continue;
    while (descriptors_.size() > i + 1) descriptors_.pop_back();
    return true;
  }
  return false;
}

void DnnGraph::run(cudnnHandle_t handle, const std::vector<void*>& addresses,
                   void* workspace) const {
  DnnDescriptor pack(api_, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, bound_ids_)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
      .finalize();
  require(api_.cudnnBackendExecute(handle, plan_->raw(), pack.raw()));
}

}  // namespace tenon::cuda
