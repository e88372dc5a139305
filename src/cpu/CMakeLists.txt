ranvier_layer(cpu ranvier_plugins ranvier_runtime ranvier_passes hwy::hwy)

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cc)
# In code for a target, GCC goes back to the -O2 of a precompiled header, and vectorises no loop.
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>"
                                                  SKIP_PRECOMPILE_HEADERS ON)
if(RANVIER_SANITIZERS)
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -O1)
endif()
if(RANVIER_SANITIZERS MATCHES undefined AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # With UBSan's or a fuzzer's branches in each unrolled step, one kernel takes minutes to compile.
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=undefined,fuzzer-no-link)
endif()
