//! The HIP ABI, forwarded to CUDA 13, which is opened at run time.
//!
//! A call's arguments are converted as the API model and the tables here direct, and then either
//! forwarded as they are or handed to a translation. The bridge checks nothing itself: CUDA's answer is
//! the result. What it cannot express in CUDA it reports as a gap.

#[macro_use]
mod cuda;

mod code;
mod convert;
mod exports;
mod forwards;
mod gap;
mod layouts;
mod route;
mod translations;
mod values;
