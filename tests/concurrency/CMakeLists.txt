include(${PROJECT_SOURCE_DIR}/tests/engine/models.cmake)

ranvier_test(concurrency ranvier_engine)
ranvier_test_models(concurrency_test)
if(RANVIER_SANITIZERS STREQUAL thread OR CMAKE_CROSSCOMPILING)
  target_compile_definitions(concurrency_test PRIVATE NO_THREADS_AFTER_FORK)
endif()
