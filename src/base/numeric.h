// Conversions among the floats, the integers and bool, as a cast does them: integers wrap, a float saturates at 64 bits
// on its way to an integer (NaN gives 0), and whatever is not 0 is true. Any other element type throws.
#pragma once

#include "base/small_floats.h"
#include "base/tensor.h"

namespace ranvier {

// Converts `count` elements, which need not be aligned. They may be in one place where their sizes agree.
void convert_row(DType to, void* result, DType from, const void* source, int64_t count, Narrowing narrowing = {});

// `tensor` itself, where it has that type already.
Tensor converted(const Tensor& tensor, DType to);

double element_as_double(const Tensor& tensor, int64_t index);
int64_t element_as_integer(const Tensor& tensor, int64_t index);
void set_element(const Tensor& tensor, int64_t index, double value);
void set_integer_element(const Tensor& tensor, int64_t index, int64_t value);

}  // namespace ranvier
