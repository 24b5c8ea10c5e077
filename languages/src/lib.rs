//! Prints kernels as HLSL, GLSL, WGSL and CUDA C++.
