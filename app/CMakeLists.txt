find_package(CLI11 REQUIRED)

# The installed library is one archive of the components' objects.
stepwell_library(app)
set_target_properties(stepwell_app PROPERTIES EXPORT_NAME stepwell SOURCES "")
add_library(stepwell::stepwell ALIAS stepwell_app)
target_link_libraries(stepwell_app PUBLIC stepwell::engine PRIVATE Boost::url SQLite3::SQLite3)

# stepwell::stepwell, with the options that <stepwell/reflection.hpp> needs. With Clang, that header reports the error.
add_library(stepwell_reflection INTERFACE)
add_library(stepwell::reflection ALIAS stepwell_reflection)
set_target_properties(stepwell_reflection PROPERTIES EXPORT_NAME reflection)
target_link_libraries(stepwell_reflection INTERFACE stepwell::stepwell)
target_compile_features(stepwell_reflection INTERFACE cxx_std_26)
target_compile_options(stepwell_reflection INTERFACE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-freflection>)
install(TARGETS stepwell_reflection EXPORT stepwell)

# Defines the object library stepwell_app_NAME from the directory NAME. Further arguments are its dependencies.
function(stepwell_app_component name)
  set(target stepwell_app_${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(${target} OBJECT ${sources})
  stepwell_defaults(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  target_compile_definitions(${target} PRIVATE STEPWELL_VERSION="${PROJECT_VERSION}")
  target_include_directories(${target} PRIVATE . include)
  target_link_libraries(${target} PRIVATE stepwell::engine stepwell::models ${ARGN})
  target_sources(stepwell_app PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# Every component may include common/. Only cli/ may include the others.
stepwell_app_component(common)
stepwell_app_component(http stepwell_app_common Boost::url)
stepwell_app_component(mcp stepwell_app_common)
stepwell_app_component(telemetry stepwell_app_common)
stepwell_app_component(eval stepwell_app_common)
stepwell_app_component(testing stepwell_app_common stepwell::storage SQLite3::SQLite3)
stepwell_app_component(cli stepwell_app_common stepwell_app_http stepwell_app_mcp stepwell_app_telemetry
                       stepwell_app_eval CLI11::CLI11)

# These are slow to compile and rarely change.
set_source_files_properties(cli/main.cpp http/server/server.cpp http/server/http_codec.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O1)

# The files under assets/ become string literals.
file(GLOB_RECURSE assets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/assets assets/*)
set(literals "")
foreach(asset ${assets})
  file(READ assets/${asset} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS assets/${asset})
  string(APPEND literals "{\"${asset}\", R\"asset(${text})asset\"},\n")
endforeach()
configure_file(common/embedded_assets.cpp.in embedded_assets.cpp @ONLY)
target_sources(stepwell_app_common PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_assets.cpp)

add_executable(stepwell bin/stepwell.cpp)
stepwell_defaults(stepwell)
set_target_properties(stepwell PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(stepwell PRIVATE stepwell::stepwell)
install(TARGETS stepwell)
