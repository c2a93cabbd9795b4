/* The C ABI for graph compilers: plugins that take over whole parts of a graph.
 *
 * Before a compiled function or a model is planned, each compiler in the config's order is shown
 * the nodes that are left for its device, and claims some. The runtime gathers those into connected
 * parts, and has each compiled. Whatever no compiler takes runs as it would without any.
 */
#ifndef TENON_C_COMPILER_H
#define TENON_C_COMPILER_H

#include <tenon/c/plugin.h>

/** In a node's inputs: an optional one that is left out. */
enum { TENON_VALUE_ABSENT = -1 };

/** A tensor of a graph. Its layout is not known until the graph runs. */
typedef struct TenonGraphValue {
  size_t size;
  TenonDType dtype;
  int32_t rank;
  const int64_t* shape;
  /** Frozen, in any layout, if the elements are the same in every run; or else NULL. It is on the
   *  graph's device, or like a number is a 0-d tensor on "cpu". */
  TenonTensor* constant;
} TenonGraphValue;

/** One call of an op, as the host or the model made it: no definition has been inlined. */
typedef struct TenonGraphNode {
  size_t size;
  const TenonOp* op;
  const TenonValue* attributes; /**< All that `op` declares, in its order. */
  const int32_t* inputs;        /**< Indices of values, with a list's members one by one. */
  size_t input_count;
  const int32_t* outputs;
  size_t output_count;
} TenonGraphNode;

/** Nodes on one device, in an order in which they can run. None has effects, writes in place, needs
 *  a gradient, touches an empty tensor, or depends on small constants alone. */
typedef struct TenonGraphView {
  size_t size;
  TenonRuntime* runtime;
  TenonDevice device;
  const TenonGraphValue* const* values;
  size_t value_count;
  const TenonGraphNode* const* nodes;
  size_t node_count;
  /** The values that are neither constant nor made by a node. */
  const int32_t* inputs;
  size_t input_count;
  /** Those of the nodes' values that are needed outside. */
  const int32_t* outputs;
  size_t output_count;
} TenonGraphView;

/** What a compiler has made of a part. */
typedef struct TenonCompiledPart {
  size_t size;
  void* state;
  /** As a kernel does, it fills the call's outputs from its inputs, which are those of the part and
   *  have any strides. Several threads may call it at once. It may return TENON_ERROR_DECLINED
   *  before it writes anything, and the part's nodes then run one by one. */
  TenonError* (*run)(void* state, TenonCall* call);
  /** Runs once no plan has the part, and before the plugin's own state ends. */
  void (*destroy)(void* state);
  /** For each output the strides in which `run` wants it, those of a row-major tensor with its axes
   *  permuted. They live as long as `state`. NULL, for one or for all, means row-major. */
  const int64_t* const* output_strides;
  /** About how much memory `state` holds. Caches of plans are bounded by that. */
  uint64_t bytes;
} TenonCompiledPart;

/** Any thread may call its functions. If one fails, the runtime warns once and does without it for
 *  those nodes; TENON_ERROR_DECLINED does the same in silence. */
typedef struct TenonGraphCompiler {
  size_t size;
  const char* device_type; /**< That of any backend, "cpu" included. */
  void* state;
  /** Sets the byte of each node that it wants, of `node_count` that start at zero. */
  TenonError* (*claim)(void* state, const TenonGraphView* graph, uint8_t* claimed);
  /** `result` comes zeroed, with its size set. The part and its constants outlive the result. */
  TenonError* (*compile)(void* state, const TenonGraphView* part, TenonCompiledPart* result);
  /** Gives what `argument_count` in TenonKernel does, for one op. The compiler sees the op as it
   * was then, and no call that gives a later argument. Without it, the count is zero for all. */
  size_t (*argument_count)(void* state, const char* op);
} TenonGraphCompiler;

/** The config's "compilers" knows it by the name of its plugin. */
TENON_API TenonError* tenon_register_compiler(TenonRegistry* registry,
                                              const TenonGraphCompiler* compiler);

#endif
