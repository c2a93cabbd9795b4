/* The C ABI of dynamic graphs: those without sizes, which a format builds from a model file.
 *
 * A node is a function that calls ordinary ops. The runtime captures runs of nodes for the shapes
 * that it meets, and keeps their plans. Small results of constants are computed during the capture,
 * so a node can read what others have worked out from shapes. Where a node reads data, or calls an
 * op whose sizes depend on data, the capture fails and the node runs eagerly between two plans.
 */
#ifndef TENON_C_DYNAMIC_GRAPH_H
#define TENON_C_DYNAMIC_GRAPH_H

#include <tenon/c/base.h>

typedef struct TenonDynamicGraph TenonDynamicGraph;

/** Values are numbered in the order in which they are added, from 1. Zero stands for none. */
typedef uint32_t TenonValueId;

/** What a value holds in one run: a tensor, a list of tensors, or nothing. All is borrowed. */
typedef struct TenonItem {
  TenonTensor* tensor;
  int64_t is_list;
  TenonTensor* const* members;
  size_t member_count;
} TenonItem;

/** Is given the outputs of a node or a graph, one by one. */
typedef struct TenonReceiver {
  TenonError* (*take)(void* state, const TenonItem* item);
  void* state;
} TenonReceiver;

enum {
  /** It is never computed beforehand, even if its inputs are constants. */
  TENON_NODE_NEVER_FOLDED = 1
};

typedef struct TenonNode {
  size_t size;
  const char* kind; /**< For listings and errors, as is the name. */
  const char* name;
  const TenonValueId* inputs;
  size_t input_count;
  size_t output_count;
  uint64_t flags;
  /** Gives at least `output_count` items, and writes into no tensor. It may be called from any
   *  thread, and must pass on the errors that it gets. Constants of at most 64 elements, and what
   * is computed from those alone, lie on the host whatever the graph's device. */
  TenonError* (*run)(void* state, const TenonItem* inputs, size_t input_count,
                     const TenonReceiver* outputs);
  void* state; /**< It must outlive the graph. */
} TenonNode;

/** The graph keeps the runtime alive. One thread builds it, and then any number may run it. */
TENON_API TenonError* tenon_dynamic_graph_new(TenonRuntime* runtime, const TenonDevice* device,
                                              TenonDynamicGraph** result);
TENON_API void tenon_dynamic_graph_free(TenonDynamicGraph* graph);

/** Inputs come before nodes. */
TENON_API TenonError* tenon_dynamic_graph_add_input(TenonDynamicGraph* graph, TenonValueId* result);
/** A frozen tensor is a constant. Any other is read in each run, and gets gradients. */
TENON_API TenonError* tenon_dynamic_graph_add_tensor(TenonDynamicGraph* graph, TenonTensor* tensor,
                                                     TenonValueId* result);
/** Gives its first output, which the others follow. A node of constants is computed at once. */
TENON_API TenonError* tenon_dynamic_graph_add_node(TenonDynamicGraph* graph, const TenonNode* node,
                                                   TenonValueId* result);
/** Ends the building, and drops what the outputs do not need. */
TENON_API TenonError* tenon_dynamic_graph_finish(TenonDynamicGraph* graph,
                                                 const TenonValueId* outputs, size_t output_count);

/** For a node that is a branch or a loop. During a capture the graph's nodes become part of it.
 *  Otherwise there is a plan for each value of the small frozen inputs, and no output is such. */
TENON_API TenonError* tenon_dynamic_graph_run(const TenonDynamicGraph* graph,
                                              const TenonItem* inputs, size_t input_count,
                                              const TenonReceiver* outputs);

#endif
