//! Calls in the shape of the normal form, but with nothing named or reduced.

use super::term::{Data, Form, Members, Term};
use super::{NormalCall, Transfer};
use crate::wire::values::word;
use crate::{Call, Fields, KernelArgument, Payload, Value};

/// A call with its addresses, handles and device facts as they were recorded, ready to print.
pub fn raw(call: &Call) -> NormalCall {
    let data = call.attachments.iter().map(|attachment| Transfer {
        kind: attachment.kind,
        size: attachment.payload.size(),
        place: Term(Form::Hex(attachment.region.address)),
        bytes: Term(Data::plain(attachment.payload.clone(), false).into()),
    });
    NormalCall {
        args: members(&call.args),
        result: call.result().map(|result| Term(form(result))),
        outputs: members(&call.outputs),
        data: data.collect(),
        ..NormalCall::blank(call)
    }
}

pub(super) fn form(value: &Value) -> Form {
    match *value {
        Value::Void => Form::Word("void"),
        Value::Omitted => Form::Word("<not recorded>"),
        Value::Unreadable(address) => {
            Form::Struct(vec![("unreadable".into(), Term(Form::Hex(address)))])
        }
        Value::Int { bits, signed: true, .. } => Form::Signed(bits as i64),
        Value::Int { bits, .. } => Form::Unsigned(bits),
        Value::F32(number) => Form::F32(number),
        Value::F64(number) => Form::F64(number),
        Value::Enum { value, ref name } => name.clone().map_or(Form::Signed(value), Form::Name),
        Value::Flags { bits, ref names, unnamed } => {
            Form::Flags { is_zero: bits == 0, names: names.clone(), unnamed }
        }
        Value::Null => Form::Null,
        Value::Out { address, .. }
        | Value::Handle { value: address, .. }
        | Value::Address(address)
        | Value::Token(address)
        | Value::Callback(address) => pointer(address),
        Value::Text(ref text) => Form::Text(text.clone()),
        Value::Bytes(ref bytes) => Data::plain(Payload::of(bytes), false).into(),
        Value::List(ref items) => Form::List(items.iter().map(|item| Term(form(item))).collect()),
        Value::Struct(ref fields) => Form::Struct(members(fields)),
        Value::Buffer(ref payload) | Value::Image(ref payload) => {
            Data::plain(payload.clone(), false).into()
        }
        Value::Arguments(ref arguments) => Form::List(arguments.iter().map(argument).collect()),
    }
}

fn pointer(address: u64) -> Form {
    if address == 0 { Form::Null } else { Form::Hex(address) }
}

fn members(fields: &Fields) -> Members {
    fields.iter().map(|member| (member.name.clone(), Term(form(&member.value)))).collect()
}

fn argument(argument: &KernelArgument) -> Term {
    Term(match &argument.value {
        None => Form::Word("<unreadable>"),
        Some(payload) => match payload.inline() {
            Some(bytes) if argument.layout.pointer && bytes.len() == 8 => pointer(word(bytes, 8)),
            _ => Data::plain(payload.clone(), true).into(),
        },
    })
}
