# The GoogleTest programs, which are what runs under the sanitizers and on AArch64.
add_custom_target(test_programs)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
