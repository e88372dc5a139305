cmake_minimum_required(VERSION 3.16)
project(ranvier_example LANGUAGES CXX)

if(NOT TARGET ranvier::ranvier)
  find_package(ranvier REQUIRED)
endif()

add_executable(frame_loop frame_loop.cc)
target_link_libraries(frame_loop PRIVATE ranvier::ranvier)
set_target_properties(frame_loop PROPERTIES CXX_STANDARD 17)
