//! The kinds of handle, and what a call does to one.

/// What a call does to a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Life {
    /// Takes it, or returns one that may have been seen before.
    Use,
    /// Returns a new one, perhaps with the value of a destroyed one.
    Create,
    /// Takes an address in the program, which is a handle from then on.
    Adopt,
    /// Ends it.
    Destroy,
}

macro_rules! handle_kinds {
    ($($(#[$doc:meta])* $kind:ident $name:literal,)*) => {
        /// What a handle stands for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum HandleKind {
            $($(#[$doc])* $kind,)*
        }

        impl HandleKind {
            /// Every kind.
            pub const ALL: &[HandleKind] = &[$(HandleKind::$kind),*];

            /// The stable name, as in `stream#1`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(HandleKind::$kind => $name,)*
                }
            }
        }
    };
}

handle_kinds! {
    /// `hipMemGenericAllocationHandle_t`.
    Allocation "allocation",
    /// `hipArray_t`.
    Array "array",
    /// `hipCtx_t`, `hipExecutionCtx_t`, or the `hipDevResourceDesc_t` that describes one.
    Context "context",
    /// `hipEvent_t`.
    Event "event",
    /// `hipGraphExec_t`.
    Exec "exec",
    /// `hipExternalMemory_t`.
    ExternalMemory "external_memory",
    /// `hipExternalSemaphore_t`.
    ExternalSemaphore "external_semaphore",
    /// What `__hipRegisterFatBinary` returns.
    FatBinary "fat_binary",
    /// A kernel: a host stub, a `hipFunction_t` or a `hipKernel_t`. Some calls take any of them.
    Function "function",
    /// `hipGraph_t`.
    Graph "graph",
    /// `hipGraphicsResource_t`.
    GraphicsResource "graphics_resource",
    /// `hipLibrary_t`.
    Library "library",
    /// A job for the compiler: `hipLinkState_t` or `hiprtcProgram`.
    Link "link",
    /// `hipMipmappedArray_t`.
    Mipmap "mipmap",
    /// `hipModule_t`.
    Module "module",
    /// `hipGraphNode_t`.
    Node "node",
    /// `hipMemPool_t`.
    Pool "pool",
    /// `hipStream_t`.
    Stream "stream",
    /// `hipSurfaceObject_t`, which kernels take by value.
    Surface "surface",
    /// The host address that stands for a device variable.
    Symbol "symbol",
    /// `hipTextureObject_t`, which kernels take by value.
    Texture "texture",
    /// The address of a `textureReference`. It may be the program's own, and never registered.
    TextureRef "texture_ref",
    /// `hipUserObject_t`.
    UserObject "user_object",
}

impl HandleKind {
    /// The kind with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<HandleKind> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }

    /// The values, null aside, that mean something without having been created.
    pub const fn constants(self) -> &'static [(&'static str, u64)] {
        match self {
            HandleKind::Stream => &[("hipStreamLegacy", 1), ("hipStreamPerThread", 2)],
            _ => &[],
        }
    }
}
