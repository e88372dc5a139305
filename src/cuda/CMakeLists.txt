ranvier_layer(cuda ranvier_runtime ranvier_passes Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(ranvier_cuda SYSTEM PUBLIC ${RANVIER_CUDA_INCLUDE_DIRS} PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(device.cc PROPERTIES COMPILE_DEFINITIONS RANVIER_VERSION="${PROJECT_VERSION}")
