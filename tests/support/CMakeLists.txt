# Makes a library for tests from these sources.
function(ranvier_test_library name)
  add_library(${name} STATIC ${ARGN})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name} PRIVATE ${RANVIER_WARNINGS} -O1)
  target_link_libraries(${name} PUBLIC GTest::gmock)
endfunction()

# Two libraries, so that the tests of the lower layers do not wait for the kernels to compile.
ranvier_test_library(ranvier_test_tensors tensors.cc)
target_link_libraries(ranvier_test_tensors PUBLIC ranvier_reference)

ranvier_test_library(ranvier_test_support on_cpu.cc)
target_link_libraries(ranvier_test_support PUBLIC ranvier_test_tensors ranvier_cpu)
