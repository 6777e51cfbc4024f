# Read by CMake as it begins llama.cpp's own project, when `make install` compiles llama-cpp-python.

# llama-cpp-python forces this library on, and never loads it.
set(LLAMA_BUILD_COMMON OFF)

# This library only lays out the work. The arithmetic is in ggml, which keeps its full optimisation.
cmake_language(DEFER CALL target_compile_options llama PRIVATE "$<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O1>")
