ranvier_layer(engine ranvier_onnx ranvier_passes ranvier_runtime ranvier_cpu)
target_include_directories(ranvier_engine SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(api.cc PROPERTIES COMPILE_DEFINITIONS RANVIER_VERSION="${PROJECT_VERSION}")
