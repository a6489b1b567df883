//! The HIP API as data, its C types, and a table of its functions.

pub mod model;
