// The activations that recurrent operators also name.
#pragma once

#include "onnx/term.h"

namespace ranvier::onnx {

Term elu(Term x, double alpha);
Term hard_sigmoid(Term x, double alpha, double beta);
Term leaky_relu(Term x, double alpha);
Term softsign(Term x);
Term thresholded_relu(Term x, double alpha);

}  // namespace ranvier::onnx
