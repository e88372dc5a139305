# The Python tests compile these plugins as a user would. This target only tells clang-tidy their flags.
add_library(test_plugins OBJECT EXCLUDE_FROM_ALL plugins/varied.cc ../cuda/python/twice_plugin.cc)
target_include_directories(test_plugins PRIVATE ${PROJECT_SOURCE_DIR}/include)
