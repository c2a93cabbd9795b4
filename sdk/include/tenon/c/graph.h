/* The C ABI of graphs with named inputs, outputs and parameters, and of their files. */
#ifndef TENON_C_GRAPH_H
#define TENON_C_GRAPH_H

#include <tenon/c/compile.h>

/** A captured function. It never changes, but for its parameters' elements and gradients. */
typedef struct TenonGraph TenonGraph;

typedef struct TenonNamedTensor {
  const char* name;
  TenonTensor* tensor;
} TenonNamedTensor;

/** Names, in order. What has none, or an empty one, gets a default. */
typedef struct TenonCaptureOptions {
  size_t size;
  const char* const* inputs; /**< For the arguments that are not NULL. */
  size_t input_count;
  const char* const* outputs;
  size_t output_count;
  /** Tensors that the function closes over. Any others follow them. */
  const TenonNamedTensor* parameters;
  size_t parameter_count;
} TenonCaptureOptions;

/** Captures a call, with the recording of gradients switched on. `options` may be NULL. */
TENON_API TenonError* tenon_graph_capture(const TenonFunctionCall* call,
                                          const TenonCaptureOptions* options, TenonGraph** result);

typedef struct TenonGraphLoadOptions {
  size_t size;
  const TenonDevice* device; /**< Where all of it goes, or NULL for the default one. */
  int64_t frozen;            /**< If not zero, the parameters become constants. */
  int64_t map;               /**< The same, and the file is mapped as by TenonLoadOptions. */
} TenonGraphLoadOptions;

/** Reads and checks a file. `options` may be NULL. */
TENON_API TenonError* tenon_graph_load(TenonRuntime* runtime, const char* path,
                                       const TenonGraphLoadOptions* options, TenonGraph** result);
TENON_API void tenon_graph_retain(TenonGraph* graph);
TENON_API void tenon_graph_release(TenonGraph* graph);

/** Saves the graph and its parameters' present values, atomically. */
TENON_API TenonError* tenon_graph_save(const TenonGraph* graph, const char* path);

/** An input or an output. */
typedef struct TenonGraphPort {
  const char* name;
  TenonDType dtype;
  int32_t rank;
  const int64_t* shape;
  TenonDevice device;
} TenonGraphPort;

typedef struct TenonGraphContents {
  size_t size;
  const TenonGraphPort* inputs;
  size_t input_count;
  const TenonGraphPort* outputs;
  size_t output_count;
  const TenonNamedTensor* parameters; /**< The tensors that each run reads. */
  size_t parameter_count;
  /** The parameters but for those that pass their gradients on, as a view of another does. */
  const TenonNamedTensor* leaves;
  size_t leaf_count;
} TenonGraphContents;

/** They live as long as the graph. */
TENON_API const TenonGraphContents* tenon_graph_contents(const TenonGraph* graph);

/** Takes each input once, in any order, and gives the outputs in theirs. */
TENON_API TenonError* tenon_graph_run(const TenonGraph* graph, const TenonNamedTensor* inputs,
                                      size_t input_count, TenonTensorList* results);

enum {
  /** After the passes, as it would run in this thread's mode on inputs that need no gradient. */
  TENON_GRAPH_OPTIMIZED = 1,
  TENON_GRAPH_DOT = 2 /**< In Graphviz's language. */
};

/** The graph as text for people. Free it with tenon_text_free. */
TENON_API TenonError* tenon_graph_format(const TenonGraph* graph, uint64_t flags, char** result);

#endif
