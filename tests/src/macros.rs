//! The words that scenarios are written in.
//!
//! These macros make raw calls without `unsafe` at the place of use: a case has a process to itself,
//! and what a bad argument does to that process is the result that we are after.

/// Makes a raw call and gives its result, which the snapshot pins: `call!(hipFree(pointer))`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        // SAFETY: the process is disposable, and a crash in it is an outcome that the harness records.
        #[allow(unused_unsafe, reason = "calls nest")]
        unsafe { $crate::hip::table().$function($($argument),*) }
    }};
}

/// Makes a call that the rest of the case depends on. If it fails, the case fails and ends there.
macro_rules! ok {
    ($function:ident $arguments:tt) => {
        $crate::check::succeeded(stringify!($function), call!($function $arguments))
    };
}

/// As `ok!`, and gives what the call wrote through the named pointers:
/// `let count = out!(|count| hipGetDeviceCount(count));`. Several names give a tuple.
macro_rules! out {
    // rustfmt puts a long call in braces.
    (|$($name:ident $(: $type:ty)?),+| { $function:ident $arguments:tt }) => {
        out!(|$($name $(: $type)?),+| $function $arguments)
    };
    (|$($name:ident $(: $type:ty)?),+| $function:ident $arguments:tt) => {{
        $(let mut $name $(: $type)? = Default::default();)+
        {
            $(let $name = &raw mut $name;)+
            ok!($function $arguments);
        }
        ($($name),+)
    }};
}

/// Makes a call that should give this result: `expect!(hipErrorInvalidValue, hipFree(pointer))`.
/// If it does not, the case fails but goes on, so that its tape lines up with other versions'.
macro_rules! expect {
    ($expected:expr, $function:ident $arguments:tt) => {
        $crate::check::returned(stringify!($function), call!($function $arguments), $expected)
    };
}

/// As `expect!`, for a call that should fail with any error.
macro_rules! refused {
    ($function:ident $arguments:tt) => {
        $crate::check::refused(stringify!($function), call!($function $arguments))
    };
}

/// Checks an effect: `check!(elapsed > 0.0, "time passes")`. If it is false the case fails but goes
/// on, and its snapshot gets the line `! untrue: time passes`.
macro_rules! check {
    ($condition:expr, $($claim:tt)+) => {
        $crate::check::holds($condition, format_args!($($claim)+))
    };
}

/// As `check!`, for two values that should be equal. A failure prints both, outside the snapshot.
macro_rules! check_eq {
    ($actual:expr, $expected:expr, $($claim:tt)+) => {
        $crate::check::equal(&$actual, &$expected, format_args!($($claim)+))
    };
}

/// Ends the snapshot with a line `# text`, for an observation that no call shows.
macro_rules! note {
    ($($text:tt)+) => {
        $crate::check::note(format!($($text)+))
    };
}

/// The arguments of a kernel, each with exactly the type that the kernel takes:
/// `args![buffer.ptr(), 4_u32]`.
macro_rules! args {
    ($($value:expr),* $(,)?) => {
        $crate::hip::Args::default()$(.with($value))*
    };
}

/// Declares a wrapper that destroys its handle when dropped:
/// `owner!(Event(hipEvent_t), hipEventDestroy);`.
macro_rules! owner {
    ($(#[$doc:meta])* $name:ident($raw:ty), $destroy:ident) => {
        $(#[$doc])*
        pub struct $name(pub $raw);

        impl $name {
            /// Gives up the handle without destroying it.
            pub fn release(self) -> $raw {
                std::mem::ManuallyDrop::new(self).0
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                expect!(hiptape_api::sys::hipSuccess, $destroy(self.0));
            }
        }
    };
}
