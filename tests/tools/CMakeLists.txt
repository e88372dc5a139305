ranvier_test(tools ranvier_tools)
target_compile_definitions(tools_test PRIVATE CASES="${PROJECT_SOURCE_DIR}/tests/cases")
