# Half the time of a typical file goes to the standard library's headers, so they are compiled once. A file still
# includes what it uses: clang-tidy reads it without them.
set(common_headers <algorithm> <array> <atomic> <chrono> <cmath> <filesystem> <functional> <map> <memory> <mutex>
    <numeric> <optional> <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector> <fmt/core.h>)

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

# Makes the target NAME, whose headers others take with `target_precompile_headers(... REUSE_FROM NAME)`.
function(ranvier_headers name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cc)
  target_precompile_headers(${name} PRIVATE ${common_headers} ${ARGN})
  target_link_libraries(${name} PRIVATE fmt::fmt Threads::Threads)
endfunction()

ranvier_headers(ranvier_layer_headers)

if(RANVIER_TESTS)
  ranvier_headers(ranvier_test_headers <random> <gmock/gmock.h>)
  target_compile_options(ranvier_test_headers PRIVATE -O0)
  target_link_libraries(ranvier_test_headers PRIVATE GTest::gmock)
endif()
