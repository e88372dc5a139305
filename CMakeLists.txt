cmake_minimum_required(VERSION 3.22)
project(ranvier VERSION 0.1.0 LANGUAGES CXX)

option(RANVIER_TESTS "Build the C++ tests and the example, and offer the benchmarks" OFF)
option(RANVIER_PYTHON "Build the Python package" ${RANVIER_TESTS})
set(RANVIER_SANITIZERS "" CACHE STRING "What to give -fsanitize=")
option(RANVIER_CUDA "Build the CUDA device, which needs NVIDIA's headers and none of its libraries" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# -O3 buys nothing outside the kernels, which ask for it themselves, and costs much build time.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

if(RANVIER_SANITIZERS)
  add_compile_options(-fsanitize=${RANVIER_SANITIZERS} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${RANVIER_SANITIZERS})
endif()

find_program(CCACHE ccache)
if(CCACHE)
  # Without these settings ccache passes over every file that uses precompiled headers.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

include(cmake/dependencies.cmake)
include(cmake/precompiled_headers.cmake)
include(cmake/layers.cmake)
if(RANVIER_CUDA)
  include(cmake/cuda_headers.cmake)
  add_subdirectory(src/cuda)
endif()

foreach(layer base shape ir reference builder onnx passes plan runtime cpu engine tools cli)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
    add_subdirectory(src/${layer})
  endif()
endforeach()

include(cmake/library.cmake)

if(RANVIER_PYTHON)
  add_subdirectory(python)
endif()

if(RANVIER_TESTS)
  enable_testing()
  add_subdirectory(bench EXCLUDE_FROM_ALL)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
