# The target `portable`: the two commands as static programs for the CPU, in portable/. They are linked from this tree's
# own objects. Debian has no static fmt or Highway, so `make portable` unpacks their sources in RANVIER_PORTABLE_SOURCES.
add_library(portable_support OBJECT EXCLUDE_FROM_ALL
            ${RANVIER_PORTABLE_SOURCES}/libfmt-dev/src/format.cc
            ${RANVIER_PORTABLE_SOURCES}/libhwy-dev/hwy/targets.cc
            ${RANVIER_PORTABLE_SOURCES}/libhwy-dev/hwy/per_target.cc)
target_include_directories(portable_support SYSTEM PRIVATE ${RANVIER_PORTABLE_SOURCES}/libfmt-dev/include
                                                           ${RANVIER_PORTABLE_SOURCES}/libhwy-dev)
find_library(STATIC_PROTOBUF libprotobuf-lite.a REQUIRED)
find_library(STATIC_RE2 libre2.a REQUIRED)

# Adds to `archives` those of our own that `target` is made of. Linking the targets would bring their shared libraries.
function(ranvier_collect_archives target)
  if(NOT TARGET ${target} OR ${target} IN_LIST archives)
    return()
  endif()
  get_target_property(type ${target} TYPE)
  get_target_property(imported ${target} IMPORTED)
  if(type STREQUAL STATIC_LIBRARY AND NOT imported)
    list(APPEND archives ${target})
    get_target_property(used ${target} LINK_LIBRARIES)
    foreach(each ${used})
      string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" each ${each})
      ranvier_collect_archives(${each})
    endforeach()
    set(archives ${archives} PARENT_SCOPE)
  endif()
endfunction()

add_custom_target(portable)

function(ranvier_portable_command layer name)
  set(archives "")
  ranvier_collect_archives(ranvier_${layer})
  list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
  add_executable(portable_${layer} EXCLUDE_FROM_ALL src/${layer}/main.cc)
  target_include_directories(portable_${layer} PRIVATE include src)
  target_link_libraries(portable_${layer} PRIVATE portable_support no_dlopen -Wl,--start-group ${files} -Wl,--end-group
                                                  ${STATIC_PROTOBUF} ${STATIC_RE2} Threads::Threads)
  target_link_options(portable_${layer} PRIVATE -static -s LINKER:--wrap=dlopen,--wrap=dlerror)
  set_target_properties(portable_${layer} PROPERTIES OUTPUT_NAME ${name}
                                                     RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/portable)
  add_dependencies(portable_${layer} ${archives})
  add_dependencies(portable portable_${layer})
endfunction()

ranvier_portable_command(cli ranvier)
ranvier_portable_command(trtexec ranvier-trtexec)
