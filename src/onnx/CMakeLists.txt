include(${PROJECT_SOURCE_DIR}/cmake/onnx_proto.cmake)

ranvier_layer(onnx ranvier_builder ranvier_plugins)
target_link_libraries(ranvier_onnx PRIVATE ranvier_onnx_proto re2::re2)
