/* A host in plain C: it wraps an array, calls an op by name and prints the result. */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

/* A function that can fail returns an error, or NULL. What happens then is the host's choice. */
static void check(TenonError* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", tenon_error_message(error));
  tenon_error_free(error);
  exit(EXIT_FAILURE);
}

int main(void) {
  TenonRuntime* runtime = NULL;
  check(tenon_runtime_new(NULL, &runtime));

  /* Structs start with their size, and zero is the default of every other member. */
  float values[2][3] = {{1, 2, 3}, {4, 5, 6}};
  const int64_t shape[] = {2, 3};
  const TenonLayout layout = {
      .size = sizeof layout, .dtype = TENON_FLOAT32, .rank = 2, .shape = shape};
  const TenonLoan loan = {.size = sizeof loan, .data = values};
  TenonTensor* matrix = NULL;
  check(tenon_tensor_wrap(runtime, &layout, &loan, &matrix));

  /* sum(matrix, axis=1) */
  const int64_t axes[] = {1};
  const TenonValue input = {.kind = TENON_KIND_TENSOR, .as.tensor = matrix};
  const TenonAttribute axis = {"axis", {.kind = TENON_KIND_INTEGERS, .as.integers = {axes, 1}}};
  TenonArguments call = {.size = sizeof call,
                         .inputs = &input,
                         .input_count = 1,
                         .attributes = &axis,
                         .attribute_count = 1};
  check(tenon_op_id("sum", &call.op));
  TenonTensor* sums = NULL;
  check(tenon_call(&call, &sums));

  double totals[2];
  check(tenon_tensor_read(sums, TENON_FLOAT64, totals));
  printf("The rows add up to %g and %g.\n", totals[0], totals[1]);

  tenon_tensor_release(sums);
  tenon_tensor_release(matrix);
  tenon_runtime_release(runtime);
  return EXIT_SUCCESS;
}
