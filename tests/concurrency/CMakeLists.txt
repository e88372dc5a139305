include(${PROJECT_SOURCE_DIR}/tests/engine/models.cmake)

ranvier_test(concurrency ranvier_engine)
ranvier_test_models(concurrency_test)
if(RANVIER_SANITIZERS STREQUAL thread)
  target_compile_definitions(concurrency_test PRIVATE UNDER_TSAN)
endif()
