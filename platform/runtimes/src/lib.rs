//! Finds and fetches ROCm runtimes, and starts programs on them.
