# Installs the library, checks what it exports, and builds and runs the example against it alone.
set(folder ${BUILD}/installed_library)
file(REMOVE_RECURSE ${folder})

macro(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
endmacro()

run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${folder}/prefix --component library)
file(GLOB_RECURSE library ${folder}/prefix/libranvier.so)
run(${NM} --dynamic --defined-only --demangle ${library})
string(REGEX REPLACE "[0-9a-f]+ . ([a-z ]+ for )?ranvier::(Context|Engine|Error|Model|Options|Outputs|Port|Value|build|load|name_of|size_of|version)[^\n]*\n"
       "" others "${output}")
if(others)
  message(FATAL_ERROR "libranvier exports more than its API:\n${others}")
endif()

run(${CMAKE_COMMAND} -S ${EXAMPLES} -B ${folder}/example -G ${GENERATOR} -DCMAKE_CXX_COMPILER=${COMPILER}
    -DCMAKE_PREFIX_PATH=${folder}/prefix)
run(${CMAKE_COMMAND} --build ${folder}/example)
run(${folder}/example/frame_loop ${MODEL})
if(NOT output MATCHES "frame 2: y\\[0\\] = -?0\\.[0-9]*[1-9]")
  message(FATAL_ERROR "The example printed:\n${output}")
endif()
