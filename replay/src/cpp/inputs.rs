//! A call's arguments as C++ expressions, with the statements that set them up.

use anyhow::{Context, Error, Result, bail};
use hiptape_api::model::{Callback, Field, HandleKind, Nature, Type};
use hiptape_trace::{AttachmentKind, KernelArgument, Payload, Region, Value};

use super::globals::literal;
use super::{ADVICE, MAX_BYTES, Statement, syntax};
use crate::code::{self, File};
use crate::recorded::{
    Handle, MIN_OUTPUT_BYTES, Place, is_literal, is_profiler, packed_size, pointer_argument,
};

/// The most elements of an output array. A count that asks for more is garbage.
const MAX_ROOM: u64 = 1 << 20;
/// The one struct that has a constructor, and does not start as zeros.
const DIM3: &str = "dim3";
/// Stands for a pointer that could not be read.
const UNREADABLE: u64 = 0x1000;

impl Statement<'_> {
    /// Puts back what the program had in host memory for this call.
    pub(super) fn restore_host_memory(&mut self) -> Result<()> {
        for attachment in self.call.attachments.iter().filter(|it| it.sample.is_none()) {
            if matches!(attachment.kind, AttachmentKind::Upload | AttachmentKind::HostWrite) {
                self.restore(&attachment.region, self.bytes(&attachment.payload)?)?;
            }
        }
        Ok(())
    }

    fn restore(&mut self, region: &Region, mut bytes: Vec<u8>) -> Result<()> {
        let pointers = self.take_pointers(&mut bytes, size_of::<u64>());
        let (start, shape) = (self.globals.address(region.address), syntax::shape(region));
        let is_linear = region.width == bytes.len() as u64;
        let line = match bytes.first() {
            None => return Ok(()),
            Some(first) if is_linear && bytes.iter().all(|byte| byte == first) => {
                format!("memset({start}, {first}, {shape});")
            }
            Some(_) if bytes.len() > MAX_BYTES => bail!("the source would pass 1 GiB; {ADVICE}"),
            Some(_) if !is_linear => {
                format!("copy_rows({}, {start}, {shape});", self.globals.constant("data", &bytes))
            }
            Some(_) => {
                format!("memcpy({start}, {}, {shape});", self.globals.constant("data", &bytes))
            }
        };
        self.lines.push(line);
        for (at, pointer) in pointers {
            let place = self.globals.address(region.address_at(at as u64).unwrap_or_default());
            self.lines.push(format!("store_pointer({place}, {pointer});"));
        }
        Ok(())
    }

    /// Zeroes what looks like addresses in `bytes`, and returns their positions and expressions.
    fn take_pointers(&self, bytes: &mut [u8], alignment: usize) -> Vec<(usize, String)> {
        let found = self.globals.ledger.pointers_in(bytes, alignment);
        let found: Vec<_> =
            found.map(|(at, block, offset)| (at, self.globals.within(block, offset))).collect();
        found.iter().for_each(|(at, _)| bytes[*at..][..size_of::<u64>()].fill(0));
        found
    }

    pub(super) fn bytes(&self, payload: &Payload) -> Result<Vec<u8>> {
        code::bytes(self.loader.tape, payload).map_err(Error::msg)
    }

    pub(super) fn argument(&mut self, field: &Field, value: &Value) -> Result<String> {
        match value {
            Value::Text(path) if field.nature == Nature::File && !path.is_empty() => self.file(),
            Value::Token(1..) if is_profiler(self.function, field) => {
                Ok("(const void*)idle_profiler".to_owned())
            }
            _ => self.expression(field.name, field.spelling, field.ty, value),
        }
    }

    /// A value of type `ty`, spelled `spelling`. A variable that it needs is named after `hint`.
    fn expression(
        &mut self,
        hint: &str,
        spelling: &str,
        ty: &Type,
        value: &Value,
    ) -> Result<String> {
        Ok(match (ty, value) {
            (Type::Struct(record), Value::Struct(members)) if record.name == DIM3 => {
                let sizes = members.iter().map(|it| it.value.bits().unwrap_or(0).to_string());
                format!("dim3({})", sizes.collect::<Vec<_>>().join(", "))
            }
            (Type::Struct(_), _) => {
                let ty_name = syntax::unversioned(spelling.trim_start_matches("const "));
                self.variable(hint, &ty_name, ty, value)?
            }
            (_, Value::Null) => "nullptr".to_owned(),
            (_, &(Value::Unreadable(address) | Value::Out { address, .. }))
                if is_literal(address) =>
            {
                literal(address, spelling)
            }
            (_, Value::Unreadable(_)) => literal(UNREADABLE, spelling),
            (_, Value::Omitted) if self.call.succeeded() => bail!("an argument is not on the tape"),
            (_, Value::Omitted) => {
                format!("({spelling}){}", self.globals.constant("data", &[0; 64]))
            }
            (_, &Value::Out { room, .. }) => self.room(hint, spelling, ty, room),
            (Type::Pointer { to, count: Some(_), .. }, Value::List(items)) => {
                let element = syntax::pointee(spelling, to);
                let name = self.declare(hint, &element, Some(items.len().max(1) as u64));
                self.assign_each(&name, &element, to, items)?;
                name
            }
            (Type::Pointer { to, .. }, pointee) => {
                format!("&{}", self.variable(hint, &syntax::pointee(spelling, to), to, pointee)?)
            }
            (_, Value::Buffer(payload)) => {
                let bytes = self.bytes(payload)?;
                self.blob(hint, bytes, Vec::new())
            }
            (Type::FatBinary, Value::Image(image)) => {
                let (name, code) = (self.local(hint), self.code(image)?);
                self.lines.push(format!(
                    "static FatBinaryWrapper {name} = {{0x48495046, 1, {code}, nullptr}};"
                ));
                format!("&{name}")
            }
            (_, Value::Image(image)) => self.code(image)?,
            (Type::KernelExtra { .. }, Value::Arguments(arguments)) => {
                self.packed(hint, arguments)?
            }
            (_, Value::Arguments(arguments)) => {
                let pointers = arguments.iter().map(|argument| self.kernel_argument(argument));
                let pointers = pointers.collect::<Result<Vec<_>>>()?;
                self.pointer_list(hint, &pointers)
            }
            _ => self.scalar(spelling, ty, value).context("an argument does not fit its type")?,
        })
    }

    pub(super) fn scalar(&mut self, spelling: &str, ty: &Type, value: &Value) -> Option<String> {
        let is_enum = spelling.to_ascii_lowercase().contains("hip");
        Some(match (ty, value) {
            (Type::Enum { of, .. }, Value::Enum { value, name }) => {
                match name.as_ref().and_then(|name| syntax::known_name(of, name)) {
                    Some(name) => name.to_owned(),
                    None => format!("({spelling}){value}"),
                }
            }
            (Type::Flags { of, .. }, Value::Flags { bits, names, unnamed }) => {
                let flags = syntax::flags(of, *bits, names, *unnamed);
                if is_enum { format!("({spelling})({flags})") } else { flags }
            }
            (_, &Value::Int { bits, signed, .. }) => syntax::integer(bits, signed),
            (_, &Value::F32(number)) => syntax::float(number.into()),
            (_, &Value::F64(number)) => syntax::float(number),
            (_, Value::Text(text)) if spelling.starts_with("const") => syntax::string(text),
            (_, Value::Text(text)) => format!("({spelling}){}", syntax::string(text)),
            (_, &Value::Address(address)) if spelling.ends_with("void*") || is_enum => {
                self.globals.address(address)
            }
            (_, &Value::Address(address)) => {
                format!("({spelling}){}", self.globals.address(address))
            }
            (_, &Value::Handle { kind, value: bits, .. }) => match Handle::of(value) {
                Some((handle, _)) => self.globals.handle(handle, spelling),
                None if kind == HandleKind::Symbol => format!("({spelling}){bits}"),
                None => literal(bits, spelling),
            },
            (Type::Callback(Callback::Host), Value::Callback(1..)) => "host_callback".to_owned(),
            (Type::Callback(Callback::Stream), Value::Callback(1..)) => {
                "stream_callback".to_owned()
            }
            (_, &(Value::Token(bits) | Value::Callback(bits))) => literal(bits, spelling),
            _ => return None,
        })
    }

    /// Declares a zeroed variable, or an array of them, and returns its name.
    fn declare(&mut self, hint: &str, ty: &str, length: Option<u64>) -> String {
        let name = self.local(hint);
        let lifetime = if self.keeps_pointers || length > Some(256) { "static " } else { "" };
        let length = length.map(|length| format!("[{length}]")).unwrap_or_default();
        self.lines.push(format!("{lifetime}{ty} {name}{length} = {{}};"));
        name
    }

    fn variable(&mut self, hint: &str, spelling: &str, ty: &Type, value: &Value) -> Result<String> {
        let name = self.declare(hint, spelling, None);
        self.assign(&name, spelling, ty, value)?;
        Ok(name)
    }

    /// Room for the call to write to.
    fn room(&mut self, hint: &str, spelling: &str, ty: &Type, room: Option<u64>) -> String {
        let Type::Pointer { to, .. } = ty else {
            let size = room.unwrap_or(0).clamp(MIN_OUTPUT_BYTES as u64, MAX_ROOM);
            return self.declare(hint, "char", Some(size));
        };
        let element = syntax::pointee(spelling, to);
        match room {
            Some(room) => self.declare(hint, &element, Some(room.clamp(1, MAX_ROOM))),
            // Behind a `void*`, runtimes write more than the model reads for some attributes.
            None if spelling == "void*" => {
                let length = MIN_OUTPUT_BYTES.div_ceil(to.size().max(1)) as u64;
                format!("&{}[0]", self.declare(hint, &element, Some(length)))
            }
            None => format!("&{}", self.declare(hint, &element, None)),
        }
    }

    /// Sets a zeroed place to a value.
    fn assign(&mut self, place: &str, spelling: &str, ty: &Type, value: &Value) -> Result<()> {
        match (ty, value) {
            (Type::Struct(record), Value::Struct(members)) if record.name != DIM3 => {
                for member in members.iter() {
                    if let Some(field) = record.field(&member.name) {
                        let place = format!("{place}.{}", field.name);
                        self.assign(&place, field.spelling, field.ty, &member.value)?;
                    }
                }
            }
            (Type::Array { of, .. }, Value::List(items)) => {
                let element = spelling.split_once('[').map_or(spelling, |(element, _)| element);
                self.assign_each(place, element.trim_end(), of, items)?;
            }
            (
                &(Type::Chars(size) | Type::Bytes(size)),
                Value::Text(bytes) | Value::Bytes(bytes),
            ) => {
                let bytes = &bytes[..size.min(bytes.len())];
                self.lines.push(format!(
                    "memcpy(&{place}, {}, {});",
                    syntax::string(bytes),
                    bytes.len()
                ));
            }
            // Enumerators are spelled out, since their numbers differ from version to version.
            (_, Value::Int { bits: 0, .. }) => {}
            (
                _,
                Value::Null | Value::Address(0) | Value::Token(0) | Value::Handle { value: 0, .. },
            ) => {}
            _ => {
                let hint = place.rsplit('.').next().unwrap_or(place);
                let expression = self.expression(hint, spelling, ty, value)?;
                self.lines.push(format!("{place} = {expression};"));
            }
        }
        Ok(())
    }

    fn assign_each(
        &mut self,
        array: &str,
        spelling: &str,
        ty: &Type,
        items: &[Value],
    ) -> Result<()> {
        let is_there = |item: &&Value| !matches!(item, Value::Unreadable(_) | Value::Omitted);
        (items.iter().take_while(is_there).enumerate()).try_for_each(|(index, item)| {
            self.assign(&format!("{array}[{index}]"), spelling, ty, item)
        })
    }

    /// An array of bytes, with these pointers stored in it and any others that it seems to hold.
    fn blob(
        &mut self,
        hint: &str,
        mut bytes: Vec<u8>,
        mut pointers: Vec<(usize, String)>,
    ) -> String {
        pointers.extend(self.take_pointers(&mut bytes, 1));
        let name = self.local(hint);
        self.lines.push(format!("alignas(16) static char {name}[] = {};", syntax::string(&bytes)));
        for (at, pointer) in pointers {
            self.lines.push(format!("store_pointer({name} + {at}, {pointer});"));
        }
        name
    }

    fn pointer_list(&mut self, hint: &str, pointers: &[String]) -> String {
        let name = self.local(hint);
        let pointers = if pointers.is_empty() { "nullptr".to_owned() } else { pointers.join(", ") };
        self.lines.push(format!("void* {name}[] = {{{pointers}}};"));
        name
    }

    /// A pointer to a kernel argument.
    fn kernel_argument(&mut self, argument: &KernelArgument) -> Result<String> {
        let Some(payload) = &argument.value else { return Ok("nullptr".to_owned()) };
        let bytes = self.bytes(payload)?;
        let word = bytes.as_slice().try_into().map(u64::from_le_bytes).ok();
        let pointer = pointer_argument(argument)
            .or(word.filter(|&word| matches!(self.globals.ledger.place(word), Place::Live(..))));
        let (ty, value) = match (pointer, word, bytes.as_slice().try_into()) {
            (Some(address), ..) => ("void*", self.globals.address(address)),
            (_, Some(word), _) => ("uint64_t", syntax::integer(word, false)),
            (.., Ok(half)) => ("uint32_t", syntax::integer(u32::from_le_bytes(half).into(), false)),
            _ => return Ok(self.blob("argument", bytes, Vec::new())),
        };
        let name = self.local("argument");
        self.lines.push(format!("{ty} {name} = {value};"));
        Ok(format!("&{name}"))
    }

    fn packed(&mut self, hint: &str, arguments: &[KernelArgument]) -> Result<String> {
        let size = packed_size(arguments).map_err(Error::msg)?;
        let (mut packed, mut pointers) = (vec![0; size], Vec::new());
        for argument in arguments {
            let at = argument.layout.offset as usize;
            if let Some(address) = pointer_argument(argument) {
                pointers.push((at, self.globals.address(address)));
            } else if let Some(payload) = &argument.value {
                packed[at..].iter_mut().zip(self.bytes(payload)?).for_each(|(to, byte)| *to = byte);
            }
        }
        let (buffer, size_name) =
            (self.blob("packed", packed, pointers), self.local("packed_size"));
        self.lines.push(format!("size_t {size_name} = {size};"));
        let list = format!(
            "HIP_LAUNCH_PARAM_BUFFER_POINTER, {buffer}, HIP_LAUNCH_PARAM_BUFFER_SIZE, &{size_name}, HIP_LAUNCH_PARAM_END"
        );
        Ok(self.pointer_list(hint, &[list]))
    }

    /// The name of an array that holds an image.
    fn code(&mut self, image: &Payload) -> Result<String> {
        let code = self.loader.image(self.call, image).map_err(Error::msg)?;
        Ok(self.globals.constant("code", &code))
    }

    fn file(&mut self) -> Result<String> {
        Ok(match self.loader.file(self.call, self.function).map_err(Error::msg)? {
            File::Holding(content) => {
                let name = self.globals.constant("code", &content);
                format!("file_holding({name}, {}).c_str()", content.len())
            }
            File::Missing => syntax::string(b"/nonexistent/file"),
            File::Writable => syntax::string(b"/dev/null"),
        })
    }
}
