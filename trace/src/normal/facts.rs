//! The values that the normal form shows as `<fact>`.
//!
//! They describe the device, so they cannot be compared across devices. But the runtime computes
//! them, so on one device a change in them is the runtime's.

use hiptape_api::model::Nature;

use super::raw;
use super::term::Term;
use crate::{Call, Member, Value};

/// A value that a call returned about the device.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Fact {
    /// Where the call put it, such as `pi` or `prop.maxGridSize`.
    pub path: String,
    /// Its text.
    pub value: String,
    /// Whether it is one member of a struct, of which the program may have wanted only others.
    pub is_member: bool,
}

/// The facts among the outputs and the result of a call that succeeded, in order. Times, versions,
/// addresses and what changes from moment to moment are not among them.
pub fn facts(call: &Call) -> Vec<Fact> {
    let mut facts = Vec::new();
    for output in call.outputs.iter().chain(&call.result).filter(|_| call.succeeded()) {
        collect(output, &mut Vec::new(), false, &mut facts);
    }
    facts
}

fn collect<'a>(member: &'a Member, path: &mut Vec<&'a str>, in_fact: bool, facts: &mut Vec<Fact>) {
    let is_fact = match member.nature {
        Nature::Fact => true,
        Nature::Exact => in_fact,
        _ => return,
    };
    path.push(&member.name);
    match &member.value {
        Value::Struct(fields) => fields.iter().for_each(|it| collect(it, path, is_fact, facts)),
        value if is_fact && holds_no_address(value) => facts.push(Fact {
            path: path.join("."),
            value: Term(raw::form(value)).to_string(),
            is_member: path.len() > 1,
        }),
        _ => {}
    }
    path.pop();
}

fn holds_no_address(value: &Value) -> bool {
    let mut is_plain = true;
    value.walk(&mut |value| {
        is_plain &= !matches!(
            value,
            Value::Unreadable(_)
                | Value::Out { .. }
                | Value::Handle { .. }
                | Value::Address(_)
                | Value::Token(_)
                | Value::Callback(_)
        );
    });
    is_plain
}
