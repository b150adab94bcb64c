find_package(RapidJSON REQUIRED)

stepwell_library(base INTERNAL beast_parser digest encoding file http offload sse)
target_include_directories(stepwell_base SYSTEM PRIVATE ${RapidJSON_INCLUDE_DIRS} ${RAPIDJSON_INCLUDE_DIRS})
target_link_libraries(stepwell_base
  PUBLIC Boost::headers Threads::Threads
  PRIVATE Boost::url OpenSSL::SSL OpenSSL::Crypto PkgConfig::stepwell_re2 ZLIB::ZLIB)
# Beast with TLS takes long to compile, and seldom changes.
set_source_files_properties(http/client.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
