//! The recorder: a library for `LD_PRELOAD` that writes every HIP call to a tape.
//!
//! A call arrives at one of the `exports`, is routed to the real runtime by `link`, and passes
//! through `intercept`, which hands it to the tape's writer. `track` works out from the model's
//! effects which host memory belongs with it.
//!
//! Hooks run before this library's constructor and after its destructor, so all state is made on
//! first use and none is torn down.

mod callbacks;
mod code;
mod descriptors;
mod exports;
mod frame;
mod intercept;
mod kernels;
mod link;
mod memory;
mod notice;
mod plan;
mod recorder;
mod registrations;
mod runtime;
mod session;
mod settings;
mod stubs;
mod thread;
mod track;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn start() {
        // The program may yet change its folder or its environment.
        settings::get();
        memory::survey();
        link::watch_imports();
    }
    start
};

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn end() {
        link::check_new_objects();
        notice::if_nothing_was_recorded();
    }
    end
};
