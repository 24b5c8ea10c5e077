# Flags for the feature dxil-spirv, whose crate offers only CMake's own. Assertions and line tables are on in every
# profile. Full debug information and more optimization would only lengthen the build.
set(CMAKE_CXX_FLAGS_DEBUG "-g1" CACHE STRING "")
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1" CACHE STRING "")
