//! The libc functions that this library replaces.
//!
//! They run in every process that inherits the preload, and may be called from inside its
//! allocator. So for a call that is not about the GPU, none uses the program's `malloc` or a
//! thread-local variable.

mod devices;
mod files;
mod folders;
mod hook;
mod metadata;
