# Gives a test program the models of tests/python/api_models.py, in the folder that the macro MODELS names.
function(ranvier_test_models target)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  set(models ${CMAKE_CURRENT_BINARY_DIR}/models)
  set(generator ${PROJECT_SOURCE_DIR}/tests/python/api_models.py)
  add_custom_command(
    OUTPUT ${models}/lstm.onnx
    COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/examples ${Python_EXECUTABLE} ${generator} ${models}
    DEPENDS ${generator} ${PROJECT_SOURCE_DIR}/examples/lstm_model.py)
  target_sources(${target} PRIVATE ${models}/lstm.onnx)
  target_compile_definitions(${target} PRIVATE MODELS="${models}")
endfunction()
