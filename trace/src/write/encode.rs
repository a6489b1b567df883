//! Walks the model over a call's frame and the memory behind it, and writes the values.

use hiptape_api::model::{Direction, Expr, Field, HandleKind, Life, Path, Scope, Type};

use super::blobs::{Buffers, Content};
use super::repeat::read_word;
use super::{Program, Shared};
use crate::wire::values::{
    put_counted, put_hashed_payload, put_number, put_signed, sign_extend, tag, word,
};
use crate::wire::{MAX_FRAME, MAX_TEXT, MAX_VALUES};

/// Once a body has grown to this, the rest of an array is omitted. So it always fits in a frame.
const MAX_BODY: usize = MAX_FRAME / 4;
/// The smallest page. Text is read up to the end of one, since the next may be unreadable.
const PAGE: u64 = 4096;
/// Where a fat binary wrapper holds the address of its image.
const WRAPPED_IMAGE_AT: u64 = 8;

/// Writes the values of one event.
pub(super) struct Encoder<'a, P> {
    pub(super) shared: &'a Shared,
    pub(super) program: &'a mut P,
    pub(super) out: &'a mut Vec<u8>,
    pub(super) scratch: &'a mut Vec<u8>,
    /// Whether the call has returned, so that outputs can be read.
    pub(super) returned: bool,
    /// The values in arrays and structs so far.
    pub(super) values: usize,
    /// The element of the innermost array that is being written.
    pub(super) index: usize,
    /// The addresses that were taken out of hashed kernel arguments. They follow an entry's values.
    pub(super) addresses: Vec<u8>,
}

impl<'a, P: Program> Encoder<'a, P> {
    #[inline(always)]
    pub(super) fn new(
        shared: &'a Shared,
        program: &'a mut P,
        Buffers { out, scratch }: Buffers<'a>,
        returned: bool,
    ) -> Self {
        out.clear();
        Encoder {
            shared,
            program,
            out,
            scratch,
            returned,
            values: 0,
            index: 0,
            addresses: Vec::new(),
        }
    }

    /// Writes the fields that are present in `record`.
    #[inline(always)]
    pub(super) fn fields(&mut self, fields: &[Field], record: &[u8]) {
        for field in fields {
            if field.when.is_some() {
                let present = self.is_present(field, record);
                self.out.push(present.into());
                if !present {
                    continue;
                }
            }
            self.value(field.ty, &record[field.offset..], record, u64::MAX);
        }
    }

    #[inline(always)]
    pub(super) fn is_present(&mut self, field: &Field, record: &[u8]) -> bool {
        field.when.as_ref().is_none_or(|when| self.eval(when, record).is_some_and(|test| test != 0))
    }

    /// Writes the value at the start of `bytes`. Expressions start at `record`, and no more than
    /// `room` elements are read behind a pointer.
    #[inline(always)]
    pub(super) fn value(&mut self, ty: &Type, bytes: &[u8], record: &[u8], room: u64) {
        if self.scalar(ty, bytes) {
            return;
        }
        if let Type::Pointer { to, direction, count: None } = ty {
            match word(bytes, 8) {
                0 => self.out.push(tag::NULL),
                address if *direction == Direction::Out && !self.returned => {
                    self.tagged(tag::OUT, address);
                }
                address => _ = self.pointee(to, address, record),
            }
        } else {
            self.compound(ty, bytes, record, room);
        }
    }

    /// Writes a value if it is a plain number. This much is inlined, since most values are.
    #[inline(always)]
    fn scalar(&mut self, ty: &Type, bytes: &[u8]) -> bool {
        let width = match *ty {
            Type::Int { bytes: width, signed: true, .. } => {
                put_signed(self.out, sign_extend(word(bytes, width), width));
                return true;
            }
            Type::Int { bytes, .. } | Type::Enum { bytes, .. } | Type::Flags { bytes, .. } => bytes,
            Type::Handle(
                HandleKind::Function | HandleKind::Symbol | HandleKind::TextureRef,
                Life::Use,
            ) if !self.returned => {
                self.program.will_use(word(bytes, 8));
                8
            }
            Type::Handle(..) | Type::Address | Type::Token | Type::Callback(_) => 8,
            _ => return false,
        };
        put_number(self.out, word(bytes, width));
        true
    }

    #[inline(never)]
    fn compound(&mut self, ty: &Type, bytes: &[u8], record: &[u8], room: u64) {
        match *ty {
            Type::Void => {}
            Type::Float { bytes: width } => self.out.extend_from_slice(&bytes[..width]),
            Type::Bytes(size) => put_counted(self.out, &bytes[..size]),
            Type::Chars(size) => self.text(until_nul(&bytes[..size])),
            Type::Array { of, len } => {
                self.values += len;
                put_number(self.out, len as u64);
                for index in 0..len {
                    self.value(of, &bytes[index * of.size()..], record, u64::MAX);
                }
            }
            Type::Struct(inner) => {
                self.values += inner.fields.len();
                self.fields(inner.fields, &bytes[..inner.size]);
            }
            _ => match word(bytes, 8) {
                0 => self.out.push(tag::NULL),
                address => self.behind(ty, address, record, room),
            },
        }
    }

    /// Writes what lies behind a pointer that is not null.
    fn behind(&mut self, ty: &Type, address: u64, record: &[u8], room: u64) {
        let length = length_of(ty).and_then(|length| self.eval(length, record));
        if !self.returned && is_output_only(ty) {
            self.tagged(tag::OUT_ARRAY, address);
            return put_number(self.out, length.unwrap_or(0));
        }
        match (ty, length.map(|length| length.min(room))) {
            _ if self.is_full() => self.out.push(tag::OMITTED),
            (Type::Pointer { to, .. }, Some(count)) => self.list(to, address, count, record),
            (Type::Buffer { .. }, Some(size)) => self.payload(Content::Data, address, size),
            (Type::TextBuffer { .. }, Some(size)) => self.text_at(address, size),
            (Type::Text, _) => self.text_at(address, u64::MAX),
            (Type::Image, _) => self.image(address),
            (Type::FatBinary, _) if let Some(slot) = self.program.fat_binary(address) => {
                self.out.push(tag::PRESENT);
                put_hashed_payload(self.out, slot.size, slot.key, false);
            }
            (Type::FatBinary, _) => match self.read_word(address.wrapping_add(WRAPPED_IMAGE_AT), 8)
            {
                Some(image) => self.image(image),
                None => self.tagged(tag::UNREADABLE, address),
            },
            (Type::KernelArguments { kernel }, _) => self.argument_array(address, kernel, record),
            (Type::KernelExtra { kernel }, _) => self.packed_arguments(address, kernel, record),
            _ => self.out.push(tag::OMITTED),
        }
    }

    /// Writes the value at `address` after its tag, and says whether it could be read.
    #[inline(always)]
    fn pointee(&mut self, ty: &Type, address: u64, record: &[u8]) -> bool {
        if let Type::Int { bytes: size, .. } | Type::Enum { bytes: size, .. } = *ty
            && let Some(bits) = self.read_word(address, size)
        {
            self.out.push(tag::PRESENT);
            return self.scalar(ty, &bits.to_le_bytes());
        }
        self.large_pointee(ty, address, record)
    }

    #[inline(never)]
    fn large_pointee(&mut self, ty: &Type, address: u64, record: &[u8]) -> bool {
        let (mut small, mut large) = ([0; 256], Vec::new());
        let bytes = small.get_mut(..ty.size()).unwrap_or_else(|| {
            large.resize(ty.size(), 0);
            &mut large
        });
        let readable = self.program.read(address, bytes);
        if readable {
            self.out.push(tag::PRESENT);
            self.value(ty, bytes, record, u64::MAX);
        } else {
            self.tagged(tag::UNREADABLE, address);
        }
        readable
    }

    fn list(&mut self, element: &Type, address: u64, count: u64, record: &[u8]) {
        let start = self.out.len();
        self.out.push(tag::PRESENT);
        for index in 0..count {
            self.values += 1;
            self.index = index as usize;
            if self.is_full() {
                return self.out.push(tag::OMITTED);
            }
            let place = address.wrapping_add(index * element.size() as u64);
            if !self.pointee(element, place, record) {
                if index == 0 {
                    self.out.remove(start);
                }
                return;
            }
        }
        self.out.push(tag::END);
    }

    pub(super) fn is_full(&self) -> bool {
        self.out.len() > MAX_BODY || self.values > MAX_VALUES / 2
    }

    fn text(&mut self, text: &[u8]) {
        self.out.push(tag::PRESENT);
        put_counted(self.out, text);
    }

    /// Writes the text at `address`, which ends at a NUL or after `room` bytes.
    fn text_at(&mut self, address: u64, room: u64) {
        let mut text = Vec::new();
        let mut buffer = [0; 256];
        while (text.len() as u64) < room {
            let next = address.wrapping_add(text.len() as u64);
            let size = (PAGE - next % PAGE).min(room - text.len() as u64).min(buffer.len() as u64);
            let part = &mut buffer[..size as usize];
            if !self.program.read(next, part) {
                return self.tagged(tag::UNREADABLE, address);
            }
            let characters = until_nul(part);
            text.extend_from_slice(characters);
            if text.len() > MAX_TEXT {
                return self.out.push(tag::OMITTED);
            }
            if characters.len() < part.len() {
                break;
            }
        }
        self.text(&text);
    }

    fn image(&mut self, address: u64) {
        if let Some(image) = self.program.trimmed_image(address) {
            self.out.push(tag::PRESENT);
            let buffers = Buffers { out: self.out, scratch: self.scratch };
            if self.shared.blobs.put_bytes(&self.shared.file, buffers, Content::Code, &image) {
                return;
            }
            self.out.pop();
        }
        match self.program.image_size(address) {
            Some(size) => self.payload(Content::Code, address, size),
            None if self.read_word(address, 1).is_some() => self.out.push(tag::OMITTED),
            None => self.tagged(tag::UNREADABLE, address),
        }
    }

    fn payload(&mut self, content: Content, address: u64, size: u64) {
        self.out.push(tag::PRESENT);
        let buffers = Buffers { out: self.out, scratch: self.scratch };
        let read = |offset, into: &mut [u8]| self.program.read(address.wrapping_add(offset), into);
        if !self.shared.blobs.put(&self.shared.file, buffers, content, size, read) {
            self.out.pop();
            self.tagged(tag::UNREADABLE, address);
        }
    }

    #[inline(always)]
    pub(super) fn tagged(&mut self, tag: u8, address: u64) {
        self.out.push(tag);
        put_number(self.out, address);
    }

    /// The number of `size` bytes, at most 8, at an address in the program.
    #[inline(always)]
    pub(super) fn read_word(&mut self, address: u64, size: usize) -> Option<u64> {
        read_word(self.program, address, size)
    }

    pub(super) fn eval(&mut self, expr: &Expr, record: &[u8]) -> Option<u64> {
        expr.eval(&mut RecordScope { record, index: self.index, program: self.program })
    }
}

/// The expression for the number of elements or bytes behind a pointer.
#[inline(always)]
pub(super) fn length_of(ty: &Type) -> Option<&Expr> {
    match ty {
        Type::Pointer { count, .. } => count.as_ref(),
        Type::Buffer { size, .. } | Type::TextBuffer { size } => Some(size),
        _ => None,
    }
}

fn is_output_only(ty: &Type) -> bool {
    matches!(
        ty,
        Type::Pointer { direction: Direction::Out, .. }
            | Type::Buffer { direction: Direction::Out, .. }
            | Type::TextBuffer { .. }
    )
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len())]
}

/// Finds values in a copy of a record, and in the program behind its pointers.
struct RecordScope<'a, P> {
    record: &'a [u8],
    index: usize,
    program: &'a mut P,
}

impl<P: Program> Scope for RecordScope<'_, P> {
    fn load(&mut self, path: &Path) -> Option<u64> {
        let base = self.record.as_ptr().addr();
        let mut read = |address: usize, size: usize| {
            let mut bytes = [0; 8];
            match self.record.get(address.wrapping_sub(base)..).filter(|rest| rest.len() >= size) {
                Some(rest) => Some(word(rest, size)),
                None => (self.program.read(address as u64, bytes.get_mut(..size)?))
                    .then(|| word(&bytes, 8)),
            }
        };
        let address =
            path.locate(base, self.index, |at| read(at, 8).map(|pointer| pointer as usize))?;
        read(address, path.bytes)
    }
}
