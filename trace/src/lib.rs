//! The tape: its format, its normal form and its differences.
