cmake_minimum_required(VERSION 3.16)
project(ranvier_example LANGUAGES CXX)

if(NOT TARGET ranvier::ranvier)
  find_package(ranvier REQUIRED)
endif()

add_executable(frame_loop frame_loop.cc)
target_link_libraries(frame_loop PRIVATE ranvier::ranvier)
set_target_properties(frame_loop PROPERTIES CXX_STANDARD 17)

# A plugin needs the headers, and links nothing.
add_library(soft_threshold MODULE plugin/soft_threshold.cc)
target_include_directories(soft_threshold PRIVATE $<TARGET_PROPERTY:ranvier::ranvier,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(soft_threshold PROPERTIES CXX_STANDARD 17)
