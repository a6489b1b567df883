//! What the API model says of a function that a line names.

use hiptape_api::model::{self, Abi, Effect, Function, HandleKind, Life, Type};

/// The model of a function, as the newest HIP declares it.
pub(crate) fn model(function: &str) -> Option<&'static Function> {
    model::function(Abi::LATEST, function)
}

/// Whether a function has an effect that passes a test.
pub(crate) fn has_effect(function: &str, test: impl Fn(&Effect) -> bool) -> bool {
    model(function).is_some_and(|function| function.effects.iter().any(test))
}

/// What a function does to the handles that it takes or gives.
fn handles(function: &str) -> impl Iterator<Item = (HandleKind, Life)> {
    let fields =
        model(function).into_iter().flat_map(|it| it.params.fields.iter().chain([it.result]));
    fields.filter_map(|field| match *field.ty {
        Type::Handle(kind, life) | Type::Pointer { to: &Type::Handle(kind, life), .. } => {
            Some((kind, life))
        }
        _ => None,
    })
}

/// Whether it frees memory or destroys a handle.
pub(crate) fn cleans_up(function: &str) -> bool {
    has_effect(function, |effect| matches!(effect, Effect::Frees(_)))
        || handles(function).any(|(_, life)| life == Life::Destroy)
}

/// Whether it does what every program does in one way or another: get memory, code, a stream or an
/// event, and move data. Which of these functions a case uses says nothing of its change.
pub(crate) fn sets_up(function: &str) -> bool {
    use {Effect::*, HandleKind::*};
    let has = |test: fn(&Effect) -> bool| has_effect(function, test);
    let makes = |(kind, life)| life == Life::Create && [Stream, Event, FatBinary].contains(&kind);
    let is_plain = has(|it| matches!(it, Reads(_) | Writes(_) | Waits(_) | Launches))
        || has(|it| matches!(it, Loads(_) | NamesKernel { .. } | BeginsCapture { .. }))
        || has(|it| matches!(it, Allocates { .. })) && !has(|it| matches!(it, Enqueues(_)));
    is_plain && !has(|it| matches!(it, Defers { .. })) || handles(function).any(makes)
}
