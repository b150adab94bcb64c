cmake_minimum_required(VERSION 4.4)
project(starter LANGUAGES CXX)

find_package(stepwell REQUIRED)

add_executable(starter main.cpp)
target_link_libraries(starter PRIVATE stepwell::reflection)
