// Convolution and attention in cuDNN.
#include "cudnn.hpp"

#include <limits>
#include <map>
#include <mutex>
#include <numeric>

#include "backend/process_settings.hpp"
#include "cudnn_graph.hpp"

namespace tenon::cuda {
namespace {

using Sizes = DnnGraph::Sizes;

cudnnDataType_t dnn_type_of(DType dtype) {
  switch (dtype) {
    case DType::float16: return CUDNN_DATA_HALF;
    case DType::bfloat16: return CUDNN_DATA_BFLOAT16;
    case DType::float32: return CUDNN_DATA_FLOAT;
    default: return CUDNN_DATA_DOUBLE;
  }
}

/// The operations that cuDNN's documentation gives for fused flash attention. Its engines know them
/// by this pattern, in which the logarithm of each row's sum is computed even if nothing needs it.
void add_attention(DnnGraph& graph, const gpu::PlainAttention& job) {
  const cudnnDataType_t type = dnn_type_of(job.dtype);
  gpu::Array transposed = job.key;
  std::swap(transposed.shape[2], transposed.shape[3]);
  std::swap(transposed.strides[2], transposed.strides[3]);
  const auto query = graph.array(type, job.query);
  const auto key = graph.array(type, transposed);
  const auto value = graph.array(type, job.value);
  const auto result = graph.array(type, job.result);
  const Sizes pairs{query.shape[0], query.shape[1], query.shape[2], key.shape[3]};
  const Sizes rows{query.shape[0], query.shape[1], query.shape[2], 1};

  const auto dots = graph.matmul(query, key, graph.inner(CUDNN_DATA_FLOAT, pairs));
  const auto scaled = graph.pointwise(CUDNN_POINTWISE_MUL, {dots, graph.number()});
  const auto hide_later_keys = [&] {
    const auto row = graph.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scaled}, CUDNN_DATA_INT32, 2);
    const auto column = graph.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scaled}, CUDNN_DATA_INT32, 3);
    const auto is_seen = graph.pointwise(CUDNN_POINTWISE_CMP_GE, {row, column}, CUDNN_DATA_BOOLEAN);
    return graph.pointwise(CUDNN_POINTWISE_BINARY_SELECT, {scaled, graph.number(), is_seen});
  };
  const auto scores = job.is_causal ? hide_later_keys() : scaled;
  const auto peaks =
      graph.reduce(CUDNN_REDUCE_TENSOR_MAX, scores, graph.inner(CUDNN_DATA_FLOAT, rows));
  const auto weights =
      graph.pointwise(CUDNN_POINTWISE_EXP, {graph.pointwise(CUDNN_POINTWISE_SUB, {scores, peaks})});
  const auto totals =
      graph.reduce(CUDNN_REDUCE_TENSOR_ADD, weights, graph.inner(CUDNN_DATA_FLOAT, rows));
  graph.pointwise(CUDNN_POINTWISE_ADD, {peaks, graph.pointwise(CUDNN_POINTWISE_LOG, {totals})});
  graph.matmul(graph.divide(weights, totals, graph.inner(type, pairs)), value, result);
}

/// One call: all on which its plan depends, and the addresses that the plan takes.
struct Request {
  Request(DType of, std::int64_t variant, std::initializer_list<const gpu::Array*> arrays)
      : dtype(of), key{static_cast<std::int64_t>(of), variant} {
    for (const gpu::Array* array : arrays) {
      add(array->shape);
      add(array->strides);
      key.push_back(alignment_of(array->data));
      addresses.push_back(array->data);
      bytes += std::reduce(array->shape.begin(), array->shape.end(),
                           static_cast<std::int64_t>(size_of(of)), std::multiplies());
    }
  }

  void add(const Sizes& sizes) { key.insert(key.end(), sizes.begin(), sizes.end()); }

  DType dtype;
  Sizes key;
  std::vector<void*> addresses;
  std::int64_t bytes = 0;
};

class Cudnn final : public Dnn {
 public:
  Cudnn(support::Library library, int device, bool tf32)
      : device_(device), tf32_(tf32), state_(std::make_unique<State>(DnnApi{library})) {}
  Cudnn(const Cudnn&) = delete;
  Cudnn& operator=(const Cudnn&) = delete;

  ~Cudnn() override {
    if (state_->handle == nullptr) return;
    if (support::is_exiting<Cudnn>()) {
      std::ignore = state_.release();
      return;
    }
    state_->graphs.clear();
    state_->api.cudnnDestroy(state_->handle);
  }

  bool correlate(CUstream stream, const gpu::Correlation& job,
                 const gpu::Scratch& scratch) override {
    Request request(job.dtype, job.gives_weight ? 1 : 0, {&job.x, &job.weight, &job.y});
    for (const Sizes* list : {&job.stride, &job.dilation, &job.padding_before, &job.padding_after})
      request.add(*list);
    return run("convolve", stream, request, scratch, [&](DnnGraph& graph) {
      const cudnnDataType_t type = dnn_type_of(job.dtype);
      const auto x = graph.array(type, job.x);
      const auto weight = graph.array(type, job.weight);
      graph.correlate(job, x, weight, graph.array(type, job.y));
    });
  }

  bool attend(CUstream stream, const gpu::PlainAttention& job,
              const gpu::Scratch& scratch) override {
    Request request(job.dtype, job.is_causal ? 3 : 2,
                    {&job.query, &job.key, &job.value, &job.result});
    alignas(16) float scale = job.scale;
    alignas(16) float hidden = -std::numeric_limits<float>::infinity();
    request.addresses.push_back(&scale);
    if (job.is_causal) request.addresses.push_back(&hidden);
    return run("attend", stream, request, scratch,
               [&](DnnGraph& graph) { add_attention(graph, job); });
  }

 private:
  /// Queued work may need a plan's code, so none is ever dropped. Further shapes are declined.
  static constexpr std::size_t most_graphs = 4096;

  struct State {
    explicit State(const DnnApi& functions) : api(functions) {}

    DnnApi api;
    cudnnHandle_t handle = nullptr;
    /// Null where cuDNN has no plan.
    std::map<Sizes, std::unique_ptr<DnnGraph>> graphs;
  };

  /// A handle serves one thread at a time, and any stream, as each call brings its own workspace.
  template <class Build>
  bool run(const char* action, CUstream stream, const Request& request, const gpu::Scratch& scratch,
           const Build& build) try {
    std::unique_lock lock(mutex_);
    const DnnGraph* const graph = graph_for(request, build);
    if (graph == nullptr) return false;
    lock.unlock();
    void* const workspace =
        graph->workspace_bytes() != 0 ? scratch(graph->workspace_bytes()) : nullptr;
    lock.lock();
    require(state_->api.cudnnSetStream(state_->handle, stream));
    graph->run(state_->handle, request.addresses, workspace);
    return true;
  } catch (const DnnFailure& failure) {
    fail_in_library(device_, action, state_->api.cudnnGetErrorString(failure.status),
                    lacks_memory(failure));
  }

  template <class Build>
  const DnnGraph* graph_for(const Request& request, const Build& build) {
    auto& graphs = state_->graphs;
    if (!graphs.empty() && support::is_exiting<Cudnn>()) return nullptr;
    if (const auto known = graphs.find(request.key); known != graphs.end())
      return known->second.get();
    if (graphs.size() == most_graphs) return nullptr;
    // Some of its engines compile with NVRTC.
    const gpu::KeepProcessSettings keep;
    if (state_->handle == nullptr) {
      cudnnHandle_t handle = nullptr;
      require(state_->api.cudnnCreate(&handle));
      state_->handle = handle;
    }
    auto graph = std::make_unique<DnnGraph>(state_->api);
    try {
      build(*graph);
      constexpr std::int64_t least_workspace = 32 << 20;
      const DnnGraph::Demands demands{
          .allows_matrix_cores = tf32_ || request.dtype != DType::float32,
          .most_workspace_bytes = std::max(2 * request.bytes, least_workspace)};
      if (!graph->choose_plan(state_->handle, demands)) graph.reset();
    } catch (const DnnFailure& failure) {
      if (lacks_memory(failure)) throw;
      graph.reset();
    }
    // Its engines' libraries are loaded by now.
    support::is_exiting<Cudnn>();
    return graphs.emplace(request.key, std::move(graph)).first->second.get();
  }

  static bool lacks_memory(const DnnFailure& failure) {
    return failure.status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
           failure.status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
  }

  int device_;
  bool tf32_;
  std::mutex mutex_;
  std::unique_ptr<State> state_;
};

}  // namespace

std::unique_ptr<Dnn> make_dnn(support::Library cudnn, int device, bool tf32) {
  return std::make_unique<Cudnn>(cudnn, device, tf32);
}

}  // namespace tenon::cuda
