//! Device code from `kernels/`, loaded as a module or registered as a compiled program would.

use std::any::Any;
use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use hiptape_api::sys::*;

use super::kernel_file;

/// A grid or a block with one dimension.
pub const fn dim(x: u32) -> dim3 {
    dim3 { x, y: 1, z: 1 }
}

/// The arguments of a kernel, as `args!` builds them.
#[derive(Default)]
pub struct Args {
    values: Vec<Box<dyn Any>>,
    pointers: Vec<*mut c_void>,
}

impl Args {
    /// Appends an argument.
    pub fn with<T: Copy + 'static>(mut self, value: T) -> Args {
        self.values.push(Box::new(value));
        self.pointers.extend(self.values.last_mut().map(|value| (&raw mut **value).cast()));
        self
    }

    /// The pointer to a pointer per argument that launches take. It lives as long as `self`.
    pub fn ptr(&self) -> *mut *mut c_void {
        super::list(&self.pointers).cast_mut()
    }
}

/// The path of the device code of `kernels/src/{source}.hip`, as `hipModuleLoad` takes it.
pub fn code_path(source: &str) -> CString {
    CString::new(kernel_file(source).into_os_string().into_vec()).expect("a path has no NUL")
}

/// The device code of `kernels/src/{source}.hip`. It lives as long as the process, since runtimes
/// read it again when a kernel is first used.
pub fn code(source: &str) -> &'static [u8] {
    let path = kernel_file(source);
    std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display())).leak()
}

owner!(
    /// A module.
    Module(hipModule_t),
    hipModuleUnload
);

impl Module {
    /// Loads `kernels/src/{source}.hip` with `hipModuleLoad`.
    #[track_caller]
    pub fn load(source: &str) -> Module {
        Module(out!(|module| hipModuleLoad(module, code_path(source).as_ptr())))
    }

    /// A kernel of the module.
    #[track_caller]
    pub fn function(&self, name: &CStr) -> Function {
        Function(out!(|function| hipModuleGetFunction(function, self.0, name.as_ptr())))
    }
}

/// A kernel of a module.
#[derive(Clone, Copy)]
pub struct Function(pub hipFunction_t);

impl Function {
    /// Launches the kernel with `hipModuleLaunchKernel`.
    #[track_caller]
    pub fn launch(self, blocks: u32, threads: u32, stream: hipStream_t, args: &Args) {
        let (args, extra) = (args.ptr(), null_mut());
        ok!(hipModuleLaunchKernel(self.0, blocks, 1, 1, threads, 1, 1, 0, stream, args, extra));
    }
}

/// What a compiler hands to `__hipRegisterFatBinary`.
#[repr(C)]
struct FatBinary {
    magic: u32,
    version: u32,
    image: *const u8,
    unused: *const c_void,
}

/// Device code, registered as a compiled program's constructors do it. Like them, register all the
/// kernels and symbols before any other call. They stay for the life of the process.
pub struct Program(pub *mut *mut c_void);

impl Program {
    /// Registers `kernels/src/{source}.hip`.
    pub fn register(source: &str) -> Program {
        let magic = u32::from_be_bytes(*b"HIPF");
        let binary = FatBinary { magic, version: 1, image: code(source).as_ptr(), unused: null() };
        Program(call!(__hipRegisterFatBinary(Box::into_raw(Box::new(binary)).cast())).cast())
    }

    /// Ties a kernel to a new host address, which stands in for its host stub.
    pub fn kernel(&self, name: &CStr) -> Kernel {
        let stub = Box::into_raw(Box::new(0_usize)).cast::<c_void>();
        let name = name.to_owned().into_raw();
        call!(__hipRegisterFunction(
            self.0.cast(),
            stub,
            name,
            name,
            u32::MAX,
            null_mut(),
            null_mut(),
            null_mut(),
            null_mut(),
            null_mut(),
        ));
        Kernel(stub)
    }

    /// Ties a `__device__` variable of type `T` to a new host variable.
    pub fn symbol<T: Pod>(&self, name: &CStr) -> Symbol<T> {
        let shadow = Box::into_raw(Box::new(T::zeroed()));
        let (name, size) = (name.to_owned().into_raw(), size_of::<T>());
        call!(__hipRegisterVar(self.0.cast(), shadow.cast(), name, name, 0, size, 0, 0));
        Symbol(shadow)
    }
}

/// A kernel that is known by its host stub.
#[derive(Clone, Copy)]
pub struct Kernel(pub *const c_void);

impl Kernel {
    /// Registers `kernels/src/{source}.hip` and one kernel of it.
    pub fn register(source: &str, name: &CStr) -> Kernel {
        Program::register(source).kernel(name)
    }

    /// Launches the kernel with `hipLaunchKernel`.
    #[track_caller]
    pub fn launch(self, blocks: u32, threads: u32, stream: hipStream_t, args: &Args) {
        ok!(hipLaunchKernel(self.0, dim(blocks), dim(threads), args.ptr(), 0, stream));
    }
}

/// A device variable that is known by its host address.
pub struct Symbol<T>(*mut T);

impl<T: Pod> Symbol<T> {
    /// The host address, which the symbol functions take.
    pub fn ptr(&self) -> *const c_void {
        self.0.cast()
    }

    /// The variable's value on the device.
    #[track_caller]
    pub fn read(&self) -> T {
        let mut value = T::zeroed();
        let to = (&raw mut value).cast();
        ok!(hipMemcpyFromSymbol(to, self.ptr(), size_of::<T>(), 0, hipMemcpyDeviceToHost));
        value
    }
}

owner!(
    /// A library.
    Library(hipLibrary_t),
    hipLibraryUnload
);

impl Library {
    /// Loads `kernels/src/{source}.hip` with `hipLibraryLoadFromFile`.
    #[track_caller]
    pub fn from_file(source: &str) -> Library {
        let path = code_path(source);
        Library(out!(|library| {
            hipLibraryLoadFromFile(
                library,
                path.as_ptr(),
                null_mut(),
                null_mut(),
                0,
                null_mut(),
                null_mut(),
                0,
            )
        }))
    }

    /// Loads it with `hipLibraryLoadData`.
    #[track_caller]
    pub fn from_memory(source: &str) -> Library {
        let image = code(source).as_ptr().cast();
        Library(out!(|library| {
            hipLibraryLoadData(library, image, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)
        }))
    }
}
