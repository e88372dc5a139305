ranvier_layer(tools ranvier_engine)
target_link_libraries(ranvier_tools PRIVATE nlohmann_json::nlohmann_json ranvier_onnx_proto)
# The tools spend their time in the layers below, and optimising them, or the JSON library at all, takes much.
target_compile_options(ranvier_tools PRIVATE $<$<CONFIG:Release>:-O1>)
set_source_files_properties(findings_json.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

find_package(Python 3.9 REQUIRED COMPONENTS Interpreter)
set(page ${PROJECT_BINARY_DIR}/generated/page_template.cc)
file(GLOB page_parts CONFIGURE_DEPENDS view/page/*)
add_custom_command(
  OUTPUT ${page}
  COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/embed_page.py ${CMAKE_CURRENT_SOURCE_DIR}/view/page ${page}
  DEPENDS ${PROJECT_SOURCE_DIR}/scripts/embed_page.py ${page_parts})
target_sources(ranvier_tools PRIVATE ${page})

include(plugin/embed.cmake)
set_source_files_properties(plugin/mapping.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
