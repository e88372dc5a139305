ranvier_test(onnx ranvier_onnx)
target_compile_definitions(onnx_test PRIVATE RANVIER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
