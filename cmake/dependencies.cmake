# Each library comes from the system where that has it, and is otherwise fetched at the release that Debian 12 ships.
include(FetchContent)

# The other arguments are options of the library's own build, as NAME=VALUE.
function(ranvier_fetch name repository tag)
  message(STATUS "The system has no suitable ${name}: fetching ${tag}")
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  foreach(setting ${ARGN})
    string(REPLACE "=" ";" setting ${setting})
    set(${setting})
  endforeach()
  # SOURCE_SUBDIR names no folder, so that it is added below, where it can be kept out of `all` and `install`.
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON
                       GIT_SUBMODULES "" SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  if(EXISTS ${${name}_SOURCE_DIR}/CMakeLists.txt)
    add_subdirectory(${${name}_SOURCE_DIR} ${${name}_BINARY_DIR} EXCLUDE_FROM_ALL)
  endif()
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

find_package(Threads REQUIRED)

find_package(fmt 8 QUIET)
if(NOT fmt_FOUND)
  ranvier_fetch(fmt fmtlib/fmt 9.1.0)
endif()

find_package(hwy 1.0 QUIET)
if(NOT hwy_FOUND)
  ranvier_fetch(highway google/highway 1.0.3 HWY_ENABLE_TESTS=OFF HWY_ENABLE_EXAMPLES=OFF HWY_ENABLE_CONTRIB=OFF)
  if(NOT TARGET hwy::hwy)
    add_library(hwy::hwy ALIAS hwy)
  endif()
endif()

find_package(Protobuf 3.12 QUIET)
if(NOT TARGET protobuf::libprotobuf-lite OR NOT TARGET protobuf::protoc)
  if(Protobuf_FOUND)
    message(FATAL_ERROR "The system has protobuf's library but not its compiler: install protobuf-compiler")
  endif()
  ranvier_fetch(protobuf protocolbuffers/protobuf v3.21.12 protobuf_BUILD_TESTS=OFF protobuf_WITH_ZLIB=OFF)
endif()

# Debian ships no CMake package for it.
find_path(RE2_INCLUDE_DIR re2/re2.h)
find_library(RE2_LIBRARY re2)
if(RE2_INCLUDE_DIR AND RE2_LIBRARY)
  add_library(re2::re2 UNKNOWN IMPORTED)
  set_target_properties(re2::re2 PROPERTIES IMPORTED_LOCATION ${RE2_LIBRARY}
                                            INTERFACE_INCLUDE_DIRECTORIES ${RE2_INCLUDE_DIR})
else()
  ranvier_fetch(re2 google/re2 2022-06-01 RE2_BUILD_TESTING=OFF)
endif()

find_package(CLI11 2.1 QUIET)
if(NOT CLI11_FOUND)
  ranvier_fetch(cli11 CLIUtils/CLI11 v2.1.2)
endif()

find_package(nlohmann_json 3.10 QUIET)
if(NOT nlohmann_json_FOUND)
  ranvier_fetch(json nlohmann/json v3.11.2)
endif()

# Only its header is used.
find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(NOT XXHASH_INCLUDE_DIR)
  ranvier_fetch(xxhash Cyan4973/xxHash v0.8.1)
  set(XXHASH_INCLUDE_DIR ${xxhash_SOURCE_DIR})
endif()

if(RANVIER_TESTS)
  find_package(GTest 1.11 CONFIG QUIET)
  if(NOT TARGET GTest::gmock)
    if(GTest_FOUND)
      message(FATAL_ERROR "The system has GoogleTest but not GoogleMock: install libgmock-dev")
    endif()
    ranvier_fetch(googletest google/googletest release-1.12.1)
  endif()
endif()
