// What follows the options in each command's help.
#pragma once

namespace ranvier::cli {

inline constexpr const char* kExamples = R"(Examples:
  ranvier inspect model.onnx
  ranvier build model.onnx -o model.engine
  ranvier run model.engine --input x=x.npy --output results
  ranvier bench model.engine --shape x=8x60x8 --profile
  ranvier check model.onnx
  ranvier simplify model.onnx simple.onnx

'ranvier SUBCOMMAND --help' lists the options of each.)";

inline constexpr const char* kBuildExamples = R"(Examples:
  ranvier build model.onnx -o model.engine
  ranvier build model.onnx -o model.engine --shape image=1x3x224x224
  ranvier build saved_model -o model.engine
  ranvier build frozen.pb -o model.engine --inputs image:0 --outputs boxes:0 scores:0)";

inline constexpr const char* kPluginExamples = R"(Examples:
  ranvier plugin -i model.onnx -o tuned.onnx -t IsInf
  ranvier plugin -i model.onnx -o tuned.onnx -n gate -p '{"pool": "MyPool"}'

The source and the library go into the folder 'plugins'.)";

inline constexpr const char* kRunExamples = R"(Examples:
  ranvier run model.onnx --input x=x.npy --output results
  ranvier run model.engine --input input:0=input_0.pb --input mask=mask.npy --output results

An output is written as NAME.npy, with '_' for any character that is unsafe in a file name.)";

inline constexpr const char* kBenchExamples = R"(Examples:
  ranvier bench model.onnx --shape image=8x3x224x224 --threads 4
  ranvier bench model.engine --input tokens=tokens.npy --profile --json

Inputs without a file are generated: floats from -1 to 1, any uint8, and 1 for other integers.
A size that nothing fixes is 1.)";

inline constexpr const char* kInspectExamples = R"(Examples:
  ranvier inspect model.onnx
  ranvier inspect model.onnx --ir --plan
  ranvier inspect model.onnx --ir-after import
  ranvier inspect model.onnx --html model.html --profile --shape x=1x60x8)";

inline constexpr const char* kCheckExamples = R"(Examples:
  ranvier check model.onnx --device cuda
  ranvier check model.onnx --target tensorrt:8 --json

The exit status is 1 where there are faults.)";

inline constexpr const char* kSimplifyExamples = R"(Examples:
  ranvier simplify model.onnx simple.onnx
  ranvier simplify model.onnx simple.onnx --overwrite-input-shape image:1,3,224,224
  ranvier simplify model.onnx jetson.onnx --target tensorrt:7)";

inline constexpr const char* kEditExamples = R"(Examples:
  ranvier edit model.onnx -o edited.onnx --retype image=float32 --shape image=batch,224,224,3
  ranvier edit model.onnx -o head.onnx --inputs features --outputs boxes scores
  ranvier edit model.onnx -o edited.onnx --bypass dropout --rename logits:0=logits

Edits are made in the order of this list, so every name but a new one is the model's own.)";

inline constexpr const char* kCompareExamples = R"(Examples:
  ranvier compare model.onnx --against onnxruntime --shape x=2x60x8
  ranvier compare model.onnx --device cuda --precision fp16 --against cpu --reduce small.onnx
  ranvier compare model.onnx --against results --input x=x.npy

--device may also be 'reference' or 'onnxruntime'. Inputs without a file are random.
The exit status is 1 where the outputs differ, or a node has put an infinity or a NaN into them.)";

}  // namespace ranvier::cli
