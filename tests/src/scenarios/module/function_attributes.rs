//! `hipFuncGetAttributes`, which takes a host stub, and `hipFuncGetAttribute`, for a module's kernel.

use std::ffi::CString;

use crate::prelude::*;

const MAX_THREADS: hipFunction_attribute = HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;

const UNSET_CARVEOUT: &str = "preferredShmemCarveout comes from memory that was never set";

pub(super) fn cases(area: &mut Area) {
    area.case("attributes_of_host_stub", || {
        let kernel = host_stub();
        let attributes = out!(|attributes| hipFuncGetAttributes(attributes, kernel.0));
        check!(attributes.maxThreadsPerBlock > 0, "a block may have threads");
    })
    .undefined(since(7, 14), UNSET_CARVEOUT);
    area.case("attributes_into_null", || refused!(hipFuncGetAttributes(null_mut(), host_stub().0)));
    area.case("attributes_of_null_function", || {
        refused!(hipFuncGetAttributes(&mut hipFuncAttributes::default(), null()));
    });

    let pairs = [64, 128, 256].into_iter().flat_map(|words| {
        [64, 128, 256, 512, 1024]
            .map(|threads| (format!("threads_{threads}_words_{words}"), (threads, words)))
    });
    area.cases("attributes_match_source", pairs, match_source)
        .undefined(since(7, 14), UNSET_CARVEOUT);

    area.case("attribute_of_module_function", || {
        with_module_function(|function| {
            let threads = out!(|threads| hipFuncGetAttribute(threads, MAX_THREADS, function));
            check!(threads > 0, "a block may have threads");
        });
    });
    area.case("attribute_into_null", || {
        with_module_function(|function| {
            refused!(hipFuncGetAttribute(null_mut(), MAX_THREADS, function));
        });
    });
    area.case("attribute_out_of_range", || {
        with_module_function(|function| {
            refused!(hipFuncGetAttribute(&mut 0, hipFunction_attribute(0xff), function));
        });
    });
}

fn host_stub() -> Kernel {
    Kernel::register("attributes", c"unbounded")
}

fn with_module_function(body: impl FnOnce(hipFunction_t)) {
    let _context = Context::new(0);
    let module = Module::load("basic");
    body(module.function(c"fill").0);
}

/// A kernel's launch bound and its shared array come back exactly.
fn match_source((threads, words): (i32, usize)) {
    let name = CString::new(format!("threads_{threads}_words_{words}")).expect("there is no NUL");
    let kernel = Kernel::register("attributes", &name);
    let attributes = out!(|attributes| hipFuncGetAttributes(attributes, kernel.0));
    check_eq!(attributes.maxThreadsPerBlock, threads, "the limit on threads is the launch bound");
    check_eq!(attributes.sharedSizeBytes, words * 4, "the shared memory is the array's");
}
