//! The LD_PRELOAD recorder.
