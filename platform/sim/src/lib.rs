//! A KFD driver and its GPUs, simulated in user space.
