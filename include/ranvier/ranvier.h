// All of Ranvier's C++ API.
//
//     ranvier::Engine engine = ranvier::build("model.onnx");
//     std::vector<float> x(60 * 8);
//     ranvier::Outputs outputs = engine.run({{"x", {x.data(), {1, 60, 8}}}});
//     for (float y : outputs["y"].elements<float>()) std::printf("%g\n", y);
#pragma once

#include "ranvier/context.h"
#include "ranvier/dtype.h"
#include "ranvier/engine.h"
#include "ranvier/error.h"
#include "ranvier/load_plugin.h"
#include "ranvier/model.h"
#include "ranvier/options.h"
#include "ranvier/port.h"
#include "ranvier/span.h"
#include "ranvier/value.h"
