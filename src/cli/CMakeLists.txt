ranvier_layer(cli ranvier_tools)
target_link_libraries(ranvier_cli PRIVATE CLI11::CLI11)
# Parsing a command line takes no time, and optimising CLI11 takes much.
set_source_files_properties(arguments.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

# The Python package calls the same entry point from its own script, so only this program has a main.
get_target_property(sources ranvier_cli SOURCES)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
set_target_properties(ranvier_cli PROPERTIES SOURCES "${sources}")

add_executable(ranvier_command main.cc)
target_link_libraries(ranvier_command PRIVATE ranvier_cli)
set_target_properties(ranvier_command PROPERTIES OUTPUT_NAME ranvier RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS ranvier_command COMPONENT command)
