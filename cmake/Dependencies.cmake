# What the libraries link to. The installed package reads this file too.
find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS url)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(spdlog REQUIRED)

# Debian 12 describes these to pkg-config only.
find_package(PkgConfig REQUIRED)
pkg_check_modules(stepwell_re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(stepwell_yaml REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(stepwell_utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(stepwell_seccomp REQUIRED IMPORTED_TARGET libseccomp)
# RE2's file asks for an old language standard, which would override ours.
set_property(TARGET PkgConfig::stepwell_re2 PROPERTY INTERFACE_COMPILE_OPTIONS "")
