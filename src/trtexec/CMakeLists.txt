ranvier_layer(trtexec ranvier_cli)
target_link_libraries(ranvier_trtexec PRIVATE nlohmann_json::nlohmann_json)
# Only the timing loop and the reports on it need speed, and optimising the rest takes long.
set_source_files_properties(flags.cc json.cc request.cc shapes.cc trtexec.cc
                            PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

# The Python package calls the same entry point from its own script, so only this program has a main.
get_target_property(sources ranvier_trtexec SOURCES)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
set_target_properties(ranvier_trtexec PROPERTIES SOURCES "${sources}")

add_executable(ranvier_trtexec_command main.cc)
target_link_libraries(ranvier_trtexec_command PRIVATE ranvier_trtexec)
set_target_properties(ranvier_trtexec_command PROPERTIES OUTPUT_NAME ranvier-trtexec
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS ranvier_trtexec_command COMPONENT command)
