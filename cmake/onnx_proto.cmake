# Makes the library `ranvier_onnx_proto` from the schema that the `onnx` Python package ships. The schema moves into our
# own namespace, so that it cannot clash with another copy of ONNX in the same process.
find_package(Python 3.9 REQUIRED COMPONENTS Interpreter)

execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import importlib.util as u; print(u.find_spec('onnx').submodule_search_locations[0])"
  OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT EXISTS "${onnx_package}/onnx-ml.proto")
  message(FATAL_ERROR "The build needs the onnx package: ${Python_EXECUTABLE} -m pip install onnx")
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
file(READ ${onnx_package}/onnx-ml.proto schema)
string(REPLACE "package onnx;" "package ranvier.onnx.proto;" schema "${schema}")
file(GENERATE OUTPUT ${generated}/ranvier_onnx.proto CONTENT "${schema}")

add_custom_command(
  OUTPUT ${generated}/ranvier_onnx.pb.cc ${generated}/ranvier_onnx.pb.h
  COMMAND protobuf::protoc --cpp_out=lite:. ranvier_onnx.proto
  DEPENDS ${generated}/ranvier_onnx.proto
  WORKING_DIRECTORY ${generated})

add_library(ranvier_onnx_proto STATIC ${generated}/ranvier_onnx.pb.cc)
target_include_directories(ranvier_onnx_proto SYSTEM PUBLIC ${generated})
target_compile_options(ranvier_onnx_proto PRIVATE -O1)
target_link_libraries(ranvier_onnx_proto PUBLIC protobuf::libprotobuf-lite)
