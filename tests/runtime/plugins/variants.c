/* A plugin with one op, built once for each way in which the loader must treat plugins. */
#include <tenon/tenon.h>

#ifndef ABI_VERSION
#define ABI_VERSION TENON_ABI_VERSION
#endif

#ifndef DEVICE_TYPE
#define DEVICE_TYPE NULL
#endif

#ifdef ESCAPES
#define SUFFIX "\033[2J\302\233"
#else
#define SUFFIX ""
#endif

#ifdef UNRESOLVED
void tenon_function_of_a_later_release(void);
#endif

static TenonError* identity(void* state, TenonCall* call) {
  (void)state;
  return tenon_call_return(call, call->inputs[0]);
}

static TenonError* initialize(void* state, TenonRegistry* registry) {
  const TenonParameter input = {.size = sizeof(input), .name = "x"};
  const TenonOp op = {.size = sizeof(op),
                      .name = NAME ".identity",
                      .doc = "Its input." SUFFIX,
                      .inputs = &input,
                      .input_count = 1,
                      .definition = {identity, state}};
  TenonError* error = tenon_register_op(registry, &op);
#ifdef UNRESOLVED
  tenon_function_of_a_later_release();
#endif
#ifdef FAILURE
  if (error == NULL) error = tenon_error_new(FAILURE, "the widget is missing" SUFFIX);
#endif
  return error;
}

#ifdef FOREIGN
#define tenon_plugin some_other_entry /* NOLINT(readability-identifier-naming) */
#endif

const TenonPlugin* tenon_plugin(void) {
  static const TenonPlugin plugin = {sizeof(plugin), ABI_VERSION, NAME,       "2.1" SUFFIX,
                                     initialize,     NULL,        DEVICE_TYPE};
  return &plugin;
}
