include(models.cmake)

ranvier_test(engine ranvier_engine)
ranvier_test_models(engine_test)
target_compile_definitions(engine_test PRIVATE FROZEN_ENGINES="${CMAKE_CURRENT_SOURCE_DIR}/frozen")

# It replaces operator new, as the sanitizers do.
if(RANVIER_SANITIZERS)
  set_source_files_properties(allocation_test.cc PROPERTIES HEADER_FILE_ONLY ON)
endif()
