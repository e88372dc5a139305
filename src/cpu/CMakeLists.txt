ranvier_layer(cpu ranvier_reference $<TARGET_NAME_IF_EXISTS:ranvier_runtime> $<TARGET_NAME_IF_EXISTS:ranvier_passes> hwy::hwy)

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cc)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>")
