include(${PROJECT_SOURCE_DIR}/tests/engine/models.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cc ${PROJECT_SOURCE_DIR}/tests/fuzz/*.cc)
list(FILTER sources EXCLUDE REGEX "/fuzz/[a-z_]*_test.cc$")
add_executable(cuda_device_test ${sources})
target_compile_options(cuda_device_test PRIVATE ${RANVIER_WARNINGS} -O0 -fPIC)
ranvier_test_models(cuda_device_test)
target_precompile_headers(cuda_device_test REUSE_FROM ranvier_test_headers)
target_link_libraries(cuda_device_test PRIVATE GTest::gtest_main ranvier_test_gpu ranvier_engine)
