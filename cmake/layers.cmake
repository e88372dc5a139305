set(RANVIER_WARNINGS -Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers)

# Makes the library `ranvier_NAME` from every source under the current folder. The other arguments are what it may use.
function(ranvier_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(ranvier_${name} STATIC ${sources})
  target_include_directories(ranvier_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(ranvier_${name} PRIVATE ${RANVIER_WARNINGS})
  target_precompile_headers(ranvier_${name} REUSE_FROM ranvier_layer_headers)
  target_link_libraries(ranvier_${name} PUBLIC ${ARGN})
endfunction()

# Makes the program `NAME_test` from every source under the current folder. The other arguments are what it links.
function(ranvier_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # Test code is run once and compiled often. Its precompiled headers are position-independent.
  target_compile_options(${name}_test PRIVATE ${RANVIER_WARNINGS} -O0 -fPIC)
  target_precompile_headers(${name}_test REUSE_FROM ranvier_test_headers)
  target_link_libraries(${name}_test PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES LABELS program)
  add_dependencies(test_programs ${name}_test)
endfunction()
