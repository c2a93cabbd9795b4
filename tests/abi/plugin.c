/* A plugin written for version 1 of the ABI. Every later library must run it as it is. */
#include <tenon/tenon.h>

static TenonError* shape_rule(void* state, TenonCall* call) {
  const TenonTensor* x = call->inputs[0];
  (void)state;
  return tenon_call_declare(call, x->dtype, x->rank, x->shape);
}

static TenonError* scale(void* state, TenonCall* call) {
  const float* x = call->inputs[0]->data;
  float* y = call->outputs[0]->data;
  const float factor = (float)call->attributes[0].as.real;
  (void)state;
  for (int64_t i = 0; i < call->outputs[0]->count; ++i) y[i] = x[i] * factor;
  return NULL;
}

static TenonError* initialize(void* state, TenonRegistry* registry) {
  const TenonParameter x = {.size = sizeof x, .name = "x"};
  const TenonParameter factor = {.size = sizeof factor, .name = "factor", .kind = TENON_KIND_REAL};
  const TenonOp op = {.size = sizeof op,
                      .name = "frozen.scale",
                      .doc = "x times a factor.",
                      .inputs = &x,
                      .input_count = 1,
                      .attributes = &factor,
                      .attribute_count = 1,
                      .shape_rule = {.function = shape_rule}};
  const TenonKernel kernel = {.size = sizeof kernel,
                              .op = op.name,
                              .device_type = "cpu",
                              .dtypes = 1U << TENON_FLOAT32,
                              .flags = TENON_KERNEL_CONTIGUOUS,
                              .run = scale};
  TenonError* error = tenon_register_op(registry, &op);
  (void)state;
  return error != NULL ? error : tenon_register_kernel(registry, &kernel);
}

const TenonPlugin* tenon_plugin(void) {
  static const TenonPlugin plugin = {.size = sizeof plugin,
                                     .abi_version = TENON_ABI_VERSION,
                                     .name = "frozen",
                                     .version = "1.0.0",
                                     .initialize = initialize};
  return &plugin;
}
