# Puts into the program the files that every generated plugin starts with.
set(folder ${CMAKE_CURRENT_LIST_DIR})
set(entries "")
foreach(entry "${PROJECT_SOURCE_DIR}/include;ranvier/plugin.h" "${PROJECT_SOURCE_DIR}/include;ranvier/plugin_cpp.h"
              "${folder}/parts;support.h" "${folder}/parts;launch.cuh" "${folder}/parts;build.sh")
  list(JOIN entry / path)
  list(GET entry 1 name)
  file(READ ${path} text)
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
set(embedded ${PROJECT_BINARY_DIR}/generated/plugin_parts.cc)
file(CONFIGURE OUTPUT ${embedded} @ONLY CONTENT [[
#include "tools/plugin/source.h"
ranvier::tools::plugin::Files ranvier::tools::plugin::common_files() { return {@entries@}; }
]])
target_sources(ranvier_tools PRIVATE ${embedded})
