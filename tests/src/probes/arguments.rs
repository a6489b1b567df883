//! Builds a call's frame from a recipe, making the fixtures that it names. Nothing is ever freed.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::sync::OnceLock;

use hiptape_api::invoke;
use hiptape_api::model::{self, Direction, Function, HandleKind, Live, Record, Type};
use hiptape_api::sys::*;

use super::recipe::{Fixture, Recipe};
use crate::hip::{Kernel, Program, code, code_path, table};

/// The bytes behind each pointer.
const ROOM: usize = 4096;
/// The valid elements of each array, all alike. `hipMemRangeGetAttributes` looks at four, whatever its count.
const ELEMENTS: usize = 4;
const HOST_BYTES: usize = 1 << 16;

/// Why a probe cannot be made on this runtime.
pub(super) type Obstacle = String;

/// A call that is ready to be made.
pub(super) struct Call {
    function: &'static Function,
    frame: *mut u8,
    /// Where each value lies, by its path; for an output, where the call will write it.
    places: Vec<(String, *mut u8, usize)>,
    first_output: Option<String>,
}

impl Call {
    /// Makes the call, and gives its error code if it returns one.
    pub(super) fn make(&self) -> Option<hipError_t> {
        let (address, result) = (table().address(self.function)?, room(ROOM));
        // SAFETY: the frame was built from the model; a crash is an outcome that the harness records.
        unsafe {
            invoke(self.function.index, address, self.frame, result);
            matches!(self.function.result.ty, Type::Enum { .. }).then(|| *result.cast())
        }
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.places.iter().any(|(known, ..)| known == path)
    }

    fn value(&self, path: Option<&str>) -> u64 {
        let path = path
            .or(self.first_output.as_deref())
            .expect("a fixture has an output or names a field");
        let &(_, place, bytes) = self.places.iter().rfind(|(known, ..)| known == path).expect(path);
        let mut value = 0u64;
        // SAFETY: the place holds a value of this size.
        unsafe { place.copy_to((&raw mut value).cast(), bytes.min(8)) };
        value
    }
}

/// The fixtures of one probe.
#[derive(Default)]
pub(super) struct Fixtures(HashMap<&'static str, u64>);

impl Fixtures {
    /// The call of this function, in the runtime's own ABI, that a recipe describes.
    pub(super) fn prepare(&mut self, name: &str, recipe: &Recipe) -> Result<Call, Obstacle> {
        let function = model::function(table().abi(), name).filter(|_| table().has(name));
        let function = function.ok_or_else(|| format!("the runtime lacks {name}"))?;
        for fixture in recipe.prerequisites() {
            self.get(fixture)?;
        }
        let call = Call { function, frame: room(ROOM), places: Vec::new(), first_output: None };
        let mut builder = Builder { fixtures: self, recipe, call };
        builder.record(function.params, "", builder.call.frame)?;
        Ok(builder.call)
    }

    /// The value of `$name`.
    pub(super) fn get(&mut self, name: &'static str) -> Result<u64, Obstacle> {
        if let Some(&value) = self.0.get(name) {
            return Ok(value);
        }
        let value = match Fixture::named(&name[1..]) {
            Some(fixture) => self.make(&fixture)?,
            None => provided(name) as u64,
        };
        self.0.insert(name, value);
        Ok(value)
    }

    fn make(&mut self, fixture: &Fixture) -> Result<u64, Obstacle> {
        let function = model::function(table().abi(), fixture.function).expect(fixture.function);
        let call = self.prepare(function.name, &fixture.recipe(function))?;
        match call.make() {
            Some(error) if error != hipSuccess => Err(format!("{} gives {error:?}", function.name)),
            _ => Ok(call.value(fixture.field)),
        }
    }
}

/// The fixtures that the program provides.
fn provided(name: &str) -> usize {
    static STUB: OnceLock<usize> = OnceLock::new();
    static SYMBOL: OnceLock<usize> = OnceLock::new();
    match name {
        "$host" => room(HOST_BYTES) as usize,
        "$texture_ref" => texture_reference() as usize,
        "$code_path" => code_path("basic").into_raw() as usize,
        "$globals_path" => code_path("globals").into_raw() as usize,
        "$texture_path" => code_path("texture").into_raw() as usize,
        "$stub" => *STUB.get_or_init(|| Kernel::register("basic", c"fill").0 as usize),
        "$symbol" => *SYMBOL.get_or_init(|| {
            Program::register("globals").symbol::<[i32; 4]>(c"table").ptr() as usize
        }),
        _ => panic!("there is no fixture {name}"),
    }
}

/// A texture reference that is registered as a compiled program would.
fn texture_reference() -> *mut c_void {
    let (reference, name) = (room(ROOM).cast(), c"texture_reference".as_ptr());
    call!(__hipRegisterTexture(Program::register("texture").0, reference, name, name, 2, 0, 0));
    reference
}

/// Zeroed bytes on pages of their own.
fn room(bytes: usize) -> *mut u8 {
    let layout = std::alloc::Layout::from_size_align(bytes, ROOM).expect("the size is small");
    // SAFETY: the size is not zero.
    unsafe { std::alloc::alloc_zeroed(layout) }
}

/// Serves as both kinds of callback, since it reads no argument.
extern "C" fn do_nothing() {}

struct Builder<'a> {
    fixtures: &'a mut Fixtures,
    recipe: &'a Recipe,
    call: Call,
}

impl Builder<'_> {
    fn record(
        &mut self,
        record: &'static Record,
        prefix: &str,
        place: *mut u8,
    ) -> Result<(), Obstacle> {
        // A selector must be set before what it selects, and nodes added before a graph is instantiated.
        let mut fields: Vec<_> = record.fields.iter().collect();
        fields.sort_by_key(|field| {
            (matches!(field.ty, Type::Handle(HandleKind::Exec, _)), field.when.is_some())
        });
        for field in fields {
            // SAFETY: the record is zeroed room, in which only valid pointers have been stored.
            if unsafe { Live::new(place) }.has(field) {
                let path = format!("{prefix}{}", field.name);
                let word = self.recipe.value(record, field, &path);
                self.value(field.ty, word, &path, place.wrapping_add(field.offset))?;
            }
        }
        Ok(())
    }

    fn value(
        &mut self,
        ty: &'static Type,
        word: Option<&'static str>,
        path: &str,
        place: *mut u8,
    ) -> Result<(), Obstacle> {
        self.call.places.push((path.to_owned(), place, ty.size()));
        let bits = match ty {
            _ if word == Some("null") => 0,
            Type::Struct(record) => return self.record(record, &format!("{path}."), place),
            Type::Pointer { to, direction: Direction::Out, .. } => {
                self.call.first_output.get_or_insert_with(|| path.to_owned());
                let output = room(ROOM);
                self.call.places.push((path.to_owned(), output, to.size()));
                output as u64
            }
            Type::Pointer { to, count, .. } => {
                let input = room(ROOM);
                for index in (0..count.map_or(1, |_| ELEMENTS)).rev() {
                    self.value(to, word, path, input.wrapping_add(index * to.size()))?;
                }
                input as u64
            }
            Type::TextBuffer { .. } | Type::Buffer { .. } => {
                self.call.first_output.get_or_insert_with(|| path.to_owned());
                room(ROOM) as u64
            }
            Type::Callback(_) => do_nothing as *const () as u64,
            Type::Image => code("basic").as_ptr() as u64,
            Type::KernelArguments { .. } => {
                Box::leak(Box::new(args![self.fixtures.get("$device")?, 7_i32])).ptr() as u64
            }
            _ => word.map_or(Ok(0), |word| self.bits(ty, word))?,
        };
        // SAFETY: the place has room for a value of this type.
        unsafe { place.copy_from((&raw const bits).cast(), ty.size().min(8)) };
        Ok(())
    }

    fn bits(&mut self, ty: &Type, word: &'static str) -> Result<u64, Obstacle> {
        if let Ok(number) = word.parse::<i64>() {
            return Ok(number as u64);
        }
        match (ty, word.strip_prefix('\'')) {
            _ if word.starts_with('$') => self.fixtures.get(word),
            _ if word == "huge" => Ok(1 << (8 * ty.size() - 4)),
            (_, Some(text)) => Ok(CString::new(text).expect(word).into_raw() as u64),
            (Type::Enum { of, .. }, _) => of
                .value_of(word)
                .map(|value| value as u64)
                .ok_or_else(|| format!("the runtime lacks {word}")),
            _ => panic!("{word} is no value for a {ty:?}"),
        }
    }
}
