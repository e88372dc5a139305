// The parameter of each kernel. Both the host and NVRTC compile this file, so it includes nothing.
// Sizes, strides and offsets count elements unless they say otherwise.
#pragma once

namespace ranvier::cuda::kernels {

using i64 = long long;
using u64 = unsigned long long;

inline constexpr int kWarp = 32;
inline constexpr int kThreads = 256;  // of a block, unless a kernel says otherwise
inline constexpr int kMostThreads = 1024;
inline constexpr int kMostAxes = 16;
inline constexpr int kMostImageAxes = 6;
inline constexpr int kPackBytes = 16;  // the widest load

// The elements that one thread takes at a time.
template <int kElementBytes>
inline constexpr int kPackWidth = kElementBytes == 1 ? 8 : kPackBytes / kElementBytes;

// As cuda::Address.
struct Pointer {
  char* base;
  const i64* moved;
};

// As cuda::FaultSink.
struct Fault {
  i64* record;
  i64 step;
};

// What a kernel whose sizes vary finds in memory. It is launched with the most blocks that any turn needs.
template <class Arguments>
struct ThisTurn {
  i64 blocks[2];
  Arguments arguments;
};

// A GPU has no instruction for dividing, so numbers below 2^31 are multiplied and shifted.
struct Divisor {
  i64 value;
  unsigned multiplier;
  unsigned shift;
};

// Leads from a position in a row-major nest of loops to an offset in each operand. The innermost axis comes first.
template <int kOperands, int kAxes = kMostAxes>
struct Space {
  struct Axis {
    Divisor size;
    i64 strides[kOperands];
  };

  i64 rank;
  Axis axes[kAxes];
};

// A nest whose innermost loop, the run, is cut into packs.
template <int kOperands, int kAxes = kMostAxes>
struct Runs {
  i64 packs;  // in all
  i64 length;
  Divisor packs_per_run;
  i64 steps[kOperands];
  Space<kOperands, kAxes> starts;
};

// A dense tensor as the lines along one axis.
struct Lines {
  i64 count;
  i64 length;
  Divisor step;  // the elements that the later axes hold
};

// ---- Element-wise work and movement

template <int kOperands, int kAxes>
struct FormulaArguments {
  Runs<kOperands, kAxes> runs;
  Pointer operands[kOperands];  // inputs, then outputs
};

struct IotaArguments {
  Pointer result;
  i64 count;
};

// A unit is 1, 2, 4, 8 or 16 aligned bytes, and so may be several elements.
struct CopyArguments {
  Pointer from;
  Pointer to;
  i64 unit_bytes;
  i64 units;
  Space<2> space;
};

inline constexpr int kTransposeTile = 32;

// Matrices that are read along their rows and written along their columns. Strides are (from, to).
struct TransposeArguments {
  Pointer from;
  Pointer to;
  i64 unit_bytes;
  i64 rows;
  i64 columns;
  i64 row_strides[2];
  i64 column_strides[2];
  Divisor row_tiles;
  Divisor column_tiles;
  Space<2> matrices;
};

struct PadArguments {
  struct Axis {
    Divisor size;
    i64 stride;
    i64 before;
    i64 begin;  // from here to `end`, the result holds elements of x itself
    i64 end;
  };

  Pointer x;
  Pointer fill;
  Pointer result;
  i64 packs;
  i64 length;  // of the trailing axes that are not padded
  Divisor packs_per_run;
  i64 rank;
  Axis axes[kMostAxes];  // innermost first
};

// Every gather and scatter: each unit of a dense tensor belongs with one unit of a table, which some indices choose.
struct IndexArguments {
  struct Axis {
    i64 size;
    i64 stride;
  };

  Pointer table;
  Pointer indices;
  Pointer dense;
  Fault fault;
  i64 unit_bytes;
  i64 units;
  i64 index_bytes;
  i64 index_step;  // from one index of a unit to its next
  i64 depth;
  Axis indexed[kMostAxes];
  Space<2> space;  // of the dense tensor, to the table and the indices
};

// ---- Reductions

struct ReduceArguments {
  Pointer x;
  Pointer result;
  void* partials;  // [outputs, splits], where there are several splits
  i64 outputs;
  i64 count;  // of the elements that make one output
  i64 splits;
  i64 joins_splits;  // the second launch, which reads the partials
  i64 lane_bits;     // 2 ^ this many threads share an output
  i64 lanes_are_adjacent;
  Space<1> kept;
  Runs<1> reduced;
};
inline constexpr int kPartialBytes = 16;

// Softmax and normalisation.
struct RowArguments {
  Pointer x;
  Pointer result;
  Pointer gain;  // null where there is none, as is the bias
  Pointer bias;
  double epsilon;
  i64 lane_bits;  // 2 ^ this many threads share a line
  Lines lines;
};
inline constexpr int kHeldPacks = 4;  // of its line, in each thread's registers

struct CumulateArguments {
  Pointer x;
  Pointer result;
  i64 is_exclusive;
  i64 is_reversed;
  i64 block_per_line;  // or else a thread
  Lines lines;
};

// ---- Selection

inline constexpr int kSharedEntries = 1024;  // a longer sort works in scratch memory
inline constexpr int kEntryBytes = 16;

struct TopKArguments {
  Pointer x;
  Pointer values;
  Pointer positions;
  void* entries;  // [lines, sorted]
  i64 k;
  i64 sorted;  // a power of two, at least k
  i64 takes_largest;
  Lines lines;
};

// Turns `counts` into the sum of those before each, and writes their total after the last.
struct OffsetArguments {
  i64* counts;
  i64 length;
};

struct NonZeroArguments {
  Pointer x;
  i64* result;
  i64* offsets;  // one for each block
  i64 count;
  i64 share;  // of each block
  i64 rank;
  Divisor sizes[kMostAxes];
};

// A list is the scores of one class in one batch.
struct SuppressArguments {
  Pointer boxes;
  Pointer scores;
  Pointer limit;
  Pointer overlap_threshold;
  Pointer score_threshold;  // null where there is none
  Fault fault;
  i64* result;
  i64* offsets;    // one for each list, and the total
  void* entries;   // [lists, sorted]
  unsigned* kept;  // [lists, count]
  i64 count;
  i64 sorted;  // a power of two, at least the count
  i64 is_centered;
  Divisor classes;
};

// ---- Products

enum class Activation : i64 { None, Relu, Clip, Sigmoid, Tanh, Silu, Gelu, GeluTanh, HardSwish };

// As plan::Epilogue, for a dense result of rows.
struct Finish {
  Pointer result;
  const void* bias;  // null, or one element for each column
  Pointer addend;    // null where there is none
  i64 columns;
  Activation activation;
  double low;
  double high;
  Space<1> addend_rows;
};

// Finishes what a library has left in the result.
struct FinishArguments {
  i64 packs;
  Divisor packs_per_row;
  Finish finish;
};

inline constexpr int kProductTile = 64;
inline constexpr int kFewRows = 4;      // of a, in one block of the kernel for few rows
inline constexpr int kColumnLanes = 8;  // the threads of that block that lie side by side on a row of b

struct MatMulArguments {
  Pointer a;
  Pointer b;
  i64 rows;
  i64 depth;
  i64 a_row_stride;
  i64 a_depth_stride;
  i64 b_depth_stride;
  i64 b_column_stride;
  Divisor row_tiles;
  Divisor column_tiles;
  Space<2> matrices;
  Finish finish;
};

struct AttentionArguments {
  Pointer q;
  Pointer k;
  Pointer v;
  Pointer mask;  // null where there is none
  Pointer result;
  i64 queries;
  i64 keys;
  i64 depth;
  i64 width;           // of a value
  i64 row_strides[5];  // in the order of the pointers, as in `heads`
  i64 mask_key_stride;
  double scale;
  i64 zeroes_nan_rows;
  Divisor query_tiles;
  Divisor width_tiles;
  Space<5> heads;
};
inline constexpr int kAttentionThreads = 128;
inline constexpr int kAttentionWidth = 64;  // of the values in one block, without tensor cores
inline constexpr int kTiledQueries = 32;
inline constexpr int kTensorQueries = 64;

// A recurrent loop. Both arrays have one spare entry, so that neither is empty.
template <int kSymbols, int kBuffers>
struct LoopArguments {
  i64 turns;
  i64 symbols[kSymbols + 1];
  char* buffers[kBuffers + 1];
};

// ---- Images, which are dense and channels-last

struct WindowAxis {
  Divisor stops;  // the result's size
  i64 size;
  i64 kernel;
  i64 stride;
  i64 dilation;
  i64 before;
  i64 after;
};

// A thread makes one pack of the channels of one pixel.
struct Window {
  Pointer x;
  i64 packs;
  Divisor packs_per_pixel;
  i64 channels;  // of x
  i64 pixels;    // of one image of x
  WindowAxis axes[kMostImageAxes];
};

struct PoolArguments {
  Window window;
  Pointer result;
};

struct ConvArguments {
  Window window;
  Pointer weights;
  i64 group_inputs;
  Divisor group_outputs;
  i64 group_stride;  // of the weights, as are the next three
  i64 output_stride;
  i64 tap_stride;
  i64 input_stride;
  Finish finish;
};

// The elements of x that make one position on a resized axis. There are none where it lies outside.
struct Taps {
  int first;
  int count;
};

struct ResizeAxis {
  Divisor size;
  i64 input_size;
  i64 stride;
  Divisor outer;  // the axes between this and the resized one before it, as one
  i64 most_taps;
  Taps* taps;     // [size]
  void* weights;  // [size, most_taps]
};

// The enumerations are those of ir::Resize and ir::GridSample.
enum class Interpolation : i64 { Nearest, Linear, Cubic };
enum class Coordinates : i64 {
  HalfPixel,
  HalfPixelSymmetric,
  PytorchHalfPixel,
  AlignCorners,
  Asymmetric,
  TfHalfPixelForNearest,
  TfCropAndResize,
};
enum class NearestRule : i64 { RoundPreferFloor, RoundPreferCeil, Floor, Ceil };
enum class Border : i64 { Zeros, Clamp, Reflect };

struct ResizeTapsArguments {
  Pointer scales;
  Pointer region;
  Fault fault;
  Interpolation interpolation;
  Coordinates coordinates;
  NearestRule nearest;
  double cubic_coefficient;
  i64 excludes_outside;
  i64 antialiases;
  i64 weight_bytes;
  ResizeAxis axes[kMostImageAxes];
};

struct ResizeArguments {
  Pointer x;
  Pointer result;
  double outside_value;
  i64 packs;
  i64 length;  // of the axes after the last resized one
  Divisor packs_per_run;
  ResizeAxis axes[kMostImageAxes];
};

struct GridSampleArguments {
  Pointer x;
  Pointer grid;
  Pointer result;
  i64 packs;
  i64 channels;
  Divisor packs_per_point;
  Divisor points;  // of one image
  Border border;
  i64 aligns_corners;
  i64 sizes[kMostImageAxes];
};

}  // namespace ranvier::cuda::kernels
