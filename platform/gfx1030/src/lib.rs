//! An interpreter for gfx1030 machine code.
