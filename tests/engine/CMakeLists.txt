include(models.cmake)

ranvier_test(engine ranvier_engine)
ranvier_test_models(engine_test)
target_compile_definitions(engine_test PRIVATE FROZEN_ENGINES="${CMAKE_CURRENT_SOURCE_DIR}/frozen")
