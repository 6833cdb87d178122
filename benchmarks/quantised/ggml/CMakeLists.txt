# Builds libggml_peer.so from the ggml in GGML_SOURCE, with llama.cpp's settings.
cmake_minimum_required(VERSION 3.14)
project(ggml_peer C CXX)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(BUILD_SHARED_LIBS OFF)
set(GGML_LLAMAFILE_DEFAULT ON)
add_subdirectory(${GGML_SOURCE} ggml)
add_library(ggml_peer SHARED peer.c)
target_link_libraries(ggml_peer ggml-cpu ggml-base)
