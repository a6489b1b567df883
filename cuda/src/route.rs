//! The way that each call takes to CUDA.

use std::sync::{Once, OnceLock};

use hiptape_api::model::{self, Abi, FUNCTION_COUNT, Field, Function, HandleKind, Property, Type};
use hiptape_api::{frames, invoke, sys};
use hiptape_protocol::gaps;

use crate::convert::{self, Converter};
use crate::cuda::{self, Code};
use crate::gap::{self, Gap};
use crate::translations::{self, Translation};
use crate::values::{self, Api};
use crate::{code, forwards};

enum Target {
    Forward(cuda::Function),
    Translate(Translation),
    Unsupported,
}

struct Route {
    target: Target,
    api: Api,
    /// The parameters that CUDA takes in another form.
    converted: Vec<&'static Field>,
    /// The stream parameter in which null means the per-thread stream.
    per_thread: Option<usize>,
    is_registration: bool,
    returns_error: bool,
    gives_properties: bool,
}

impl Route {
    fn of(function: &'static Function) -> Route {
        let fields = function.params.fields;
        let is_per_thread = function.has(Property::PerThreadStream);
        let is_alias = is_per_thread || function.symbol != function.name;
        let name = if is_alias { function.base } else { function.name };
        let stream =
            fields.iter().find(|field| matches!(field.ty, Type::Handle(HandleKind::Stream, _)));
        let target = match (translations::find(name), forwards::find(name)) {
            (Some(translation), _) => Target::Translate(translation),
            (_, Some(symbol)) if is_per_thread && stream.is_none() => {
                Target::Forward(cuda::Function::new(symbol + "_ptds"))
            }
            (_, Some(symbol)) => Target::Forward(cuda::Function::new(symbol)),
            _ => Target::Unsupported,
        };
        let api = if matches!(&target, Target::Forward(to) if to.is_driver()) {
            Api::Driver
        } else {
            Api::Runtime
        };
        Route {
            target,
            api,
            converted: fields.iter().filter(|field| convert::differs(field.ty)).collect(),
            per_thread: stream.filter(|_| is_per_thread).map(|field| field.offset),
            is_registration: function.has(Property::Registration),
            gives_properties: name == "hipGetDevicePropertiesR0600",
            returns_error: matches!(function.result.ty, Type::Enum { of, .. } if of.name == "hipError_t"),
        }
    }

    /// # Safety
    ///
    /// As for [`call`].
    unsafe fn take(&self, function: &Function, frame: *mut u8, result: *mut u8) -> Result<(), Gap> {
        // SAFETY: frame and result are the function's, and the offsets are the model's.
        unsafe {
            if let Target::Unsupported = self.target {
                return Err(Gap::new(function.name));
            }
            if !self.is_registration {
                code::end_registration()?;
            }
            if let Some(stream) =
                self.per_thread.map(|offset| frame.add(offset).cast::<sys::hipStream_t>())
                && (*stream).is_null()
            {
                *stream = sys::hipStreamPerThread;
            }
            let mut converter = Converter::new(self.api);
            converter.arguments(&self.converted, frame)?;
            match &self.target {
                Target::Forward(to) => invoke(function.index, to.ready()?, frame, result),
                Target::Translate(translation) => translation(frame, result)?,
                Target::Unsupported => {}
            }
            converter.outputs();
            if self.gives_properties && *result.cast::<Code>() == cuda::SUCCESS {
                translations::complete_properties(
                    frame.cast::<frames::hipGetDevicePropertiesR0600>().read(),
                )?;
            }
            if self.returns_error {
                let code = result.cast::<Code>();
                *code = values::error_from_cuda(*code).0;
            }
        }
        Ok(())
    }
}

/// Makes the call with this index in the model.
///
/// # Safety
///
/// `frame` holds its parameters, which are changed, and `result` is zeroed room for its result.
pub(crate) unsafe fn call(index: usize, frame: *mut u8, result: *mut u8) {
    static START: Once = Once::new();
    static ROUTES: [OnceLock<Route>; FUNCTION_COUNT] = [const { OnceLock::new() }; _];
    START.call_once(|| gaps::report_panics(gap::COMPONENT));
    let function = model::functions(Abi::LATEST)[index];
    let route = ROUTES[index].get_or_init(|| Route::of(function));
    // SAFETY: as the caller promises.
    unsafe {
        if let Err(gap) = route.take(function, frame, result) {
            gap.report();
            if route.returns_error {
                *result.cast() = sys::hipErrorNotSupported;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(name: &str) -> Route {
        Route::of(model::function(Abi::LATEST, name).unwrap())
    }

    #[test]
    fn a_launch_is_forwarded_with_nothing_to_convert() {
        let launch = route("hipLaunchKernel");
        assert!(matches!(launch.target, Target::Forward(_)));
        assert!(launch.converted.is_empty() && launch.per_thread.is_none());
    }

    #[test]
    fn a_per_thread_variant_replaces_its_null_stream() {
        assert_eq!(route("hipMemcpyAsync_spt").per_thread, Some(32));
    }

    #[test]
    fn the_core_areas_lack_only_the_listed_functions() {
        let areas = "error stream event memory pool launch graph capture copy fill";
        let functions = model::functions(Abi::LATEST).iter();
        let lacking: Vec<_> = functions
            .filter(|function| areas.split(' ').any(|area| area == function.area))
            .filter(|function| matches!(Route::of(function).target, Target::Unsupported))
            .map(|function| function.name)
            .collect();
        let expected = "
            hipConfigureCall hipDrvPointerGetAttributes hipExtGetLastError
            hipExtLaunchMultiKernelMultiDevice hipExtMallocWithFlags hipExtStreamCreateWithCUMask
            hipExtStreamGetCUMask hipGetStreamDeviceId hipHccModuleLaunchKernel
            hipHccModuleLaunchKernel_cxx hipLaunchByPtr hipLaunchCooperativeKernelMultiDevice
            hipMemPtrGetInfo hipModuleLaunchCooperativeKernelMultiDevice hipSetupArgument";
        assert_eq!(lacking, Vec::from_iter(expected.split_whitespace()));
    }
}
