//! Loading device code, and finding what is in it.

use std::ffi::CStr;

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("loads_from_a_file_and_from_memory", loads_from_a_file_and_from_memory);
    area.case("loads_a_fat_binary", loads_a_fat_binary).needs(&["hipModuleLoadFatBinary"]);
    area.case("load_of_an_empty_file", || load_of(b""))
        .deviates(since(6, 0).until(6, 4), "it blames the argument, not the image");
    area.case("load_of_a_text_file", || load_of(&b"not device code\n".repeat(16)))
        .deviates(until(6, 1), "it gives another error")
        .deviates(only(6, 3), "it aborts");
    area.case("load_of_text_in_memory", || {
        expect!(
            hipErrorInvalidImage,
            hipModuleLoadData(sink(), host(&b"not device code\0".repeat(16)))
        );
    })
    .deviates(until(6, 1), "it gives another error");
    area.case("lacks_a_name", lacks_a_name);
    area.case("has_its_own_globals", has_its_own_globals);
    area.case("global_with_one_output", global_with_one_output)
        .deviates(until(6, 1), "it reports success, and gives nothing");
    area.case("unloaded_twice", unloaded_twice).undefined(CUDA, "the handle is freed memory");
    area.case("kernels_have_names", kernels_have_names);
    area.case("host_stub_leads_to_a_function", host_stub_leads_to_a_function)
        .needs(&["hipGetFuncBySymbol"]);
    area.case("program_is_unregistered", program_is_unregistered);
    area.case("kernel_takes_settings", kernel_takes_settings)
        .deviates(until(6, 3), "it ignores hipFuncSetAttribute");
}

/// Checks that this is the kernel `fill` of `basic.hip`.
#[track_caller]
pub(super) fn fills(function: Function) {
    let memory = DeviceBuffer::<i32>::zeroed(4);
    function.launch(1, 4, NULL_STREAM, &args![memory.ptr(), 7]);
    check_eq!(memory.read(), [7; 4], "the kernel runs");
}

fn loads_from_a_file_and_from_memory() {
    let image = host(code("basic"));
    for module in [
        Module::load("basic"),
        Module(out!(|module| hipModuleLoadData(module, image))),
        Module(out!(|module| hipModuleLoadDataEx(module, image, 0, null_mut(), null_mut()))),
    ] {
        fills(module.function(c"fill"));
    }
}

fn loads_a_fat_binary() {
    let module = Module(out!(|module| hipModuleLoadFatBinary(module, host(code("globals")))));
    check_eq!(out!(|count| hipModuleGetFunctionCount(count, module.0)), 1, "it has its one kernel");
    module.function(c"scale_table").launch(1, 4, NULL_STREAM, &args![]);
    check_eq!(download::<i32>(table_of(&module), 4), [10, 20, 30, 40], "the kernel runs");
}

fn load_of(contents: &[u8]) {
    expect!(hipErrorInvalidImage, hipModuleLoad(sink(), Scratch::with(contents).path()));
}

fn lacks_a_name() {
    let module = Module::load("globals");
    expect!(hipErrorNotFound, hipModuleGetFunction(sink(), module.0, c"missing".as_ptr()));
    expect!(hipErrorNotFound, hipModuleGetFunction(sink(), module.0, c"table".as_ptr()));
    expect!(hipErrorNotFound, hipModuleGetGlobal(sink(), sink(), module.0, c"missing".as_ptr()));
    refused!(hipModuleGetFunction(sink(), module.0, c"".as_ptr()));
    refused!(hipModuleGetGlobal(sink(), sink(), module.0, c"".as_ptr()));
}

#[track_caller]
fn table_of(module: &Module) -> *mut c_void {
    let (start, bytes) =
        out!(|start, bytes| hipModuleGetGlobal(start, bytes, module.0, c"table".as_ptr()));
    check_eq!(bytes, 16, "the table has its size");
    start
}

fn has_its_own_globals() {
    let [first, second] = ["globals"; 2].map(Module::load);
    first.function(c"scale_table").launch(1, 4, NULL_STREAM, &args![]);
    check_eq!(
        download::<i32>(table_of(&first), 4),
        [10, 20, 30, 40],
        "its kernel changes its table"
    );
    check_eq!(
        download::<i32>(table_of(&second), 4),
        [1, 2, 3, 4],
        "another load has another table"
    );
}

/// Either output is optional.
fn global_with_one_output() {
    let (module, name, mut bytes) = (Module::load("globals"), c"table".as_ptr(), 0);
    expect!(hipSuccess, hipModuleGetGlobal(null_mut(), &mut bytes, module.0, name));
    check_eq!(bytes, 16, "the size comes without the address");
}

fn unloaded_twice() {
    let module = Module::load("basic").release();
    ok!(hipModuleUnload(module));
    refused!(hipModuleUnload(module));
}

fn kernels_have_names() {
    let (kernel, module) = (Kernel::register("basic", c"fill"), Module::load("basic"));
    let function = module.function(c"fill");
    for name in
        [call!(hipKernelNameRef(function.0)), call!(hipKernelNameRefByPtr(kernel.0, NULL_STREAM))]
    {
        // SAFETY: a name is a C string that lives as long as its kernel.
        let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
        check_eq!(name, Some(c"fill"), "the kernel has its name");
    }
}

fn host_stub_leads_to_a_function() {
    let kernel = Kernel::register("basic", c"fill");
    fills(Function(out!(|function| hipGetFuncBySymbol(function, kernel.0))));
}

/// This is what closing a shared library does.
fn program_is_unregistered() {
    let program = Program::register("launch");
    let kernel = program.kernel(c"no_arguments");
    kernel.launch(1, 1, NULL_STREAM, &args![]);
    ok!(hipDeviceSynchronize());
    call!(__hipUnregisterFatBinary(program.0));
    refused!(hipFuncGetAttributes(sink(), kernel.0));
}

fn kernel_takes_settings() {
    let kernel = Kernel::register("launch", c"reverse");
    let (dynamic, carveout) =
        (hipFuncAttributeMaxDynamicSharedMemorySize, hipFuncAttributePreferredSharedMemoryCarveout);
    expect!(hipSuccess, hipFuncSetCacheConfig(kernel.0, hipFuncCachePreferShared));
    expect!(hipSuccess, hipFuncSetSharedMemConfig(kernel.0, hipSharedMemBankSizeFourByte));
    expect!(hipSuccess, hipFuncSetAttribute(kernel.0, carveout, 50));
    expect!(hipSuccess, hipFuncSetAttribute(kernel.0, dynamic, 1024));
    let found = out!(|found: hipFuncAttributes| hipFuncGetAttributes(found, kernel.0));
    check_eq!(found.maxDynamicSharedSizeBytes, 1024, "the limit reads back");
    expect!(hipErrorInvalidValue, hipFuncSetAttribute(kernel.0, carveout, 101));
    expect!(hipErrorInvalidValue, hipFuncSetAttribute(kernel.0, dynamic, 1 << 30));
}
