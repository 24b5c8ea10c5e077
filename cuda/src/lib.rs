//! CUDA's driver and NVRTC, loaded at run time.
