//! The HIP ABI, forwarded to CUDA.
