//! Record HIP programs and find what a ROCm upgrade changes.
