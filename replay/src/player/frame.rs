//! Rebuilds a call's frame, and all behind it, from named values, in the runtime's own layout.

use std::fs;
use std::os::unix::ffi::OsStrExt;

use hiptape_api::model::{Field, Function, HandleKind, Life, Nature, Type};
use hiptape_api::sys::{
    HIP_LAUNCH_PARAM_BUFFER_POINTER, HIP_LAUNCH_PARAM_BUFFER_SIZE, HIP_LAUNCH_PARAM_END,
};
use hiptape_trace::{Call, KernelArgument, Payload, Value};

use super::callbacks::StandIns;
use super::journal::Obstacle;
use super::storage::Storage;
use super::world::World;
use super::{Event, Job};
use crate::code::{self, File, Loader};
use crate::recorded::{Handle, is_literal, is_profiler, packed_size, parameter, pointer_argument};

/// Fat binary wrappers start with this magic number and version 1.
const WRAPPER_HEAD: u64 = 0x4849_5046 | 1 << 32;
/// The room for what is not on the tape because the call had no use for it.
const UNKNOWN_BYTES: usize = 4096;

type Built<T = ()> = Result<T, Obstacle>;

/// Builds the frame of one call.
pub(super) struct Builder<'a> {
    pub(super) job: &'a Job,
    pub(super) world: &'a mut World,
    pub(super) stand_ins: &'a mut StandIns,
    pub(super) call: &'a Call,
    /// The function in the tape's ABI.
    pub(super) recorded: &'static Function,
    pub(super) storage: &'a mut Storage,
}

impl Builder<'_> {
    /// The address of the frame for `target`.
    pub(super) fn frame(&mut self, target: &Function) -> Built<u64> {
        let mut frame = vec![0; target.params.size];
        for member in self.call.args.iter() {
            let Some(field) = parameter(self.call, self.recorded, target.params, &member.name)
            else {
                continue;
            };
            let place = &mut frame[field.offset..][..field.ty.size()];
            match (&member.value, field.ty) {
                (Value::Text(path), _) if field.nature == Nature::File && !path.is_empty() => {
                    put(place, self.file()?);
                }
                (Value::Token(1..), _) if is_profiler(self.recorded, field) => {
                    put(place, self.profiler());
                }
                (Value::Text(text), _) if field.nature == Nature::Fact => {
                    put(place, self.storage.hold(self.world.opaque(text)));
                }
                (&Value::Out { address, room: None }, Type::Pointer { to, .. })
                    if !is_literal(address) =>
                {
                    put(place, self.output(field, to)?);
                }
                (value, ty) => self.value(ty, value, place)?,
            }
        }
        Ok(self.storage.hold(&frame))
    }

    /// Room for a single output. A failed call's output is on the tape only if the call changed it,
    /// so where that was to zero, the room must hold something else.
    fn output(&mut self, field: &Field, ty: &Type) -> Built<u64> {
        let was_zeroed = self.call.failed()
            && self.call.outputs.get(field.name).and_then(Value::bits) == Some(0);
        Ok(self.storage.hold(&vec![u8::from(was_zeroed); ty.size()]))
    }

    /// Writes a value into `place`, which is zeroed and has the size of `ty`.
    fn value(&mut self, ty: &Type, value: &Value, place: &mut [u8]) -> Built {
        let bits = match (ty, value) {
            (Type::Struct(record), Value::Struct(members)) => {
                return members.iter().try_for_each(|member| match record.field(&member.name) {
                    Some(field) => {
                        let place = &mut place[field.offset..][..field.ty.size()];
                        self.value(field.ty, &member.value, place)
                    }
                    None => Ok(()),
                });
            }
            (Type::Array { of, .. }, Value::List(items)) => return self.elements(of, items, place),
            (Type::Chars(_) | Type::Bytes(_), Value::Text(bytes) | Value::Bytes(bytes)) => {
                copy(place, self.world.opaque(bytes));
                return Ok(());
            }
            (_, Value::Null) => 0,
            (_, &(Value::Unreadable(address) | Value::Out { address, .. }))
                if is_literal(address) =>
            {
                address
            }
            (_, &Value::Unreadable(address)) => self.world.unreadable(address),
            (_, Value::Omitted) => self.unknown()?,
            (_, &Value::Out { room, .. }) => {
                let element = if let Type::Pointer { to, .. } = ty { to.size() } else { 1 };
                let size = element.saturating_mul(room.unwrap_or(1) as usize);
                self.storage.zeroed(size) as u64
            }
            (Type::Pointer { to, count: Some(_), .. }, Value::List(items)) => {
                self.list(to, items)?
            }
            (Type::Pointer { to, .. }, pointee) => {
                let mut bytes = vec![0; to.size()];
                self.value(to, pointee, &mut bytes)?;
                self.storage.hold(&bytes)
            }
            _ => self.scalar(ty, value)?,
        };
        put(place, bits);
        Ok(())
    }

    fn scalar(&mut self, ty: &Type, value: &Value) -> Built<u64> {
        Ok(match (ty, value) {
            (Type::Enum { of, .. }, Value::Enum { value, name }) => {
                name.as_ref().and_then(|name| of.value_of(name)).unwrap_or(*value) as u64
            }
            (Type::Flags { of, .. }, Value::Flags { bits, names, unnamed }) => (names.iter())
                .try_fold(*unnamed, |all, name| Some(all | of.value_of(name)? as u64))
                .unwrap_or(*bits),
            (_, Value::F32(number)) => number.to_bits().into(),
            (_, Value::F64(number)) => number.to_bits(),
            (_, Value::Address(address)) => self.world.address(*address)?,
            (_, Value::Handle { .. }) if let Some((handle, life)) = Handle::of(value) => {
                self.handle(handle, life)?
            }
            (&Type::Callback(signature), &Value::Callback(function)) if !is_literal(function) => {
                self.stand_ins.address(signature, function)
            }
            (_, &Value::Token(data)) => self.stand_ins.user_data(self.call.id, data),
            (_, Value::Text(text)) => self.storage.hold(text),
            (_, Value::Buffer(payload)) => {
                let mut bytes = code::bytes(&self.job.tape, payload)?;
                self.world.relocate(&mut bytes)?;
                self.storage.hold(&bytes)
            }
            (Type::FatBinary, Value::Image(image)) => {
                let image = self.image(image)?;
                self.words(&[WRAPPER_HEAD, image, 0])
            }
            (_, Value::Image(image)) => self.image(image)?,
            (Type::KernelExtra { .. }, Value::Arguments(arguments)) => self.packed(arguments)?,
            (_, Value::Arguments(arguments)) => {
                let pointers = arguments.iter().map(|argument| match self.argument(argument)? {
                    Some(bytes) => Ok(self.storage.hold(&bytes)),
                    None => Ok(0),
                });
                let pointers = pointers.collect::<Built<Vec<_>>>()?;
                self.words(&pointers)
            }
            _ => value.bits().ok_or_else(|| "an argument does not fit its type".to_owned())?,
        })
    }

    /// A runtime does not accept a handle that it did not make, so the call that did is not on the tape.
    fn handle(&mut self, handle: Handle, life: Life) -> Built<u64> {
        let is_programs = life == Life::Adopt || handle.kind == HandleKind::TextureRef;
        let was_accepted = matches!(self.call.result(), Some(Value::Enum { value: 0, .. }));
        if was_accepted && !is_programs && !self.world.knows(handle) {
            let kind = handle.kind.name();
            return Err(format!("no recorded call made its {kind}; a function that the recorder does not know may have").into());
        }
        self.world.handle(handle)
    }

    fn elements(&mut self, ty: &Type, items: &[Value], place: &mut [u8]) -> Built {
        let places = place.chunks_mut(ty.size().max(1));
        items.iter().zip(places).try_for_each(|(item, place)| self.value(ty, item, place))
    }

    /// An array behind a pointer. Where the program's ran into memory that is not there, so does this.
    fn list(&mut self, ty: &Type, items: &[Value]) -> Built<u64> {
        let (items, is_cut) = match items {
            [_, .., Value::Omitted] if self.call.succeeded() => return self.unknown(),
            [readable @ .., Value::Unreadable(_) | Value::Omitted] => (readable, true),
            whole => (whole, false),
        };
        // `hipMemRangeGetAttributes` checks more pointers than it is given, and fails at a null one.
        let is_outputs = matches!(items, [.., Value::Out { .. }]) && !is_cut;
        let mut bytes = vec![0; ty.size() * items.len()];
        self.elements(ty, items, &mut bytes)?;
        if is_outputs {
            bytes.resize(bytes.len() + UNKNOWN_BYTES, 0xff);
        }
        if is_cut {
            return Ok(self
                .storage
                .hold_before_guard(&bytes)
                .map_err(|error| error.to_string())?);
        }
        Ok(self.storage.hold(&bytes))
    }

    /// A pointer to something that is not on the tape. A call that failed is taken not to have read it.
    fn unknown(&mut self) -> Built<u64> {
        if self.call.succeeded() {
            return Err("the recorder could not store one of its arguments".to_owned().into());
        }
        Ok(self.storage.zeroed(UNKNOWN_BYTES) as u64)
    }

    fn words(&mut self, words: &[u64]) -> u64 {
        self.storage.hold(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    /// The bytes of a kernel argument, if the program gave any.
    fn argument(&mut self, argument: &KernelArgument) -> Built<Option<Vec<u8>>> {
        if let Some(address) = pointer_argument(argument) {
            return Ok(Some(self.world.pointer(address)?.to_le_bytes().to_vec()));
        }
        let Some(payload) = &argument.value else { return Ok(None) };
        let mut bytes = code::bytes(&self.job.tape, payload)?;
        self.world.relocate(&mut bytes)?;
        Ok(Some(bytes))
    }

    fn packed(&mut self, arguments: &[KernelArgument]) -> Built<u64> {
        let size = packed_size(arguments)?;
        let mut packed = vec![0; size];
        for argument in arguments {
            let bytes = self.argument(argument)?.unwrap_or_default();
            copy(&mut packed[argument.layout.offset as usize..], &bytes);
        }
        let (buffer, size) = (self.storage.hold(&packed), self.words(&[size as u64]));
        let tags =
            [HIP_LAUNCH_PARAM_BUFFER_POINTER, HIP_LAUNCH_PARAM_BUFFER_SIZE, HIP_LAUNCH_PARAM_END];
        let [buffer_tag, size_tag, end] = tags.map(|tag| tag as u64);
        Ok(self.words(&[buffer_tag, buffer, size_tag, size, end]))
    }

    fn loader(&self) -> Loader<'_> {
        let Job { tape, order, .. } = self.job;
        Loader { tape, kernels: order.options.kernels, architecture: &order.architecture }
    }

    fn image(&mut self, image: &Payload) -> Built<u64> {
        let code = self.loader().image(self.call, image)?;
        Ok(self.storage.hold_in_pages(&code).map_err(|error| error.to_string())?)
    }

    /// A stand-in for the program's profiler, which declines to trace whatever it is offered.
    fn profiler(&self) -> u64 {
        extern "C" fn decline() -> i32 {
            -1
        }
        let what = "the program's profiler, and the tracing that it turned on".to_owned();
        self.job.journal.write(&Event::Unchecked { call: self.call.index, what, may_hide: false });
        decline as *const () as u64
    }

    /// A path in the replay's own folder.
    fn file(&mut self) -> Built<u64> {
        let mut path = self.job.folder.join(format!("file-{}", self.call.index));
        match self.loader().file(self.call, self.recorded)? {
            File::Holding(content) => fs::write(&path, content)
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?,
            File::Missing => path.push("missing"),
            File::Writable => {}
        }
        Ok(self.storage.hold(path.as_os_str().as_bytes()))
    }
}

/// Writes the low bytes of a number.
fn put(place: &mut [u8], bits: u64) {
    copy(place, &bits.to_le_bytes());
}

/// Copies as many bytes as both have.
fn copy(place: &mut [u8], bytes: &[u8]) {
    let size = place.len().min(bytes.len());
    place[..size].copy_from_slice(&bytes[..size]);
}
