find_package(Python REQUIRED COMPONENTS Interpreter)

set(models ${CMAKE_CURRENT_BINARY_DIR}/models)
set(generator ${PROJECT_SOURCE_DIR}/tests/python/api_models.py)
add_custom_command(
  OUTPUT ${models}/lstm.onnx
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/examples ${Python_EXECUTABLE} ${generator} ${models}
  DEPENDS ${generator} ${PROJECT_SOURCE_DIR}/examples/lstm_model.py)

ranvier_test(engine ranvier_engine)
target_sources(engine_test PRIVATE ${models}/lstm.onnx)
target_compile_definitions(engine_test PRIVATE MODELS="${models}" FROZEN_ENGINES="${CMAKE_CURRENT_SOURCE_DIR}/frozen")

add_test(NAME installed_library
         COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DEXAMPLES=${PROJECT_SOURCE_DIR}/examples
                 -DCOMPILER=${CMAKE_CXX_COMPILER} -DGENERATOR=${CMAKE_GENERATOR} -DNM=${CMAKE_NM}
                 -DMODEL=${models}/lstm.onnx -P ${CMAKE_CURRENT_SOURCE_DIR}/installed_library.cmake)
