//! Libraries, which belong to no one device, and the linker.

use std::ffi::CStr;

use super::loading::fills;
use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("library_gives_kernels", gives_kernels).needs(&["hipLibraryLoadData"]);
    area.case("library_lists_its_kernels", lists_its_kernels)
        .needs(&["hipLibraryEnumerateKernels"]);
    area.case("library_describes_a_kernel", describes_a_kernel).needs(&["hipKernelGetFunction"]);
    area.case("library_gives_variables", gives_variables).needs(&["hipLibraryGetGlobal"]);
    area.case("library_gives_managed_variables", gives_managed_variables)
        .needs(&["hipLibraryGetManaged"])
        .uses(Feature::ManagedMemory);
    area.case("linker_refuses_machine_code", linker_refuses_machine_code).needs(&["hipLinkCreate"]);
    area.case("linker_takes_spirv", linker_takes_spirv)
        .needs(&["hipLinkCreate"])
        .skip(CUDA, "it has no SPIR-V");
}

fn gives_kernels() {
    for library in [Library::from_file("basic"), Library::from_memory("basic")] {
        let kernel = out!(|kernel| hipLibraryGetKernel(kernel, library.0, c"fill".as_ptr()));
        fills(Function(kernel.cast()));
        expect!(hipErrorNotFound, hipLibraryGetKernel(sink(), library.0, c"missing".as_ptr()));
    }
}

fn lists_its_kernels() {
    let library = Library::from_memory("globals");
    check_eq!(out!(|count| hipLibraryGetKernelCount(count, library.0)), 1, "it has its one kernel");
    let kernel = out!(|kernel| hipLibraryEnumerateKernels(kernel, 1, library.0));
    check_eq!(
        out!(|owner| hipKernelGetLibrary(owner, kernel)),
        library.0,
        "the kernel knows its library"
    );
    let name = out!(|name| hipKernelGetName(name, kernel));
    // SAFETY: a name is a C string that lives as long as its library.
    check_eq!(unsafe { CStr::from_ptr(name) }, c"scale_table", "the kernel has its name");
}

fn describes_a_kernel() {
    let library = Library::from_memory("basic");
    let kernel = out!(|kernel| hipLibraryGetKernel(kernel, library.0, c"fill".as_ptr()));
    fills(Function(out!(|function| hipKernelGetFunction(function, kernel))));
    let second = out!(|offset, size| hipKernelGetParamInfo(kernel, 1, offset, size));
    check_eq!(second, (8, 4), "an int follows the pointer");
    refused!(hipKernelGetParamInfo(kernel, 2, sink(), sink()));
    let shared = HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    ok!(hipKernelSetAttribute(shared, 1024, kernel, 0));
    check_eq!(out!(|bytes| hipKernelGetAttribute(bytes, shared, kernel, 0)), 1024, "it reads back");
}

fn gives_variables() {
    let library = Library::from_memory("globals");
    let (table, bytes) =
        out!(|at, bytes| hipLibraryGetGlobal(at, bytes, library.0, c"table".as_ptr()));
    check_eq!(download::<i32>(table, bytes / 4), [1, 2, 3, 4], "it has its first values");
    expect!(hipErrorNotFound, hipLibraryGetGlobal(sink(), sink(), library.0, c"missing".as_ptr()));
}

fn gives_managed_variables() {
    let (library, name) = (Library::from_memory("managed"), c"shared_count".as_ptr());
    let (count, _) = out!(|at, bytes| hipLibraryGetManaged(at, bytes, library.0, name));
    check_eq!(download::<i32>(count, 1), [5], "it has its first value");
}

/// HIP links SPIR-V alone.
fn linker_refuses_machine_code() {
    let linker = out!(|linker| hipLinkCreate(0, null_mut(), null_mut(), linker));
    let (image, path, kind) = (code("basic"), code_path("basic"), hipJitInputObject);
    let (data, name) = (host(image).cast_mut(), c"basic".as_ptr());
    refused!(hipLinkAddData(linker, kind, data, image.len(), name, 0, null_mut(), null_mut()));
    refused!(hipLinkAddFile(linker, kind, path.as_ptr(), 0, null_mut(), null_mut()));
    ok!(hipLinkDestroy(linker));
}

/// Only an empty link is completed: real input needs a SPIR-V translator, which the catalogue lacks.
fn linker_takes_spirv() {
    let header = [0x0723_0203_u32, 0x0001_0000, 0, 1, 0];
    let file = Scratch::with(bytemuck::bytes_of(&header));
    let linker = out!(|linker| hipLinkCreate(0, null_mut(), null_mut(), linker));
    call!(hipLinkComplete(linker, sink(), sink()));
    let (data, name, kind) = (host(&header).cast_mut(), c"header".as_ptr(), hipJitInputSpirv);
    ok!(hipLinkAddData(linker, kind, data, size_of_val(&header), name, 0, null_mut(), null_mut()));
    ok!(hipLinkAddFile(linker, kind, file.path(), 0, null_mut(), null_mut()));
    ok!(hipLinkDestroy(linker));
}
