//! Declaring a part of the kernel's interface together with what a test can check about it.

/// Declares ioctl numbers, constants and structures, and `claims`, which says the same in C.
///
/// `field as "outer.inner"` gives the C name of a field that is nested or in a union there.
/// An empty name marks padding that C leaves unnamed.
macro_rules! declare {
    (
        ioctls { $($ioctl:ident = $number:expr,)* }
        constants { $($constant:ident: $constant_type:ty = $value:expr,)* }
        $(
            $(#[$doc:meta])*
            struct $name:ident { $($field:ident $(as $c_name:literal)?: $type:ty),* $(,)? }
        )*
    ) => {
        $(pub(crate) const $ioctl: u8 = $number;)*
        $(pub(crate) const $constant: $constant_type = $value;)*
        $(
            $(#[$doc])*
            #[repr(C)]
            #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
            pub(crate) struct $name { $(pub(crate) $field: $type),* }
        )*

        /// C expressions that are true if these declarations are right.
        #[cfg(test)]
        pub(super) fn claims() -> Vec<String> {
            let mut claims = vec![
                $(format!("_IOC_NR({}) == {}", stringify!($ioctl), $ioctl),)*
                $(format!("{}u == (unsigned)({})", $constant, stringify!($constant)),)*
            ];
            $($(
                let (name, field) = (stringify!($name), [$($c_name,)? stringify!($field)][0]);
                let (offset, size) = (std::mem::offset_of!($name, $field), size_of::<$type>());
                if !field.is_empty() {
                    claims.push(format!("offsetof(struct {name}, {field}) == {offset}"));
                    claims.push(format!("sizeof(((struct {name}*)0)->{field}) == {size}"));
                }
            )*)*
            claims
        }
    };
}
pub(super) use declare;
