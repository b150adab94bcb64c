# What find_package(stepwell) reads, from an installation or from the build directory, and what CPack packs.
include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/stepwell)
set(package_files ${PROJECT_BINARY_DIR}/stepwellConfig.cmake ${PROJECT_BINARY_DIR}/stepwellConfigVersion.cmake
                  ${PROJECT_BINARY_DIR}/Compiler.cmake ${PROJECT_BINARY_DIR}/Dependencies.cmake)
configure_file(cmake/stepwellConfig.cmake stepwellConfig.cmake COPYONLY)
configure_file(cmake/Compiler.cmake Compiler.cmake COPYONLY)
configure_file(cmake/Dependencies.cmake Dependencies.cmake COPYONLY)
write_basic_package_version_file(stepwellConfigVersion.cmake COMPATIBILITY SameMinorVersion)

export(EXPORT stepwell NAMESPACE stepwell:: FILE stepwellTargets.cmake)
install(EXPORT stepwell NAMESPACE stepwell:: FILE stepwellTargets.cmake DESTINATION ${package_directory})
install(FILES ${package_files} DESTINATION ${package_directory})
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  # The program needs the C++ runtime of the compiler that built it, which is newer than many systems' own.
  set(runtime_directory ${CMAKE_INSTALL_LIBDIR}/stepwell)
  foreach(library libstdc++.so.6 libgcc_s.so.1)
    find_file(library_path ${library} PATHS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} NO_DEFAULT_PATH NO_CACHE REQUIRED)
    file(REAL_PATH ${library_path} library_file)
    unset(library_path)
    install(FILES ${library_file} DESTINATION ${runtime_directory} RENAME ${library})
  endforeach()
  cmake_path(RELATIVE_PATH runtime_directory BASE_DIRECTORY ${CMAKE_INSTALL_BINDIR} OUTPUT_VARIABLE relative_directory)
  set_target_properties(stepwell PROPERTIES INSTALL_RPATH $ORIGIN/${relative_directory})

  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The Stepwell authors")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # What a program of one's own needs to link to Stepwell.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pkg-config, libboost1.81-dev, libboost-url1.81-dev, libssl-dev, \
libsqlite3-dev, libspdlog-dev, libre2-dev, libyaml-dev, zlib1g-dev, libutf8proc-dev, libseccomp-dev")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bubblewrap, libpq5")
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
