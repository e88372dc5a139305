find_package(Python REQUIRED COMPONENTS Interpreter)

set(models ${CMAKE_CURRENT_BINARY_DIR}/models)
set(generator ${PROJECT_SOURCE_DIR}/tests/python/api_models.py)
add_custom_command(
  OUTPUT ${models}/affine.onnx
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/examples ${Python_EXECUTABLE} ${generator} ${models}
  DEPENDS ${generator})

file(GLOB sources CONFIGURE_DEPENDS *.cc ${PROJECT_SOURCE_DIR}/tests/fuzz/*.cc)
list(FILTER sources EXCLUDE REGEX "/fuzz/[a-z_]*_test.cc$")
add_executable(cuda_device_test ${sources} ${models}/affine.onnx)
target_compile_options(cuda_device_test PRIVATE ${RANVIER_WARNINGS} -O0 -fPIC)
target_compile_definitions(cuda_device_test PRIVATE MODELS="${models}")
target_precompile_headers(cuda_device_test REUSE_FROM ranvier_test_headers)
target_link_libraries(cuda_device_test PRIVATE GTest::gtest_main ranvier_test_gpu ranvier_engine)
