//! Plugins: libraries that are opened outside the global scope, and may bring their own runtime.
//!
//! Their imports bind to the exports, which lead nowhere without a global runtime. While a process has
//! one runtime, that is the one meant. With more, each plugin's imports are bound again, to the entry
//! points of its own route. The same brings back a plugin that `RTLD_DEEPBIND` bound past the exports.

use std::collections::HashSet;
use std::ffi::{CStr, CString, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::object::{Object, Objects};
use super::{Route, function_named, next, with_objects};
use crate::notice;

/// Whatever exports this is a HIP runtime.
const LANDMARK: &CStr = c"hipRuntimeGetVersion";
const NO_ROUTE: usize = usize::MAX;

/// The route to the process's only runtime, while nothing has been opened since that was found.
static ONLY_ROUTE: AtomicUsize = AtomicUsize::new(NO_ROUTE);
static OPENED_SINCE_CHECK: AtomicBool = AtomicBool::new(false);
/// The objects that were there before a `dlopen` with `RTLD_DEEPBIND` that is still to be checked.
static BEFORE_DEEP_BINDING: Mutex<Option<HashSet<usize>>> = Mutex::new(None);

pub(super) fn only_route() -> Option<&'static Route> {
    Route::numbered(ONLY_ROUTE.load(Relaxed))
}

pub(super) fn before_open(flags: c_int) {
    check_new_objects();
    if flags & libc::RTLD_DEEPBIND != 0 {
        let present = with_objects(|objects| objects.all().into_iter().map(identity).collect());
        if let Ok(mut before) = BEFORE_DEEP_BINDING.try_lock() {
            before.get_or_insert(present);
        }
    }
    ONLY_ROUTE.store(NO_ROUTE, Relaxed);
    OPENED_SINCE_CHECK.store(true, Relaxed);
}

fn identity(object: Object<'_>) -> usize {
    object.extent().start
}

pub(super) fn is_runtime(object: Object<'_>) -> bool {
    object.function(LANDMARK).is_some()
}

/// An address in the runtime that was loaded last.
pub(super) fn newest_runtime() -> Option<usize> {
    with_objects(|objects| {
        let others =
            objects.all().into_iter().filter(|&it| identity(it) != identity(objects.own()));
        others.filter_map(|object| object.function(LANDMARK)).next_back()
    })
}

fn has_several_runtimes() -> bool {
    // This library looks like one.
    with_objects(|objects| {
        objects.all().into_iter().filter(|&object| is_runtime(object)).count() > 2
    })
}

pub(super) fn remember_if_only(route: &Route) {
    if !has_several_runtimes() {
        ONLY_ROUTE.store(route.number, Relaxed);
    }
}

/// The path of the first library with this function among those that an object is linked to.
fn linked_provider(objects: &Objects, object: Object<'_>, symbol: &CStr) -> Option<CString> {
    let own = identity(objects.own());
    let mut scope = objects.scope_of(object).into_iter().filter(|&member| identity(member) != own);
    Some(scope.find(|member| member.function(symbol).is_some())?.path.to_owned())
}

/// A handle to the library that has this function for the code at `caller`.
pub(super) fn provider_for(caller: usize, symbol: &CStr) -> Option<*mut c_void> {
    next::pin(&with_objects(|objects| {
        linked_provider(objects, objects.containing(caller)?, symbol)
    })?)
}

/// A handle to the newest library with this function. After a tail call there is no better clue,
/// since the caller is then not the object that imported it.
pub(super) fn last_provider(symbol: &CStr) -> Option<*mut c_void> {
    next::pin(&with_objects(|objects| {
        let last = objects.all().into_iter().rfind(|object| object.function(symbol).is_some())?;
        (identity(last) != identity(objects.own())).then(|| last.path.to_owned())
    })?)
}

fn route_to(runtime: &CStr) -> Option<&'static Route> {
    let scope = next::pin(runtime)?;
    // SAFETY: the handle is the loader's, and stays open.
    unsafe {
        Route::through(scope, function_named(LANDMARK)?, next::look_up(scope, LANDMARK, None)?)
    }
}

/// Binds what was opened since the last check to the right entry points, where the loader cannot have.
pub(crate) fn check_new_objects() {
    if !OPENED_SINCE_CHECK.swap(false, Relaxed) {
        return;
    }
    ONLY_ROUTE.store(NO_ROUTE, Relaxed);
    super::watch_imports();
    let before = BEFORE_DEEP_BINDING.try_lock().ok().and_then(|mut before| before.take());
    let several = has_several_runtimes();
    if !several && before.is_none() {
        return;
    }
    let global = Route::global().map(|route| route.runtime);
    let importers = with_objects(|objects| {
        let mut sees_global = false;
        let mut importers = Vec::new();
        for object in objects.all() {
            sees_global |= global.is_some_and(|runtime| runtime.contains(identity(object)));
            let escaped = !is_runtime(object)
                && before.as_ref().is_some_and(|before| !before.contains(&identity(object)));
            if (escaped || (several && !sees_global))
                && object.imports().any(|import| function_named(import.name).is_some())
                && let Some(runtime) = linked_provider(objects, object, LANDMARK)
            {
                importers.push((identity(object), object.path.to_owned(), runtime, escaped));
            }
        }
        importers
    });

    for (object, path, runtime, escaped) in importers {
        if let Some(route) = route_to(&runtime)
            && let Err(error) = rebind(object, route)
        {
            notice::loss(format!(
                "cannot tell the HIP calls of {path:?} from those of others: {error}"
            ));
        }
        if escaped {
            notice::loss(format!(
                "{path:?} was opened with RTLD_DEEPBIND, so the HIP calls that it made while loading \
                 are missing, and with them its kernels"
            ));
        }
    }
}

fn rebind(object: usize, route: &Route) -> io::Result<()> {
    // This writes to read-only tables, with no moment at which their protection is wrong.
    let memory = File::options().write(true).open("/proc/self/mem")?;
    with_objects(|objects| {
        for import in objects.containing(object).into_iter().flat_map(Object::imports) {
            let function = function_named(import.name)
                .filter(|function| route.target(function.index).is_some());
            if let Some(entry) = function.and_then(|function| route.entry(function)) {
                memory.write_all_at(&entry.to_ne_bytes(), import.slot as u64)?;
            }
        }
        Ok(())
    })
}
