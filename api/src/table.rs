//! A runtime's functions, looked up on first use.

use std::ffi::{OsStr, c_void};
use std::fmt;
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

use crate::model::{self, Abi, FUNCTION_COUNT, Function, Property};
use crate::sys::*;

/// An open HIP runtime, with a method for each function. It is never unloaded: runtimes keep threads.
pub struct Hip {
    library: &'static Library,
    /// libhiprtc, which is opened when one of its functions is first wanted.
    compiler: OnceLock<Option<&'static Library>>,
    addresses: Box<[OnceLock<Option<usize>>]>,
}

/// What a method of [`Hip`] unwinds with when the runtime lacks its function.
#[derive(Debug)]
pub struct MissingFunction(pub &'static str);

impl fmt::Display for MissingFunction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "this runtime has no {}", self.0)
    }
}

impl std::error::Error for MissingFunction {}

impl Hip {
    /// Opens a `libamdhip64` by path or by soname.
    ///
    /// # Safety
    ///
    /// The library is a HIP runtime; its initialisers run.
    pub unsafe fn open(path: impl AsRef<OsStr>) -> Result<Hip, libloading::Error> {
        // SAFETY: the caller vouches for the library.
        let library = unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL) }?;
        let addresses = vec![OnceLock::new(); FUNCTION_COUNT].into();
        Ok(Hip { library: Box::leak(Box::new(library)), compiler: OnceLock::new(), addresses })
    }

    /// The address of a function, if the runtime or its libhiprtc has it.
    pub fn address(&self, function: &Function) -> Option<*const c_void> {
        let address = self.addresses[function.index].get_or_init(|| {
            let find = |library: &Library| {
                // SAFETY: the symbol is only taken as an address.
                let symbol = unsafe { library.get::<*const c_void>(function.symbol.as_bytes()) };
                symbol.ok().map(|symbol| symbol.into_raw() as usize)
            };
            let compiler = function.has(Property::Compiler).then(|| self.compiler()).flatten();
            compiler.and_then(find).or_else(|| find(self.library))
        });
        address.map(|address| address as *const c_void)
    }

    /// The libhiprtc of the runtime's major version. In ROCm 5 the runtime holds the compiler itself.
    fn compiler(&self) -> Option<&'static Library> {
        let soname = match self.abi() {
            Abi::V5 => return None,
            Abi::V6 => "libhiprtc.so.6",
            Abi::V7 => "libhiprtc.so.7",
        };
        *self.compiler.get_or_init(|| {
            // SAFETY: it is part of the runtime that the caller of `open` vouched for.
            let library = unsafe { Library::open(Some(soname), RTLD_LAZY | RTLD_GLOBAL) };
            Some(Box::leak(Box::new(library.ok()?)))
        })
    }

    /// Whether the runtime has the function with this name.
    pub fn has(&self, name: &str) -> bool {
        model::function(Abi::LATEST, name).is_some_and(|function| self.address(function).is_some())
    }

    /// The runtime's ABI, told by functions that came with each. It makes no HIP call.
    pub fn abi(&self) -> Abi {
        if self.has("hipLaunchKernelExC") {
            Abi::V7
        } else if self.has("hipGetDevicePropertiesR0600") {
            Abi::V6
        } else {
            Abi::V5
        }
    }

    fn require(&self, index: usize) -> *const c_void {
        let function = model::functions(Abi::LATEST)[index];
        self.address(function)
            .unwrap_or_else(|| std::panic::panic_any(MissingFunction(function.name)))
    }
}

macro_rules! define_methods {
    ($($index:literal $symbol:literal $name:ident($($param:ident: $ty:ty),*) -> $result:ty;)*) => {
        /// The HIP API. Each method is as unsafe as its C function, and unwinds with
        /// [`MissingFunction`] if the runtime lacks it.
        #[allow(missing_docs, non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]
        impl Hip {$(
            #[inline]
            pub unsafe fn $name(&self, $($param: $ty),*) -> $result {
                type Real = unsafe extern "C-unwind" fn($($ty),*) -> $result;
                // SAFETY: the address is of the function so declared; the caller vouches for the arguments.
                unsafe { std::mem::transmute::<*const c_void, Real>(self.require($index))($($param),*) }
            }
        )*}
    };
}

for_each_function!(define_methods);
