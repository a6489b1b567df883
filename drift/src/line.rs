//! The grammar of a line that shows a call, as the normal form prints it.
//!
//! ```text
//! call   = NAME "(" list ")" [" -> " list] [" [in a callback]"]
//! list   = item {", " item}
//! item   = [NAME ": "] value
//! value  = "{" list "}" | "[" list "]" | any other text, in which brackets and quotes pair up
//! ```

use std::borrow::Cow;

use hiptape_api::model::Type;

use crate::roles;

const NEVER_RETURNED: &str = "never returned";
const IN_CALLBACK: &str = " [in a callback]";
/// Structs that nest deeper than this are taken as they stand.
const MAX_DEPTH: usize = 32;

/// A line that shows a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Call<'a> {
    pub(crate) function: &'a str,
    pub(crate) arguments: &'a str,
    /// The first thing after the arrow.
    pub(crate) result: &'a str,
    /// The outputs and the data that follow the result.
    pub(crate) outputs: &'a str,
}

impl<'a> Call<'a> {
    pub(crate) fn parse(line: &'a str) -> Option<Call<'a>> {
        let (function, rest) = line.trim_start().split_once('(')?;
        if !is_name(function) {
            return None;
        }
        let rest = rest.strip_suffix(IN_CALLBACK).unwrap_or(rest);
        let (arguments, after) = split_outside_brackets(rest, b')')?;
        let after = if after.is_empty() { NEVER_RETURNED } else { after.strip_prefix(" -> ")? };
        let (result, outputs) = split_outside_brackets(after, b',').unwrap_or((after, ""));
        Some(Call { function, arguments, result, outputs: outputs.trim_start() })
    }

    /// Whether it returned an error.
    pub(crate) fn failed(&self) -> bool {
        // A code that the model has no name for is printed as a number.
        let gives_code = || {
            let result = roles::model(self.function).map(|function| function.result.ty);
            matches!(result, Some(Type::Enum { .. }))
        };
        let is_unnamed = self.result.parse::<i64>().is_ok_and(|code| code != 0 && gives_code());
        is_unnamed || self.result.starts_with("hipError") || self.result.starts_with("HIPRTC_ERROR")
    }

    pub(crate) fn returned(&self) -> bool {
        self.result != NEVER_RETURNED
    }

    /// Its arguments and then its outputs, by name.
    pub(crate) fn members(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        members(self.arguments).chain(members(self.outputs))
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Splits at the first `mark` that is neither in quotes nor in brackets.
fn split_outside_brackets(text: &str, mark: u8) -> Option<(&str, &str)> {
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if quoted => escaped = true,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            _ if byte == mark && depth == 0 => return Some((&text[..at], &text[at + 1..])),
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

/// The items of a list.
pub(crate) fn items(mut list: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (item, rest) = split_outside_brackets(list, b',').unwrap_or((list, ""));
        let is_over = list.is_empty();
        list = rest.trim_start();
        (!is_over).then_some(item)
    })
}

/// An item's name, if it has one, and its value.
fn named(item: &str) -> (Option<&str>, &str) {
    // A flattened member is named by its C path, such as `res.linear.devPtr`.
    match item.split_once(": ").filter(|(name, _)| name.split('.').all(is_name)) {
        Some((name, value)) => (Some(name), value),
        None => (None, item),
    }
}

/// The items of a list that have names, as name and value.
pub(crate) fn members(list: &str) -> impl Iterator<Item = (&str, &str)> {
    items(list).map(named).filter_map(|(name, value)| Some((name?, value)))
}

/// The members of a struct, if the value is one.
pub(crate) fn in_struct(value: &str) -> Option<&str> {
    value.strip_prefix('{')?.strip_suffix('}')
}

/// The elements of an array, if the value is one.
pub(crate) fn in_array(value: &str) -> Option<&str> {
    value.strip_prefix('[')?.strip_suffix(']')
}

/// A line with the members of each struct sorted. Their order is that of a header, and no behaviour.
pub(crate) fn canonical(line: &str) -> Cow<'_, str> {
    match line.contains('{').then(|| Call::parse(line)).flatten() {
        Some(Call { function, arguments, result, outputs }) => {
            let [arguments, result, outputs] = [arguments, result, outputs].map(sorted);
            let mark = if line.ends_with(IN_CALLBACK) { IN_CALLBACK } else { "" };
            format!("{function}({arguments}) -> {result}, {outputs}{mark}").into()
        }
        None => line.into(),
    }
}

/// A list or a value with the members of each struct sorted.
pub(crate) fn sorted(list: &str) -> String {
    sorted_items(list, MAX_DEPTH).join(", ")
}

fn sorted_items(list: &str, depth: usize) -> Vec<String> {
    let sort = |item: &str| {
        let value = named(item).1;
        // A run of equal elements ends in its length, as in `{x: 1} x8`.
        let (inner, suffix) = value.split_at(value.rfind(['}', ']']).map_or(0, |end| end + 1));
        let inner = match (in_struct(inner), in_array(inner)) {
            (Some(members), _) if depth > 0 => {
                let mut members = sorted_items(members, depth - 1);
                members.sort();
                format!("{{{}}}", members.join(", "))
            }
            (_, Some(elements)) if depth > 0 => {
                format!("[{}]", sorted_items(elements, depth - 1).join(", "))
            }
            _ => return item.to_owned(),
        };
        format!("{}{inner}{suffix}", &item[..item.len() - value.len()])
    };
    items(list).map(sort).collect()
}

/// The smallest pieces of a line that mean something, such as `count: 2`.
pub(crate) fn parts(line: &str) -> Vec<&str> {
    let Some(call) = Call::parse(line) else {
        return vec![line.trim_start_matches(['#', '!', ' '])];
    };
    let mut parts = vec![call.function];
    for list in [call.arguments, call.result, call.outputs] {
        add_parts(list, MAX_DEPTH, &mut parts);
    }
    parts
}

fn add_parts<'a>(list: &'a str, depth: usize, parts: &mut Vec<&'a str>) {
    for item in items(list) {
        let value = named(item).1;
        match in_struct(value).or(in_array(value).filter(|list| list.contains('{'))) {
            Some(inner) if depth > 0 => {
                let start = parts.len();
                add_parts(inner, depth - 1, parts);
                if value.starts_with('{') {
                    parts[start..].sort();
                }
            }
            _ => parts.push(item),
        }
    }
}

#[cfg(test)]
mod tests;
