//! CUDA's libraries and their functions, each opened on first use.

use std::borrow::Cow;
use std::ffi::c_void;
use std::sync::OnceLock;

use libloading::Library;

use crate::gap::Gap;

/// What a CUDA function returns. The runtime's and the driver's numbers agree.
pub(crate) type Code = u32;
pub(crate) const SUCCESS: Code = 0;

/// Each library with the prefix of its functions; the first match counts.
const LIBRARIES: [(&str, &str); 5] = [
    ("cuda", "libcudart.so.13"),
    ("__cuda", "libcudart.so.13"),
    ("cu", "libcuda.so.1"),
    ("nvrtc", "libnvrtc.so.13"),
    ("nvFatbin", "libnvfatbin.so.13"),
];

/// Calls a CUDA function, whose parameters have the types of the arguments given, and gives its
/// [`Code`] or the stated type. It leaves the enclosing function with a [`Gap`] if there is none.
macro_rules! cuda {
    ($name:ident($($argument:expr),* $(,)?)) => { cuda!($name($($argument),*) -> $crate::cuda::Code) };
    ($name:ident($($argument:expr),* $(,)?) -> $result:ty) => {{
        static FUNCTION: $crate::cuda::Function = $crate::cuda::Function::named(stringify!($name));
        type Address = *const std::ffi::c_void;
        std::mem::transmute::<Address, unsafe extern "C" fn($(cuda!(@inferred $argument)),*) -> $result>(
            FUNCTION.ready()?,
        )($($argument),*)
    }};
    (@inferred $argument:expr) => { _ };
}

/// Leaves the enclosing function with a [`Code`] that is no success.
macro_rules! step {
    ($code:expr) => {
        match $code {
            $crate::cuda::SUCCESS => {}
            failure => return Ok(failure),
        }
    };
}

/// What must have happened before a function is called. HIP has no such steps, but CUDA's driver API
/// fails without them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Needs {
    Nothing,
    Initialisation,
    Context,
}

/// A function of one of CUDA's libraries.
pub(crate) struct Function {
    name: Cow<'static, str>,
    found: OnceLock<Result<(usize, Needs), Gap>>,
}

impl Function {
    pub(crate) const fn named(name: &'static str) -> Function {
        Function { name: Cow::Borrowed(name), found: OnceLock::new() }
    }

    pub(crate) fn new(name: String) -> Function {
        Function { name: name.into(), found: OnceLock::new() }
    }

    /// Whether it belongs to the driver API.
    pub(crate) fn is_driver(&self) -> bool {
        self.name.starts_with("cu") && !self.name.starts_with("cuda")
    }

    fn needs(&self) -> Needs {
        let starts =
            |prefixes: &[&str]| prefixes.iter().any(|prefix| self.name.starts_with(prefix));
        if !self.is_driver() || starts(&["cuInit", "cuGetError"]) {
            Needs::Nothing
        } else if starts(&["cuCtx", "cuDevice"]) {
            Needs::Initialisation
        } else {
            Needs::Context
        }
    }

    /// Its address, once what it needs is in place.
    pub(crate) fn ready(&self) -> Result<*const c_void, Gap> {
        let found = self.found.get_or_init(|| Ok((find(&self.name)?, self.needs())));
        let (address, needs) = found.clone()?;
        // SAFETY: the arguments have the types that `cuda.h` declares. A failure here shows in the
        // result of the call that follows.
        unsafe {
            match needs {
                Needs::Nothing => {}
                Needs::Initialisation => _ = cuda!(cuInit(0u32)),
                Needs::Context => {
                    let (mut context, mut device) = (0usize, 0i32);
                    cuda!(cuCtxGetCurrent(&raw mut context));
                    if context == 0 && cuda!(cudaGetDevice(&raw mut device)) == SUCCESS {
                        cuda!(cudaSetDevice(device));
                    }
                }
            }
        }
        Ok(address as *const c_void)
    }
}

fn find(name: &str) -> Result<usize, Gap> {
    static OPENED: [OnceLock<Result<Library, String>>; LIBRARIES.len()] =
        [const { OnceLock::new() }; _];
    let at = LIBRARIES
        .iter()
        .position(|(prefix, _)| name.starts_with(prefix))
        .ok_or_else(|| Gap::new(name))?;
    // SAFETY: CUDA's libraries are safe to initialise, and the symbol is only taken as an address.
    unsafe {
        let library = OPENED[at]
            .get_or_init(|| Library::new(LIBRARIES[at].1).map_err(|error| error.to_string()));
        let library = library
            .as_ref()
            .map_err(|error| Gap::new(format!("a machine without CUDA 13 ({error})")))?;
        let symbol = library.get::<*const c_void>(name.as_bytes());
        Ok(*symbol.map_err(|_| Gap::new(format!("a CUDA without {name}")))? as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_driver_functions_that_work_in_a_context_are_given_one() {
        let needs = ["cudaMalloc", "cuInit", "cuCtxGetCurrent", "cuModuleLoad"]
            .map(|name| Function::named(name).needs());
        assert_eq!(needs, [Needs::Nothing, Needs::Nothing, Needs::Initialisation, Needs::Context]);
    }
}
