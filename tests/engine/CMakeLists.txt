include(models.cmake)

ranvier_test(engine ranvier_engine)
ranvier_test_models(engine_test)
target_compile_definitions(engine_test PRIVATE FROZEN_ENGINES="${CMAKE_CURRENT_SOURCE_DIR}/frozen")

add_test(NAME installed_library
         COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DEXAMPLES=${PROJECT_SOURCE_DIR}/examples
                 -DCOMPILER=${CMAKE_CXX_COMPILER} -DGENERATOR=${CMAKE_GENERATOR} -DNM=${CMAKE_NM}
                 -DMODEL=${CMAKE_CURRENT_BINARY_DIR}/models/lstm.onnx -P ${CMAKE_CURRENT_SOURCE_DIR}/installed_library.cmake)

# It replaces operator new, as the sanitizers do.
if(RANVIER_SANITIZERS)
  set_source_files_properties(allocation_test.cc PROPERTIES HEADER_FILE_ONLY ON)
endif()
