// A mock of cuDNN's backend API, in the same library as the mock libcuda. It interprets a graph's
// operations one by one. cudnn_proxy.c asks the real library whether it would take them.
#pragma GCC visibility push(default)
#include <cudnn_graph.h>
#pragma GCC visibility pop

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>
#include <vector>

#include "elements.hpp"

#define REFUSAL CUDNN_STATUS_BAD_PARAM

namespace {

using mock::DType;
using Sizes = std::vector<std::int64_t>;

/// Each value of an attribute is kept as a word. Descriptors must outlive those that name them.
struct Descriptor {
  cudnnBackendDescriptorType_t type;
  std::map<int, Sizes> attributes{};
  bool is_final = false;

  [[nodiscard]] bool has(int name) const { return attributes.contains(name); }
  [[nodiscard]] const Sizes& list(int name) const { return attributes.at(name); }
  [[nodiscard]] std::int64_t number(int name) const { return list(name).at(0); }
  [[nodiscard]] const Descriptor& operator[](int name) const {
    return *reinterpret_cast<const Descriptor*>(number(name));
  }
};

/// The engines that it suggests, in this order, by their one numerical note.
constexpr std::array engines{CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
                             CUDNN_NUMERICAL_NOTE_TENSOR_CORE,
                             CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP};
constexpr std::int64_t workspace_bytes = 1000;

/// Calls `visit(index)` for each index of a shape, in row-major order.
template <class Visit>
void for_each_index(const Sizes& shape, const Visit& visit) {
  Sizes index(shape.size());
  for (std::size_t axis = 1; axis != 0;) {
    visit(index);
    for (axis = shape.size(); axis != 0 && ++index[axis - 1] == shape[axis - 1]; --axis)
      index[axis - 1] = 0;
  }
}

/// A tensor's numbers. An axis of size 1 broadcasts.
struct Dense {
  explicit Dense(const Descriptor& tensor, double fill = 0)
      : shape(tensor.list(CUDNN_ATTR_TENSOR_DIMENSIONS)),
        numbers(std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()), fill) {
  }

  double& operator[](const Sizes& index) {
    std::int64_t place = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      place = (place * shape[axis]) + (shape[axis] == 1 ? 0 : index[axis]);
    return numbers.at(place);
  }

  Sizes shape;
  std::vector<double> numbers;
};

class Interpreter {
 public:
  explicit Interpreter(const Descriptor& pack) {
    for (std::size_t i = 0; const std::int64_t id : pack.list(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS)) {
      addresses_[id] =
          reinterpret_cast<void*>(pack.list(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(i++));
    }
  }

  void run(const Descriptor& op) {
    switch (op.type) {
      case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: return multiply(op);
      case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: return reduce(op);
      case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return map(op);
      case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
        return correlate(op[CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC],
                         op[CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X],
                         op[CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W],
                         op[CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y], false);
      default:
        mock_enter("weight_gradients");
        return correlate(op[CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC],
                         op[CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X],
                         op[CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW],
                         op[CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY], true);
    }
  }

 private:
  /// Calls `visit(data, dtype, offset, index)` for each element of a tensor that is in memory.
  template <class Visit>
  void for_each_stored(const Descriptor& tensor, const Visit& visit) {
    if (tensor.has(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) return;
    const std::map<std::int64_t, DType> dtypes{{CUDNN_DATA_HALF, DType::float16},
                                               {CUDNN_DATA_BFLOAT16, DType::bfloat16},
                                               {CUDNN_DATA_FLOAT, DType::float32},
                                               {CUDNN_DATA_DOUBLE, DType::float64}};
    const DType dtype = dtypes.at(tensor.number(CUDNN_ATTR_TENSOR_DATA_TYPE));
    void* const data = addresses_.at(tensor.number(CUDNN_ATTR_TENSOR_UNIQUE_ID));
    const Sizes& strides = tensor.list(CUDNN_ATTR_TENSOR_STRIDES);
    std::int64_t offset = 0;
    for_each_index(tensor.list(CUDNN_ATTR_TENSOR_DIMENSIONS), [&](const Sizes& index) {
      offset = std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
      visit(data, dtype, offset, index);
    });
    mock_require(
        reinterpret_cast<std::intptr_t>(data) % tensor.number(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) ==
                0 &&
            tensor.has(CUDNN_ATTR_TENSOR_IS_BY_VALUE) !=
                mock::is_on_device(data, dtype, offset + 1),
        "cudnnBackendExecute", "aligned tensors on the device, and numbers on the host");
  }

  Dense& read(const Descriptor& tensor) {
    Dense& dense = values_.try_emplace(&tensor, tensor).first->second;
    for_each_stored(tensor, [&](void* data, DType dtype, std::int64_t offset, const Sizes& index) {
      dense[index] = mock::load(data, dtype, offset);
    });
    return dense;
  }

  void write(const Descriptor& tensor, Dense dense) {
    for_each_stored(tensor, [&](void* data, DType dtype, std::int64_t offset, const Sizes& index) {
      mock::store(data, dtype, offset, dense[index]);
    });
    values_.insert_or_assign(&tensor, std::move(dense));
  }

  /// The right factor may have fewer heads.
  void multiply(const Descriptor& op) {
    Dense &a = read(op[CUDNN_ATTR_OPERATION_MATMUL_ADESC]),
          &b = read(op[CUDNN_ATTR_OPERATION_MATMUL_BDESC]);
    Dense c(op[CUDNN_ATTR_OPERATION_MATMUL_CDESC]);
    for_each_index(c.shape, [&](const Sizes& i) {
      const double* const row = &a[{i[0], i[1], i[2], 0}];
      const double* const column = &b[{i[0], i[1] / (c.shape[1] / b.shape[1]), 0, i[3]}];
      double& sum = c[i];
      for (std::int64_t k = 0; k < a.shape[3]; ++k) sum += row[k] * column[k * b.shape[3]];
    });
    write(op[CUDNN_ATTR_OPERATION_MATMUL_CDESC], c);
  }

  void reduce(const Descriptor& op) {
    const bool adds = op[CUDNN_ATTR_OPERATION_REDUCTION_DESC].number(
                          CUDNN_ATTR_REDUCTION_OPERATOR) == CUDNN_REDUCE_TENSOR_ADD;
    Dense& x = read(op[CUDNN_ATTR_OPERATION_REDUCTION_XDESC]);
    Dense y(op[CUDNN_ATTR_OPERATION_REDUCTION_YDESC], adds ? 0 : -HUGE_VAL);
    for_each_index(x.shape,
                   [&](const Sizes& i) { y[i] = adds ? y[i] + x[i] : std::fmax(y[i], x[i]); });
    write(op[CUDNN_ATTR_OPERATION_REDUCTION_YDESC], y);
  }

  static double apply(std::int64_t mode, double x, double b, double t) {
    switch (mode) {
      case CUDNN_POINTWISE_ADD: return x + b;
      case CUDNN_POINTWISE_SUB: return x - b;
      case CUDNN_POINTWISE_MUL: return x * b;
      case CUDNN_POINTWISE_DIV: return x / b;
      case CUDNN_POINTWISE_EXP: return std::exp(x);
      case CUDNN_POINTWISE_LOG: return std::log(x);
      case CUDNN_POINTWISE_CMP_GE: return x >= b ? 1 : 0;
      default: return t != 0 ? x : b;
    }
  }

  void map(const Descriptor& op) {
    const Descriptor& settings = op[CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR];
    const auto operand = [&](int name) {
      return &read(op[op.has(name) ? name : CUDNN_ATTR_OPERATION_POINTWISE_XDESC]);
    };
    Dense *x = operand(CUDNN_ATTR_OPERATION_POINTWISE_XDESC),
          *b = operand(CUDNN_ATTR_OPERATION_POINTWISE_BDESC),
          *t = operand(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    Dense y(op[CUDNN_ATTR_OPERATION_POINTWISE_YDESC]);
    const std::int64_t mode = settings.number(CUDNN_ATTR_POINTWISE_MODE);
    for_each_index(y.shape, [&](const Sizes& i) {
      y[i] = mode == CUDNN_POINTWISE_GEN_INDEX
                 ? static_cast<double>(i[settings.number(CUDNN_ATTR_POINTWISE_AXIS)])
                 : apply(mode, (*x)[i], (*b)[i], (*t)[i]);
    });
    write(op[CUDNN_ATTR_OPERATION_POINTWISE_YDESC], y);
  }

  void correlate(const Descriptor& settings, const Descriptor& of_x, const Descriptor& of_weight,
                 const Descriptor& of_y, bool gives_weight) {
    Dense& x = read(of_x);
    Dense weight = gives_weight ? Dense(of_weight) : read(of_weight);
    Dense y = gives_weight ? read(of_y) : Dense(of_y);
    const Sizes &stride = settings.list(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
                &dilation = settings.list(CUDNN_ATTR_CONVOLUTION_DILATIONS),
                &before = settings.list(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
                &after = settings.list(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS);
    for (std::size_t k = 0; k < stride.size(); ++k) {
      const std::int64_t spare =
          x.shape[k + 2] + before[k] + after[k] - ((weight.shape[k + 2] - 1) * dilation[k]) - 1;
      mock_require(stride.size() >= 2 && std::min({spare, before[k], after[k]}) >= 0 &&
                       y.shape[k + 2] == (spare / stride[k]) + 1,
                   "cudnnBackendExecute", "sizes that agree with the padding");
    }
    const std::int64_t outputs = weight.shape[0] / (x.shape[1] / weight.shape[1]);
    Sizes taps = weight.shape;
    taps[0] = 1;
    for_each_index(y.shape, [&](const Sizes& window) {
      for_each_index(taps, [&](Sizes tap) {
        Sizes place{window[0], (window[1] / outputs * taps[1]) + tap[1]};
        for (std::size_t k = 0; k < stride.size(); ++k) {
          place.push_back((window[k + 2] * stride[k]) + (tap[k + 2] * dilation[k]) - before[k]);
          if (place.back() < 0 || place.back() >= x.shape[k + 2]) return;
        }
        tap[0] = window[1];
        (gives_weight ? weight[tap] : y[window]) +=
            x[place] * (gives_weight ? y[window] : weight[tap]);
      });
    });
    write(gives_weight ? of_weight : of_y, gives_weight ? weight : y);
  }

  std::map<std::int64_t, void*> addresses_;
  std::map<const Descriptor*, Dense> values_;
};

Descriptor& descriptor_of(cudnnBackendDescriptor_t raw) { return *static_cast<Descriptor*>(raw); }

}  // namespace

#define ENTER_DNN() \
  if (const int ordered = mock_enter(__func__)) return static_cast<cudnnStatus_t>(ordered)

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "A_STATUS"; }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  ENTER_DNN();
  REQUIRE(mock_current_device() >= 0);
  *handle = static_cast<cudnnHandle_t>(mock_make(mock_dnn, mock_current_device(), 1));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  REQUIRE(mock_owner(mock_dnn, handle, 1) == mock_current_device() &&
          mock_destroy(mock_dnn, handle));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  REQUIRE(mock_owner(mock_dnn, handle, 1) == mock_current_device() &&
          mock_is_stream_of(mock_current_device(), stream));
  mock_note("library_stream", reinterpret_cast<long long>(stream));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
  *descriptor = new Descriptor{type};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  delete &descriptor_of(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  REQUIRE(!descriptor_of(descriptor).is_final);
  constexpr std::array words{CUDNN_TYPE_INT64, CUDNN_TYPE_DOUBLE, CUDNN_TYPE_VOID_PTR,
                             CUDNN_TYPE_HANDLE, CUDNN_TYPE_BACKEND_DESCRIPTOR};
  std::size_t bytes = std::ranges::count(words, type) != 0 ? 8 : 4;
  if (type == CUDNN_TYPE_BOOLEAN) bytes = 1;
  Sizes& list = descriptor_of(descriptor).attributes[name] = Sizes(count);
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(&list[i], static_cast<const char*>(values) + (i * bytes), bytes);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  if (descriptor_of(descriptor).type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    if (const int ordered = mock_enter("plans")) return static_cast<cudnnStatus_t>(ordered);
  }
  descriptor_of(descriptor).is_final = true;
  return CUDNN_STATUS_SUCCESS;
}

// A config and its engine both have that engine's number and graph.
cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t /*type*/, int64_t wanted,
                                       int64_t* count, void* values) {
  const Descriptor& own = descriptor_of(descriptor);
  REQUIRE(own.is_final && wanted >= 1);
  *count = 1;
  auto* const descriptors = static_cast<Descriptor**>(values);
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    for (*count = 0; *count < std::min(wanted, std::ssize(engines)); ++*count) {
      descriptors[*count]->attributes = {
          {CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {*count}},
          {CUDNN_ATTR_ENGINE_OPERATION_GRAPH, own.list(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)}};
      descriptors[*count]->is_final = true;
    }
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    *descriptors[0] = own;
  } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    *static_cast<cudnnBackendNumericalNote_t*>(values) =
        engines.at(own.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
  } else {
    *static_cast<int64_t*>(values) = workspace_bytes;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  ENTER_DNN();
  const auto* workspace =
      reinterpret_cast<void*>(descriptor_of(pack).number(CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
  REQUIRE(mock_owner(mock_dnn, handle, 1) == mock_current_device() &&
          mock::is_on_device(workspace, DType::uint8, workspace_bytes));
  const Descriptor& config = descriptor_of(plan)[CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG];
  mock_note("engine", config.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
  if (mock_read("runs_kernels") == 0) return CUDNN_STATUS_SUCCESS;
  Interpreter interpreter(descriptor_of(pack));
  for (const std::int64_t op :
       config[CUDNN_ATTR_ENGINE_OPERATION_GRAPH].list(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    interpreter.run(*reinterpret_cast<const Descriptor*>(op));
  }
  return CUDNN_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
