ranvier_layer(cuda ranvier_runtime ranvier_passes ranvier_plugins Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(ranvier_cuda SYSTEM PUBLIC ${RANVIER_CUDA_INCLUDE_DIRS} PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(device.cc PROPERTIES COMPILE_DEFINITIONS RANVIER_VERSION="${PROJECT_VERSION}")

# NVRTC gets the kernels' source from inside the library.
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cuh kernels/*.h)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/kernel_sources.inc)
add_custom_command(OUTPUT ${embedded} DEPENDS ${kernel_sources} kernels/embed.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DFILES=${kernel_sources}" -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_SOURCE_DIR}/kernels/embed.cmake)
add_custom_target(ranvier_cuda_kernels DEPENDS ${embedded})
add_dependencies(ranvier_cuda ranvier_cuda_kernels)
target_include_directories(ranvier_cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
