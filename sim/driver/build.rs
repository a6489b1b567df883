//! Keeps the simulator's threads clear of the loader's lock.
//!
//! glibc takes that lock to register a thread-local's destructor, which Rust does as each thread
//! starts. A plugin holds the lock while its constructors wait for the GPU. With glibc's function
//! renamed out of reach, Rust keeps the destructors under a pthread key.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,--wrap=__cxa_thread_atexit_impl");
    println!("cargo::rerun-if-changed=build.rs");
}
