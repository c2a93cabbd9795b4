/* The C ABI of graphs with named inputs, outputs and parameters, and of their files. */
#ifndef TENON_C_GRAPH_H
#define TENON_C_GRAPH_H

#include <tenon/c/compile.h>
#include <tenon/c/files.h>

/** A captured function or a loaded model. Only its parameters' elements and gradients change. */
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

enum { TENON_WEIGHTS_TRAINABLE = 1, TENON_WEIGHTS_CONSTANT = 2 };

typedef struct TenonGraphLoadOptions {
  size_t size;
  const TenonDevice* device; /**< Where all of it goes, or NULL for the default one. */
  /** With zero, a graph file's are as they were saved, and another format's are constants. */
  int64_t weights;
  /** If not zero, weights are constants and mapped as by TenonLoadOptions, unless trainable. */
  int64_t map;
} TenonGraphLoadOptions;

/** Reads and checks a graph file, or a file of a plugin's format. `options` may be NULL. */
TENON_API TenonError* tenon_graph_load(TenonRuntime* runtime, const char* path,
                                       const TenonGraphLoadOptions* options, TenonGraph** result);
/** The same for the bytes of a file of a plugin's format, which are not needed afterwards. */
TENON_API TenonError* tenon_graph_load_bytes(TenonRuntime* runtime, const void* bytes, size_t count,
                                             const TenonGraphLoadOptions* options,
                                             TenonGraph** result);
TENON_API void tenon_graph_retain(TenonGraph* graph);
TENON_API void tenon_graph_release(TenonGraph* graph);

/** Saves the graph and its parameters' present values, atomically, in the format that it had. */
TENON_API TenonError* tenon_graph_save(const TenonGraph* graph, const char* path);

/** An input or an output. */
typedef struct TenonGraphPort {
  const char* name;
  TenonDType dtype;
  int32_t rank;
  const int64_t* shape; /**< -1 stands for any size. */
  TenonDevice device;
} TenonGraphPort;

enum { TENON_PORT_ANY_RANK = 1, TENON_PORT_ANY_DTYPE = 2 };

typedef struct TenonPortDetails {
  size_t size;
  const char* const* axis_names; /**< One for each axis, which may be empty. */
  uint64_t flags;
} TenonPortDetails;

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
  const TenonPortDetails* input_details;
  const TenonPortDetails* output_details;
  const TenonMetadataItem* metadata;
  size_t metadata_count;
  const char* const* paths; /**< The files from which it was loaded. */
  size_t path_count;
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
/** The same with inputs, on which a model without sizes runs to show its optimised parts. Without
 *  any it runs on zeros, and each open size is 1. */
TENON_API TenonError* tenon_graph_format_for(const TenonGraph* graph, uint64_t flags,
                                             const TenonNamedTensor* inputs, size_t input_count,
                                             char** result);

#endif
