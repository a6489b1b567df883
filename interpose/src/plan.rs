//! What a function needs beyond its arguments and outputs, worked out once from the model.

use hiptape_api::model::{Effect, Field, Function, HandleKind, Life, Nature, Property, Type};
use hiptape_trace::Contexts;

pub(crate) struct Plan {
    pub(crate) function: &'static Function,
    /// Whether writing it to the tape is all that there is to do.
    pub(crate) is_plain: bool,
    /// Whether it concerns memory, streams, events or graphs.
    pub(crate) is_tracked: bool,
    /// Whether it loads, links, names or unloads kernels.
    pub(crate) concerns_code: bool,
    /// Whether the device may follow pointers among its arguments.
    pub(crate) hands_over_pointers: bool,
    /// Whether its work only waits for a value in memory.
    pub(crate) only_watches: bool,
    /// Whether a null stream means the thread's own.
    pub(crate) has_per_thread_stream: bool,
    /// Whether it takes or returns a callback, or returns one of the runtime's functions.
    pub(crate) passes_functions: bool,
    /// Whether it takes a callback for a stream or a graph.
    pub(crate) has_callbacks: bool,
    pub(crate) has_kernel_arguments: bool,
    /// Whether it may be the last chance to look at the program's memory.
    pub(crate) may_end_program: bool,
    /// Whether it puts work on a stream, and does nothing else that is tracked.
    pub(crate) only_enqueues: bool,
    /// Whether it ends the current device's allocations, which no effect can say.
    pub(crate) resets_device: bool,
    /// The parameter in which it exports or imports a file descriptor.
    pub(crate) descriptor: Option<&'static Field>,
    /// The handle that it ends, and its parameter.
    pub(crate) destroys: Option<(HandleKind, &'static Field)>,
    /// The parameter that receives a new stream.
    pub(crate) new_stream: Option<&'static Field>,
    /// The parameter that gives the size of a device variable that it registers.
    pub(crate) variable_size: Option<&'static Field>,
}

impl Plan {
    pub(crate) fn new(function: &'static Function) -> Plan {
        use HandleKind::{FatBinary, Graph, Library, Module, Node, Stream};

        let params = function.params.fields;
        let has = |wanted: fn(&Effect) -> bool| function.effects.iter().any(wanted);
        let destroys = params.iter().find_map(|param| match *param.ty {
            Type::Handle(kind, Life::Destroy) => Some((kind, param)),
            _ => None,
        });
        let new_stream = params.iter().find(|param| {
            matches!(param.ty, Type::Pointer { to: Type::Handle(Stream, Life::Create), .. })
        });
        let variable_size =
            function.params.field("size").filter(|_| function.has(Property::RegistersVariable));
        let reads_file = params.iter().any(|param| param.nature == Nature::File)
            && !(function.has(Property::WritesFile) || function.has(Property::Compiler));
        let concerns_code = has(is_about_code)
            || reads_file
            || matches!(destroys, Some((Module | Library, _)))
            || params
                .iter()
                .chain([function.result])
                .any(|field| matches!(field.ty, Type::Handle(FatBinary, _)));

        let passes_callbacks =
            params.iter().any(|param| leads_to(param.ty, |ty| matches!(ty, Type::Callback(_))));
        let has_callbacks = passes_callbacks
            && params.iter().any(|it| matches!(it.ty, Type::Handle(Stream | Graph | Node, _)));

        // Copies say exactly what they touch, advice on managed memory touches nothing, and a
        // callback is the CPU's work.
        let enqueues_unknown_work = has(|effect| matches!(effect, Effect::Enqueues(_)))
            && !has_callbacks
            && !has(|effect| {
                matches!(effect, Effect::Reads(_) | Effect::Writes(_) | Effect::Frees(_))
            })
            && !function.has(Property::OnlyAdvises);
        let hands_over_pointers = enqueues_unknown_work
            || function.has(Property::StagesArgument)
            || has(|effect| matches!(effect, Effect::Defers { .. }));
        let is_tracked = has(|effect| !is_about_code(effect))
            || hands_over_pointers
            || has_callbacks
            || Contexts::concern(function)
            || function.has(Property::ResetsDevice)
            || destroys.is_some()
            || variable_size.is_some()
            || new_stream.is_some();
        let has_kernel_arguments = params
            .iter()
            .any(|it| leads_to(it.ty, |ty| matches!(ty, Type::KernelArguments { .. })));
        Plan {
            function,
            is_plain: !(is_tracked || concerns_code || has_kernel_arguments),
            is_tracked,
            concerns_code,
            hands_over_pointers,
            only_watches: params.iter().any(|param| is_wait_condition(param.ty)),
            has_per_thread_stream: function.has(Property::PerThreadStream),
            passes_functions: passes_callbacks
                || has(|effect| matches!(effect, Effect::FindsFunction { .. })),
            has_callbacks,
            has_kernel_arguments,
            may_end_program: matches!(destroys, Some((FatBinary, _)))
                || function.has(Property::ResetsDevice),
            only_enqueues: enqueues_unknown_work
                && !has(|effect| !matches!(effect, Effect::Enqueues(_) | Effect::Launches)),
            resets_device: function.has(Property::ResetsDevice),
            descriptor: function.shared_handle().filter(|it| it.nature == Nature::Volatile),
            destroys,
            new_stream,
            variable_size,
        }
    }

    /// The first parameter that takes a handle of this kind.
    pub(crate) fn handle(&self, kind: HandleKind) -> Option<&'static Field> {
        self.function
            .params
            .fields
            .iter()
            .find(|param| matches!(*param.ty, Type::Handle(found, _) if found == kind))
    }
}

fn is_about_code(effect: &Effect) -> bool {
    matches!(effect, Effect::Loads(_) | Effect::NamesKernel { .. } | Effect::AliasesKernel { .. })
}

fn is_wait_condition(ty: &Type) -> bool {
    matches!(ty, Type::Enum { of, .. } if of.value_of("hipStreamWaitValueEq").is_some())
}

/// Whether a value, or any in it or behind it, is of a wanted type.
fn leads_to(ty: &Type, wanted: fn(&Type) -> bool) -> bool {
    match ty {
        Type::Struct(record) => record.fields.iter().any(|field| leads_to(field.ty, wanted)),
        Type::Pointer { to, .. } => leads_to(to, wanted),
        _ => wanted(ty),
    }
}
