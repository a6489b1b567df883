//! The scenarios' device code and its build.
