# libranvier, which exports the API in include/ranvier and nothing else, and what find_package(ranvier) needs.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
add_library(ranvier SHARED $<TARGET_OBJECTS:ranvier_engine>)
add_library(ranvier::ranvier ALIAS ranvier)
target_include_directories(ranvier PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(ranvier INTERFACE cxx_std_17)
target_link_libraries(ranvier PRIVATE ranvier_engine)
target_link_options(ranvier PRIVATE LINKER:--version-script=${exports})
set_target_properties(ranvier PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports} LINKER_LANGUAGE CXX)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ranvier)
write_basic_package_version_file(ranvier-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS ranvier EXPORT ranvier COMPONENT library)
install(DIRECTORY include/ranvier TYPE INCLUDE COMPONENT library)
install(EXPORT ranvier NAMESPACE ranvier:: FILE ranvier-targets.cmake DESTINATION ${package_folder} COMPONENT library)
install(FILES cmake/ranvier-config.cmake ${PROJECT_BINARY_DIR}/ranvier-config-version.cmake
        DESTINATION ${package_folder} COMPONENT library)

# Its paths start from its own place, since `cmake --install --prefix` may choose any.
file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/ranvier.pc.in ranvier.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ranvier.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)
