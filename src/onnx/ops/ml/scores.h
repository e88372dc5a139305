// What the predictors of ai.onnx.ml share. Features and scores are [rows, columns].
#pragma once

#include "onnx/node.h"

namespace ranvier::onnx {

// Numbered as in TreeEnsemble.
enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

// From the attribute 'post_transform'.
Transform transform_of(const Node& n);
Term transformed(Term scores, Transform transform);

// The first input, of which a vector is one row.
Term features_of(const Node& n);

// An attribute that is a list of floats, and must fill this shape.
Term weights_of(const Node& n, const char* name, const Shape& shape);

// From 'classlabels_strings', or else from `integer_labels`. There is at least one.
Term labels_of(const Node& n, const char* integer_labels);

// The results of a classifier: the label of the first largest of `ranks` in each row, and the transformed scores.
Terms classified(const Node& n, Term labels, Term ranks, Term scores);

// The scores of two classes, from the margin by which the second wins.
inline Term both_sides(Term margin) { return concat({-margin, margin}, 1); }

}  // namespace ranvier::onnx
