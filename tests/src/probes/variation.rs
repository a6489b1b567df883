//! The probes of a function, derived from its types in the API model.

use hiptape_api::model::{Direction, Function, HandleKind, Nature, Record, Role, Type};
use hiptape_api::sys::*;

use super::recipe::{self, Recipe};
use super::recipes::NOT_IN_CAPTURE;

const CAPTURE_MODES: [(&str, hipStreamCaptureMode); 3] = [
    ("global", hipStreamCaptureModeGlobal),
    ("thread-local", hipStreamCaptureModeThreadLocal),
    ("relaxed", hipStreamCaptureModeRelaxed),
];

/// How a call differs from the valid one.
pub(super) enum Variation {
    Valid,
    /// One field, by its path, has another value.
    Set(String, &'static str),
    /// The call is made while its stream, or another, is capturing.
    InCapture(hipStreamCaptureMode),
}

pub(super) struct Probe {
    /// The same on every runtime.
    pub(super) label: String,
    pub(super) variation: Variation,
}

/// The probes of a function of the latest ABI, the valid call first.
pub(super) fn probes(function: &Function, recipe: &Recipe) -> Vec<Probe> {
    let mut probes = vec![Probe { label: "valid".into(), variation: Variation::Valid }];
    vary(function.params, "", recipe, &mut probes);
    if !recipe::matches(NOT_IN_CAPTURE, function.base) {
        probes.extend(CAPTURE_MODES.map(|(name, mode)| Probe {
            label: format!("in {name} capture"),
            variation: Variation::InCapture(mode),
        }));
    }
    probes
}

fn vary(record: &Record, prefix: &str, recipe: &Recipe, probes: &mut Vec<Probe>) {
    let is_member = !prefix.is_empty();
    for field in record.fields {
        let path = format!("{prefix}{}", field.name);
        let valid = recipe.value(record, field, &path);
        let is_reading = record.field(field.name).is_some_and(|first| !std::ptr::eq(first, field));
        // The members of unions are left to the functions that take them on their own.
        if valid == Some("null") || is_reading || is_member && field.when.is_some() {
            continue;
        }
        let is_set = valid.is_some_and(|value| value != "0");
        for &(name, value) in values(field.ty, is_set, is_member) {
            probes.push(Probe {
                label: format!("{path} {name}"),
                variation: Variation::Set(path.clone(), value),
            });
        }
        if let Type::Struct(inner)
        | Type::Pointer {
            to: Type::Struct(inner),
            direction: Direction::In | Direction::InOut,
            ..
        } = field.ty
            && field.nature == Nature::Exact
            && field.when.is_none()
        {
            vary(inner, &format!("{path}."), recipe, probes);
        }
    }
}

/// The other values of a field, each with its name. `is_set` says that its valid value is not zero.
fn values(ty: &Type, is_set: bool, is_member: bool) -> &'static [(&'static str, &'static str)] {
    const NULL: (&str, &str) = ("null", "null");
    const ZERO: (&str, &str) = ("zero", "0");
    const HUGE: (&str, &str) = ("huge", "huge");
    match ty {
        Type::Handle(HandleKind::Stream, _) => {
            &[NULL, ("hipStreamLegacy", "1"), ("hipStreamPerThread", "2")]
        }
        Type::Handle(..) | Type::Address if is_set => &[NULL],
        Type::Enum { .. } => &[("out of range", "12345")],
        Type::Flags { .. } => &[("all bits", "-1")],
        Type::Int { role: Role::Device, .. } => &[("no such device", "99"), ("negative", "-9")],
        Type::Int { role: Role::Size | Role::Pitch, .. } if is_set => &[ZERO, HUGE],
        Type::Int { role: Role::Size, .. } if !is_member => &[HUGE],
        // A huge count would have the runtime read past the array, with a result that varies.
        Type::Int { .. } if is_set => &[ZERO],
        Type::Pointer { .. }
        | Type::Buffer { .. }
        | Type::Text
        | Type::TextBuffer { .. }
        | Type::Callback(_)
        | Type::Image
        | Type::KernelArguments { .. } => &[NULL],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use hiptape_api::model::{self, Abi};

    use super::*;

    fn labels(function: &Function) -> Vec<String> {
        probes(function, &Recipe::of(function)).into_iter().map(|probe| probe.label).collect()
    }

    #[test]
    fn each_parameter_is_varied_by_its_type() {
        let expected = "valid, dev_ptr null, size zero, size huge, stream null, stream hipStreamLegacy, \
            stream hipStreamPerThread, in global capture, in thread-local capture, in relaxed capture";
        assert_eq!(
            labels(model::function(Abi::LATEST, "hipMallocAsync").unwrap()).join(", "),
            expected
        );
    }

    #[test]
    fn no_function_has_a_label_twice() {
        for function in model::functions(Abi::LATEST) {
            let labels = labels(function);
            assert_eq!(
                labels.iter().collect::<std::collections::BTreeSet<_>>().len(),
                labels.len(),
                "{labels:?}"
            );
        }
    }
}
