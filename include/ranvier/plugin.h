/* The interface of a plugin: a shared library that adds operators. It is C99, and a plugin links nothing of Ranvier's.
 *
 *     static const RanvierOperator operators[] = {{"Swish", "com.example", 1, 0, NULL, NULL, infer, run_cpu, NULL}};
 *
 *     RANVIER_PLUGIN_ENTRY {
 *       static const RanvierPlugin plugin = {RANVIER_PLUGIN_VERSION, 1, operators};
 *       return &plugin;
 *     }
 *
 * Every function of an operator gives NULL for success, or else a message, which is copied at once. Any of them may be
 * called from several threads together. Nothing that Ranvier passes in outlasts the call. plugin_cpp.h wraps all this
 * for C++. */
#ifndef RANVIER_PLUGIN_H
#define RANVIER_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

/* A later version only adds members at the ends of structures, and later releases load plugins of every version. */
#define RANVIER_PLUGIN_VERSION 1
#define RANVIER_MAX_RANK 16

#ifdef __cplusplus
extern "C" {
#endif

/* Element types are numbered as in ONNX, whose other types may be used too. A bool takes one byte, and so does each
 * element of a narrower type. */
enum {
  RANVIER_ABSENT = 0, /* an optional input that is left out */
  RANVIER_FLOAT32 = 1,
  RANVIER_UINT8 = 2,
  RANVIER_INT8 = 3,
  RANVIER_UINT16 = 4,
  RANVIER_INT16 = 5,
  RANVIER_INT32 = 6,
  RANVIER_INT64 = 7,
  RANVIER_STRING = 8,
  RANVIER_BOOL = 9,
  RANVIER_FLOAT16 = 10,
  RANVIER_FLOAT64 = 11,
  RANVIER_UINT32 = 12,
  RANVIER_UINT64 = 13,
  RANVIER_BFLOAT16 = 16
};

typedef struct RanvierString {
  const char* data;
  size_t size;
} RanvierString;

/* Dense and row-major. Strings are read as RanvierString, and written by RanvierCall's set_string. */
typedef struct RanvierTensor {
  int32_t dtype;
  int32_t rank;
  const int64_t* shape;
  void* data;
} RanvierTensor;

/* A number or a string is a scalar (int64, float32 or string), and a list of them is a vector. */
typedef struct RanvierAttribute {
  const char* name;
  RanvierTensor value;
} RanvierAttribute;

/* ---- Types and shapes, while an engine is built */

/* Stands for an integer that may be known only at run time. It is not that integer. */
typedef struct RanvierSize {
  int64_t id;
} RanvierSize;

typedef struct RanvierType {
  int32_t dtype;
  int32_t rank;
  RanvierSize shape[RANVIER_MAX_RANK];
} RanvierType;

enum {
  RANVIER_ADD = 0,
  RANVIER_SUBTRACT = 1,
  RANVIER_MULTIPLY = 2,
  RANVIER_FLOOR_DIVIDE = 3,
  RANVIER_MIN = 4,
  RANVIER_MAX = 5,
  RANVIER_BROADCAST = 6, /* whichever is not 1; the two are required to fit */
  RANVIER_EQUAL = 7,     /* 1 or 0, as is the next */
  RANVIER_LESS = 8
};

typedef struct RanvierInference RanvierInference;
struct RanvierInference {
  size_t input_count;
  const RanvierType* inputs;
  size_t output_count;
  RanvierType* outputs;       /* for the operator to fill in */
  RanvierSize workspace_size; /* in bytes; it is 0 until the operator sets it */

  RanvierSize (*constant)(RanvierInference* self, int64_t value);
  RanvierSize (*combine)(RanvierInference* self, int32_t operation, RanvierSize a, RanvierSize b);
  /* A size of an output that its data decides. It takes part in no arithmetic. */
  RanvierSize (*decided_by_data)(RanvierInference* self);
  /* Gives 1, and sets `value`, if the size is known now. */
  int32_t (*known)(RanvierInference* self, RanvierSize size, int64_t* value);
  /* A run in which `condition` is 0 fails with `message` before the operator is called. */
  void (*require)(RanvierInference* self, RanvierSize condition, const char* message);
};

/* ---- Running. An operator is not called when all its outputs are known to be empty. */

typedef struct RanvierCall RanvierCall;
struct RanvierCall {
  size_t input_count;
  const RanvierTensor* inputs; /* read only */
  size_t output_count;
  const RanvierTensor* outputs;
  void* workspace;

  /* An output with a size that data decides has no shape and no data until this is called for it, once. It gives the
   * data, or NULL, upon which the operator must return. */
  void* (*allocate)(RanvierCall* self, size_t output, const int64_t* shape);
  /* Copies `text` to an element of an output of strings. */
  void (*set_string)(RanvierCall* self, size_t output, size_t element, RanvierString text);
};

/* Two runs on the same inputs may differ, so the operator is never computed ahead or moved out of a loop. */
#define RANVIER_IMPURE 1

typedef struct RanvierOperator {
  const char* name;
  const char* domain;
  int32_t version; /* the first version of the domain that it serves */
  uint32_t flags;

  /* These two may be NULL. Each node has a state of its own, which all of an engine's threads share. */
  const char* (*create)(const RanvierAttribute* attributes, size_t attribute_count, void** state);
  void (*destroy)(void* state);

  const char* (*infer)(const void* state, RanvierInference* inference);
  const char* (*run_cpu)(const void* state, RanvierCall* call);
  /* May be NULL, and then a GPU's engine runs the operator on the host, as it does one of strings. Data and workspace
   * are on the GPU, and shapes on the host. The cudaStream_t may be recording a graph, so this only enqueues work,
   * unless data decides a size of the operator's: then it may wait for the stream. */
  const char* (*run_cuda)(const void* state, RanvierCall* call, void* stream);
} RanvierOperator;

typedef struct RanvierPlugin {
  int32_t interface_version;
  size_t operator_count;
  const RanvierOperator* operators;
} RanvierPlugin;

#ifdef __cplusplus
}
#define RANVIER_PLUGIN_LINKAGE extern "C"
#else
#define RANVIER_PLUGIN_LINKAGE
#endif

/* Opens the definition of the one function that a plugin exports. Ranvier finds it in any library of the process. */
#define RANVIER_PLUGIN_ENTRY \
  RANVIER_PLUGIN_LINKAGE __attribute__((visibility("default"))) const RanvierPlugin* ranvier_plugin(void)

#endif
