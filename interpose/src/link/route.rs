//! Routes: where each entry point of the exports leads.
//!
//! Route 0 is the export itself, and leads where the program's own import would have. The others
//! lead to runtimes that are outside the global scope.

use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use hiptape_api::model::{self, Abi, FUNCTION_COUNT, Function, Property};
use hiptape_trace::DataMode;

use super::{newer, next, plugins, with_objects};
use crate::exports::{Arrival, ENTRY_BYTES, ROUTES};
use crate::runtime::Runtime;
use crate::thread::Errno;
use crate::{notice, settings};

/// Filled in order from 1, without a lock that a `fork` could leave held.
static TABLE: [AtomicPtr<Route>; ROUTES] = [const { AtomicPtr::new(ptr::null_mut()) }; ROUTES];

/// The real functions in one scope.
pub(crate) struct Route {
    pub(super) number: usize,
    pub(crate) runtime: &'static Runtime,
    /// By the model's index; 0 for a function that the scope lacks.
    targets: [usize; FUNCTION_COUNT],
}

impl Route {
    pub(super) fn numbered(number: usize) -> Option<&'static Route> {
        // SAFETY: the table holds only routes that were leaked.
        unsafe { TABLE.get(number)?.load(Ordering::Acquire).as_ref() }
    }

    pub(crate) fn all() -> impl Iterator<Item = &'static Route> {
        (0..ROUTES).filter_map(Route::numbered)
    }

    /// The real function that a call is meant for, and its route unless it is no runtime's.
    #[inline]
    pub(crate) fn of_call(arrival: Arrival, index: usize) -> (usize, Option<&'static Route>) {
        let on = |route: Option<&'static Route>| Some((route?.target(index)?, route));
        let known = on(Route::numbered(arrival.route)).or_else(|| on(plugins::only_route()));
        known.unwrap_or_else(|| Route::search(arrival.caller, model::functions(Abi::LATEST)[index]))
    }

    #[cold]
    fn search(caller: usize, function: &Function) -> (usize, Option<&'static Route>) {
        let _errno = Errno::keep();
        let symbol = symbol_of(function);
        // SAFETY: each scope is `RTLD_NEXT` or a handle that stays open.
        let find_in = |scope| unsafe {
            let address = next::look_up(scope, &symbol, None)?;
            Some((address, Route::through(scope, function, address)))
        };
        let found = find_in(libc::RTLD_NEXT).or_else(|| {
            let local = find_in(
                plugins::provider_for(caller, &symbol)
                    .or_else(|| plugins::last_provider(&symbol))?,
            )?;
            local.1.inspect(|route| plugins::remember_if_only(route));
            Some(local)
        });
        found.unwrap_or_else(|| {
            notice::say(format_args!("symbol lookup error: undefined symbol: {}", function.symbol));
            // SAFETY: `_exit` has no preconditions. The status is the loader's own for this case.
            unsafe { libc::_exit(127) }
        })
    }

    /// The route into the global scope, once that has a runtime.
    pub(super) fn global() -> Option<&'static Route> {
        // SAFETY: `RTLD_NEXT` is a valid handle.
        let resolve = || unsafe { Route::resolve(libc::RTLD_NEXT) };
        Route::numbered(0).or_else(|| Some(resolve().filter(Route::has_runtime)?.publish(0)))
    }

    /// The route on which a function is at `address`, as a look-up in `scope` found it.
    ///
    /// # Safety
    /// `scope` must be a handle that `dlsym` accepts.
    pub(super) unsafe fn through(
        scope: *mut c_void,
        function: &Function,
        address: usize,
    ) -> Option<&'static Route> {
        if !is_recorded(function) {
            return None;
        }
        let index = function.index;
        let leads_there = |route: &&Route| route.targets[index] == address;
        if let Some(known) =
            Route::all().find(leads_there).or_else(|| Route::global().filter(leads_there))
        {
            return Some(known);
        }
        while let Some(free) = (1..ROUTES).find(|&number| Route::numbered(number).is_none()) {
            // SAFETY: the caller vouches for the handle.
            let mut route = unsafe { Route::resolve(scope) }?;
            route.targets[index] = address;
            if let Some(published) = Some(route.publish(free)).filter(leads_there) {
                return Some(published);
            }
        }
        notice::loss(format!(
            "calls are recorded for no more than {} HIP runtimes in one process",
            ROUTES - 1
        ));
        None
    }

    /// # Safety
    /// `scope` must be a handle that `dlsym` accepts.
    unsafe fn resolve(scope: *mut c_void) -> Option<Route> {
        let own = with_objects(|objects| objects.own().extent());
        let targets = std::array::from_fn(|index| {
            let function = model::functions(Abi::LATEST)[index];
            // SAFETY: the caller vouches for the handle.
            let address = unsafe { next::look_up(scope, &symbol_of(function), None) };
            address.filter(|&it| !own.contains(&it) && is_recorded(function)).unwrap_or(0)
        });
        next::forget_error();

        let compiler = provider(&targets, true);
        compiler.and_then(pin);
        // libhiprtc's calls go on the tape of the runtime that it compiles for, if that is loaded.
        let inside = provider(&targets, false).or_else(|| compiler.and(plugins::newest_runtime()));
        let inside = inside.or(compiler)?;
        pin(inside)?;
        let runtime = match Route::all().find(|route| route.runtime.contains(inside)) {
            Some(route) => route.runtime,
            None => Runtime::containing(inside)?,
        };
        Some(Route { number: 0, runtime, targets })
    }

    /// Whether its scope has more than the run-time compiler.
    fn has_runtime(&self) -> bool {
        provider(&self.targets, false).is_some()
    }

    /// The route that has this number afterwards, which is another thread's if that was first.
    fn publish(self, number: usize) -> &'static Route {
        let route = Box::into_raw(Box::new(Route { number, ..self }));
        let outcome = TABLE[number].compare_exchange(
            ptr::null_mut(),
            route,
            Ordering::AcqRel,
            Ordering::Acquire,
        );
        // SAFETY: both are leaked boxes.
        unsafe { &*outcome.err().unwrap_or(route) }
    }

    /// The real function.
    pub(crate) fn target(&self, index: usize) -> Option<usize> {
        Some(self.targets[index]).filter(|&address| address != 0)
    }

    /// The address at which the program should call a function to reach it by this route.
    pub(super) fn entry(&self, function: &Function) -> Option<usize> {
        let symbol = symbol_of(function);
        with_objects(|objects| Some(objects.own().function(&symbol)? + self.number * ENTRY_BYTES))
    }

    /// The entry that leads to a real function. A linker may give several functions one address, so
    /// the name that was asked for decides between them.
    pub(crate) fn entry_for(&self, address: usize, name: &[u8]) -> Option<usize> {
        let candidates = model::functions(Abi::LATEST)
            .iter()
            .filter(|function| self.targets[function.index] == address);
        let known = candidates
            .min_by_key(|function| [function.name, function.base].map(|it| it.as_bytes() != name));
        match known {
            Some(function) => self.entry(function),
            None => {
                newer::watch_lookup(&CString::new(name).ok().filter(|_| address != 0)?, address)
            }
        }
    }
}

fn symbol_of(function: &Function) -> CString {
    CString::new(function.symbol).expect("a symbol has no NUL")
}

/// An address in the library that has the compiler's functions, or the others. Another preload may
/// replace some, so it is the library that has most of them.
fn provider(targets: &[usize; FUNCTION_COUNT], of_compiler: bool) -> Option<usize> {
    let functions = model::functions(Abi::LATEST).iter();
    let wanted = functions.filter(|function| function.has(Property::Compiler) == of_compiler);
    let mut found = Vec::from_iter(wanted.map(|it| targets[it.index]).filter(|&it| it != 0));
    found.sort_unstable();
    found.get(found.len() / 2).copied()
}

/// Keeps the library at an address loaded.
fn pin(address: usize) -> Option<()> {
    next::pin(&with_objects(|objects| Some(objects.containing(address)?.path.to_owned()))?);
    Some(())
}

/// The run-time compiler's calls hold the program's source, which a tape of hashes must not.
fn is_recorded(function: &Function) -> bool {
    !function.has(Property::Compiler) || settings::get().data == DataMode::Full
}
