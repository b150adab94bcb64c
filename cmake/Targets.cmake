# The language level and warnings of every target in this project.
function(stepwell_defaults target)
  target_compile_features(${target} PUBLIC cxx_std_23)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  # Asio's and Catch2's headers cost more than most of the files that include them.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${STEPWELL_UNITY} UNITY_BUILD_BATCH_SIZE 20)
  # Designated initialisers leave members out on purpose.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage> $<$<BOOL:${STEPWELL_WERROR}>:-Werror>)
  # With inlining, g++ takes Asio's allocator of coroutine frames for a mismatch.
  target_compile_options(${target} PRIVATE
    $<$<AND:$<CXX_COMPILER_ID:GNU>,$<CONFIG:Release,RelWithDebInfo,MinSizeRel>>:-Wno-mismatched-new-delete>)
  # g++ reports a braced list in a branch of `?:` as a dangling pointer.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-pointer>)
endfunction()

# The library of one directory, stepwell::NAME, made of every source below it. It sees only the libraries that it links
# to. The headers named after INTERNAL are for those other libraries, and are not installed.
function(stepwell_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" INTERNAL)
  list(JOIN arg_INTERNAL "|" internal_headers)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/${name}/(bin|assets)/.*$")
  add_library(stepwell_${name} STATIC ${sources})
  add_library(stepwell::${name} ALIAS stepwell_${name})
  stepwell_defaults(stepwell_${name})
  set_target_properties(stepwell_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  target_compile_options(stepwell_${name} PRIVATE -fno-semantic-interposition)
  target_include_directories(stepwell_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  install(TARGETS stepwell_${name} EXPORT stepwell)
  install(DIRECTORY include/ TYPE INCLUDE REGEX "/(${internal_headers})\\.hpp$" EXCLUDE)
endfunction()
