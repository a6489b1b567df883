//! Reads the recipes: which value each field of a valid call takes.

use hiptape_api::model::{Field, Function, Record, Role, Type};

use super::recipes::{DEFAULTS, FIXTURES, FUNCTIONS};

/// The settings of one call, as `(path, value)`. Later ones win.
#[derive(Clone, Default)]
pub(super) struct Recipe(Vec<(String, &'static str)>);

/// A value that another function's valid call provides.
pub(super) struct Fixture {
    pub(super) function: &'static str,
    /// The path of the value in that call; its first output if none is given.
    pub(super) field: Option<&'static str>,
    settings: &'static str,
}

/// Whether a name is among some patterns, in which `*` stands for any text.
pub(super) fn matches(patterns: &str, name: &str) -> bool {
    patterns.split_whitespace().any(|pattern| wildmatch::WildMatch::new(pattern).matches(name))
}

fn settings(text: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    text.split_whitespace().map(|setting| setting.split_once('=').expect("a setting is path=value"))
}

impl Recipe {
    pub(super) fn of(function: &Function) -> Recipe {
        let entries = FUNCTIONS.iter().filter(|(patterns, _)| matches(patterns, function.base));
        entries.fold(Recipe::default(), |recipe, (_, text)| recipe.with_all(text))
    }

    fn with_all(self, text: &'static str) -> Recipe {
        settings(text).fold(self, |recipe, (path, value)| recipe.with(path, value))
    }

    pub(super) fn with(mut self, path: &str, value: &'static str) -> Recipe {
        self.0.push((path.to_owned(), value));
        self
    }

    /// The fixtures to make before the call, though no argument names them.
    pub(super) fn prerequisites(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().filter(|(path, _)| path == "first").map(|&(_, value)| value)
    }

    /// The value of a field whose path in the call is `path`; `None` leaves it zero.
    pub(super) fn value(&self, record: &Record, field: &Field, path: &str) -> Option<&'static str> {
        let ends_path = |end: &str| {
            path.strip_suffix(end).is_some_and(|start| start.is_empty() || start.ends_with('.'))
        };
        if let Some(&(_, value)) = self.0.iter().rfind(|(end, _)| ends_path(end)) {
            return Some(value);
        }
        let name = field.name.rsplit('.').next().unwrap_or_default();
        let kind = kind(field.ty);
        let keys = [
            &format!("{}.{name}", record.name)[..],
            field.spelling,
            // `count` and `len` are sizes, except where they are the length of an array.
            if kind == "<count>" && !name.starts_with("num") { kind.as_str() } else { name },
            &kind,
        ];
        let default = |key: &str| {
            settings(DEFAULTS).find(|(known, _)| *known == key.trim_start_matches("const "))
        };
        keys.into_iter().find_map(default).map(|(_, value)| value)
    }
}

/// The key of a type's default.
fn kind(ty: &Type) -> String {
    match ty {
        Type::Pointer { to, .. } => kind(to),
        Type::Handle(kind, _) => format!("<{}>", kind.name()),
        Type::Address => "<address>".into(),
        Type::Int { role: Role::Count, .. } => "<count>".into(),
        Type::Int { role: Role::Pitch, .. } => "<pitch>".into(),
        _ => String::new(),
    }
}

impl Fixture {
    pub(super) fn named(name: &str) -> Option<Fixture> {
        let (_, text) = FIXTURES.iter().find(|(known, _)| *known == name)?;
        let (source, settings) = text.split_once(' ').unwrap_or((text, ""));
        let (function, field) = source
            .split_once('.')
            .map_or((source, None), |(function, field)| (function, Some(field)));
        Some(Fixture { function, field, settings })
    }

    pub(super) fn recipe(&self, function: &Function) -> Recipe {
        Recipe::of(function).with_all(self.settings)
    }
}

#[cfg(test)]
mod tests {
    use hiptape_api::model::{self, Abi};

    use super::super::{noise, recipes};
    use super::*;

    #[test]
    fn every_pattern_names_a_function() {
        let lists = [recipes::UNPROBED, recipes::TWO_GPUS, recipes::ALONE, recipes::NOT_IN_CAPTURE];
        let patterns =
            FUNCTIONS.iter().map(|(patterns, _)| *patterns).chain(lists).chain(noise::functions());
        for pattern in patterns.flat_map(str::split_whitespace) {
            let mut functions = model::functions(Abi::LATEST).iter();
            assert!(functions.any(|function| matches(pattern, function.base)), "{pattern}");
        }
    }

    #[test]
    fn a_functions_own_setting_beats_the_defaults() {
        let value = |name, param| {
            let function = model::function(Abi::LATEST, name).unwrap();
            Recipe::of(function).value(
                function.params,
                function.params.field(param).unwrap(),
                param,
            )
        };
        assert_eq!(value("hipMemcpy", "dst"), Some("$device"));
        assert_eq!(value("hipMemcpyDtoH", "dst"), Some("$host"));
    }
}
