//! The snapshot folder read as the history of ROCm's behaviour.
