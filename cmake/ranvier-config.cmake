include(${CMAKE_CURRENT_LIST_DIR}/ranvier-targets.cmake)
