# Nothing here is part of `all`: `make bench` and `make bench-kernels` name what they need.
add_executable(fma_peak fma_peak.cc)
target_include_directories(fma_peak PRIVATE ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(fma_peak PRIVATE ${RANVIER_WARNINGS} -O3)
target_link_libraries(fma_peak PRIVATE hwy::hwy Threads::Threads)

find_package(benchmark QUIET)
if(benchmark_FOUND AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/kernels/CMakeLists.txt)
  add_subdirectory(kernels)
endif()
