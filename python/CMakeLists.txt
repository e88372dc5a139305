find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(ranvier_python NB_DOMAIN ranvier NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${sources})
target_link_libraries(ranvier_python PRIVATE ranvier_trtexec Python::NumPy)
target_compile_options(ranvier_python PRIVATE ${RANVIER_WARNINGS})
# The module holds its own copy of the engine, which must not mingle with a libranvier in the same process.
target_link_options(ranvier_python PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS ranvier_python DESTINATION ranvier COMPONENT python EXCLUDE_FROM_ALL)

# The build tree holds the whole package too: PYTHONPATH=build/python imports it.
set(package ${CMAKE_CURRENT_BINARY_DIR}/ranvier)
set_target_properties(ranvier_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ranvier/*.py ranvier/*.pyi ranvier/py.typed)
foreach(module ${modules})
  get_filename_component(folder ${CMAKE_CURRENT_BINARY_DIR}/${module} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()
