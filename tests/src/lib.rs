//! The scenario suite and its harness.
