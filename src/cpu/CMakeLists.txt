ranvier_layer(cpu ranvier_plugins ranvier_runtime ranvier_passes hwy::hwy)

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cc)
# In code for a target, GCC goes back to the -O2 of a precompiled header, and vectorises no loop.
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>"
                                                  SKIP_PRECOMPILE_HEADERS ON)
