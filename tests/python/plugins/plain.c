/* A plugin in C alone. The tests set NAME, VERSION and INTERFACE. It adds VERSION to each element. */
#include "ranvier/plugin.h"

static const char* infer(const void* state, RanvierInference* types) {
  (void)state;
  if (types->input_count != 1 || types->output_count != 1 || types->inputs[0].dtype != RANVIER_INT64) {
    return "it takes one tensor of int64, and gives one";
  }
  types->outputs[0] = types->inputs[0];
  return NULL;
}

static const char* run(const void* state, RanvierCall* call) {
  int64_t count = 1;
  (void)state;
  for (int axis = 0; axis < call->inputs[0].rank; ++axis) count *= call->inputs[0].shape[axis];
  for (int64_t i = 0; i < count; ++i)
    ((int64_t*)call->outputs[0].data)[i] = ((int64_t*)call->inputs[0].data)[i] + VERSION;
  return NULL;
}

RANVIER_PLUGIN_ENTRY {
  static const RanvierOperator operators[] = {{NAME, "test", VERSION, 0, NULL, NULL, infer, run, NULL}};
  static const RanvierPlugin plugin = {INTERFACE, 1, operators};
  return &plugin;
}
