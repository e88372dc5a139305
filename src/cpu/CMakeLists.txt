ranvier_layer(cpu ranvier_plugins ranvier_runtime ranvier_passes hwy::hwy)

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cc)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>")
